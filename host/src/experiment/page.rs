//! A report as one HTML page, with its plots as inline SVG. It has no script, and fetches nothing.

use super::render::one_line;
use super::report::{INCONCLUSIVE, Report, Unit};

const STYLE: &str = include_str!("page.css");
/// How many kinds of line the style sheet has.
const STYLES: usize = 8;
/// A plot's inner box, within a drawing of 520 by 250.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 490.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = 204.0;

/// About how wide a letter of a label is.
const LETTER: f64 = 7.0;
const LONGEST_LABEL: usize = 16;

/// One line for each arm.
struct Plot {
    title: String,
    unit: Unit,
    across: &'static str,
    /// Places from 0 to 1 along the bottom, and their labels.
    ticks: Vec<(f64, String)>,
    /// The same for marks.
    marks: Vec<(f64, String)>,
    /// Each point's place from 0 to 1, and its value.
    lines: Vec<Vec<[f64; 2]>>,
}

impl Report {
    /// The verdict, the table, the plots and the notes, as a page that stands alone.
    pub fn html(&self) -> String {
        // Figures come first, below the heading.
        let mut figures = self.arms.iter().take(1).flat_map(|arm| &arm.figures);
        let deciding = figures.position(|figure| figure.name == self.metric.to_string()).map(|at| at + 1);
        let row = |(at, row): (usize, &Vec<String>)| {
            let cell = |(column, text): (usize, &String)| match text.split_once(" [") {
                _ if at == 0 || column == 0 => format!("<th>{}</th>", escape(text)),
                Some((value, interval)) => format!("<td>{} <small>[{}</small></td>", escape(value), escape(interval)),
                None => format!("<td>{}</td>", escape(text)),
            };
            let class = if Some(at) == deciding { " class=\"deciding\"" } else { "" };
            format!("<tr{class}>{}</tr>\n", row.iter().enumerate().map(cell).collect::<String>())
        };
        let table: String = self.rows().iter().enumerate().map(row).collect();
        let notes: String = self.all_notes().map(|note| format!("<li>{}</li>\n", escape(&note))).collect();
        let names: Vec<_> = self.arms.iter().map(|arm| escape(&arm.name)).collect();
        let plots = [self.over_time("memory", "Memory"), self.over_time("stall", "Stall a frame"), self.by_budget()];
        let plots: String = plots.iter().flatten().map(|plot| plot.draw(&names)).collect();
        let title = names.split_first().map(|(first, others)| format!("{first} against {}", others.join(", ")));
        let (title, summary) = (title.unwrap_or_default(), escape(&self.summary));
        let class = if self.verdict == INCONCLUSIVE { "verdict open" } else { "verdict" };
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{STYLE}</style>\n\
             <h1>{title}</h1>\n<p class=\"{class}\">{summary}</p>\n\
             <div class=\"figures\"><table>\n{table}</table></div>\n<div class=\"plots\">\n{plots}</div>\n\
             <h2>How it was found</h2>\n<ul>\n{notes}</ul>\n</html>\n"
        )
    }

    fn over_time(&self, name: &str, title: &str) -> Option<Plot> {
        let figure = self.arms.first()?.figures.iter().find(|figure| figure.name == name)?;
        let line = |values: &Vec<f64>| {
            let point = |(at, &value): (usize, &f64)| [(at as f64 + 0.5) / values.len() as f64, value];
            values.iter().enumerate().map(point).collect()
        };
        let lines = self.arms.iter().map(|arm| arm.timeline.get(name).map(line)).collect::<Option<_>>()?;
        let ticks = (0..=4).map(|quarter| (quarter as f64 / 4.0, (self.frames * quarter / 4).to_string())).collect();
        let title = format!("{title} over time, {}", figure.basis);
        let place = |frame: u64| frame as f64 / self.frames.max(1) as f64;
        let marks = self.marks.iter().map(|mark| (place(mark.frame), mark.name.clone())).collect();
        Some(Plot { title, unit: figure.unit, across: "frame", ticks, marks, lines })
    }

    /// Budgets are evenly spaced, in order, whatever their size.
    fn by_budget(&self) -> Option<Plot> {
        let budgets = &self.arms.first().filter(|arm| !arm.sweep.is_empty())?.sweep;
        let place = |at: usize| at as f64 / (budgets.len() - 1).max(1) as f64;
        let ticks =
            budgets.iter().enumerate().map(|(at, [budget, _])| (place(at), Unit::Bytes.show(*budget))).collect();
        let line = |sweep: &[[f64; 2]]| sweep.iter().enumerate().map(|(at, [_, stall])| [place(at), *stall]).collect();
        let lines = self.arms.iter().map(|arm| line(&arm.sweep)).collect();
        let title = "Stall a frame against budget, modelled".into();
        Some(Plot { title, unit: Unit::Microseconds, across: "memory budget", ticks, marks: Vec::new(), lines })
    }
}

impl Plot {
    /// `names` are escaped already.
    fn draw(&self, names: &[String]) -> String {
        let most = self.lines.iter().flatten().map(|[_, value]| *value).fold(0.0, f64::max).max(1.0);
        let (divisor, suffix) = self.unit.scale(most);
        let power = 10f64.powf((most / divisor / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| 5.0 * step * divisor >= most);
        let step = step.unwrap_or(10.0 * power);
        let steps = (most / divisor / step).ceil();
        let x = |place: f64| LEFT + place * (RIGHT - LEFT);
        let y = |value: f64| BOTTOM - value / (steps * step * divisor) * (BOTTOM - TOP);

        let mut svg = String::new();
        for level in (0..=steps as u32).map(|count| f64::from(count) * step) {
            let (y, label, end) = (y(level * divisor), (level * 100.0).round() / 100.0, LEFT - 8.0);
            svg += &format!("<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>");
            svg += &format!("<text x=\"{end}\" y=\"{y:.1}\" dy=\"4\" text-anchor=\"end\">{label}{suffix}</text>\n");
        }
        let labels = self.ticks.iter().map(|(place, label)| (*place, 18.0, label.as_str()));
        for (place, below, label) in labels.chain([(0.5, 38.0, self.across)]) {
            svg += &format!(
                "<text x=\"{:.1}\" y=\"{}\" text-anchor=\"middle\">{label}</text>\n",
                x(place),
                BOTTOM + below
            );
        }
        let mut free_from = 0.0;
        for (place, name) in &self.marks {
            let (x, ellipsis) = (x(*place), name.chars().nth(LONGEST_LABEL).map(|_| '…'));
            let label: String = name.chars().take(LONGEST_LABEL).chain(ellipsis).collect();
            svg += &format!("<path class=\"mark\" d=\"M{x:.1} 16V{BOTTOM}\"><title>{}</title></path>", escape(name));
            // The notes list those that have no room here.
            let half = LETTER * label.chars().count() as f64 / 2.0;
            let middle = x.min(520.0 - half);
            if middle - half >= free_from {
                svg += &format!("<text x=\"{middle:.1}\" y=\"11\" text-anchor=\"middle\">{}</text>\n", escape(&label));
                free_from = middle + half + LETTER;
            }
        }
        let mut legend = String::new();
        for (arm, (line, name)) in self.lines.iter().zip(names).enumerate() {
            let arm = arm % STYLES;
            let points: String =
                line.iter().map(|&[place, value]| format!("{:.1},{:.1} ", x(place), y(value))).collect();
            svg += &format!("<polyline class=\"arm{arm}\" points=\"{points}\"/>\n");
            let sample =
                format!("<svg width=\"28\" height=\"8\"><polyline class=\"arm{arm}\" points=\"0,4 28,4\"/></svg>");
            legend += &format!("<span>{sample} {name}</span> ");
        }
        let title = &self.title;
        format!(
            "<figure><figcaption>{title}</figcaption>\n\
             <svg class=\"plot\" viewBox=\"0 0 520 250\" role=\"img\" aria-label=\"{title}\">\n{svg}</svg>\n\
             <p class=\"legend\">{legend}</p></figure>\n"
        )
    }
}

fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.into_iter().fold(one_line(text), |text, (special, entity)| text.replace(special, entity))
}

#[cfg(test)]
mod tests {
    use super::super::report::Mark;
    use super::super::report::tests::report;
    use super::super::session::Session;

    #[test]
    fn the_page_plots_what_there_is_and_keeps_all_text_as_text() {
        let markup = "</title><script>alert(\"&\")</script>";
        let mut report = report([markup, "b"], [2048.0, 1024.0], 100);
        let context = [(markup.to_owned(), markup.to_owned())].into();
        (report.session, report.command) = (Some(Session { context, ..Session::default() }), markup.into());
        report.arms.iter_mut().for_each(|arm| arm.sweep = vec![[1024.0, 9.0], [2048.0, 0.0]]);
        report.marks = ["<script>", markup].map(|name| Mark { frame: 50, name: name.into() }).into();
        let page = report.html();
        assert!(!page.contains("<script") && !page.contains("NaN"), "{page}");
        assert!(page.contains("&lt;script&gt;alert(&quot;&amp;&quot;)"));
        assert!(page.contains("Memory over time") && page.contains("against budget") && page.contains(">2 KiB<"));
        assert_eq!(page.matches("<figure>").count(), 2);
    }
}
