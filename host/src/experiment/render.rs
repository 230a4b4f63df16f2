//! A report as text: a table for the terminal, and Markdown for a pull request.

use std::fmt;

use super::design::Method;
use super::report::{ArmReport, Basis, Figure, Report, Unit};

impl Report {
    /// The verdict, a table and the notes, for a terminal.
    pub fn text(&self) -> String {
        let rows: Vec<Vec<_>> = self.rows().iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let cells: Vec<_> = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at))).collect();
            format!("{}\n", cells.join("   ").trim_end())
        };
        let notes: Vec<_> = self.all_notes().map(|note| one_line(&note)).collect();
        format!("{}\n\n{}\n{}", one_line(&self.summary), rows.iter().map(line).collect::<String>(), notes.join("\n"))
    }

    /// The same as Markdown.
    pub fn markdown(&self) -> String {
        let line =
            |row: &Vec<String>| row.iter().map(|cell| format!("| {} ", escape(cell))).collect::<String>() + "|\n";
        let rows = self.rows();
        let mut table: Vec<_> = rows.iter().map(line).collect();
        table.insert(1, "| --- ".repeat(rows[0].len()) + "|\n");
        let notes: String = self.all_notes().map(|note| format!("- {}\n", escape(&note))).collect();
        format!("**{}**\n\n{}\n{notes}", escape(&self.summary), table.concat())
    }

    /// A heading, then a row for each figure and each total. All rows have the same length.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let Some((first, others)) = self.arms.split_first() else { return vec![Vec::new()] };
        let row = |name: &str, cells: Vec<String>, mut differences: Vec<String>, basis: String| {
            differences.resize(others.len(), String::new());
            [vec![name.to_owned()], cells, differences, vec![basis]].concat()
        };
        let heading = |arm: &ArmReport| match others.len() {
            1 => "difference".to_owned(),
            _ => format!("{} less {}", arm.name, first.name),
        };
        let names = self.arms.iter().map(|arm| arm.name.clone()).collect();
        let mut rows = vec![row("", names, others.iter().map(heading).collect(), "basis".into())];
        for (at, figure) in first.figures.iter().enumerate() {
            let cell = |figures: &[Figure]| figures.get(at).map(Figure::to_string).unwrap_or_default();
            let per = match (self.method, figure.unit) {
                (Method::Paired, _) => " a shader",
                (_, Unit::BytesPerFrame | Unit::MicrosecondsPerFrame | Unit::PerFrame) => " a frame",
                (Method::Restart, _) => "",
                (_, Unit::Microseconds) => " in all",
                _ => ", mean",
            };
            let cells = self.arms.iter().map(|arm| cell(&arm.figures)).collect();
            let differences = others.iter().map(|arm| cell(&arm.differences)).collect();
            rows.push(row(&format!("{}{per}", figure.name), cells, differences, figure.basis.to_string()));
        }
        let basis_of = |name: &str| first.figures.iter().find(|figure| figure.name == name).map(|found| found.basis);
        let refused = self.arms.iter().map(|arm| arm.totals.get("refused").map(u64::to_string)).collect::<Option<_>>();
        rows.extend(refused.map(|cells| row("shaders refused", cells, Vec::new(), Basis::Measured.to_string())));
        for (total, name, unit, figure) in [
            ("peak_bytes", "memory, peak", Unit::Bytes, "memory"),
            ("reloads", "reloads in all", Unit::Count, "reloads"),
            ("builds", "builds in all", Unit::Count, "reloads"),
            ("frame_p50_us", "frame time, p50", Unit::Microseconds, "stall"),
            ("frame_p95_us", "frame time, p95", Unit::Microseconds, "stall"),
            ("frame_p99_us", "frame time, p99", Unit::Microseconds, "stall"),
        ] {
            let cells = self.arms.iter().map(|arm| arm.totals.get(total).map(|&value| unit.show(value as f64)));
            if let (Some(cells), Some(basis)) = (cells.collect(), basis_of(figure)) {
                rows.push(row(name, cells, Vec::new(), basis.to_string()));
            }
        }
        rows
    }

    /// Everything but the verdict and the table, a line each.
    pub(super) fn all_notes(&self) -> impl Iterator<Item = String> {
        let Self { method, metric, extent, .. } = self;
        let describe = |arm: &ArmReport| {
            let options: String = arm.options.iter().map(|(name, value)| format!(", {name}={value}")).collect();
            if arm.hash.is_empty() { None } else { Some(format!("{}: build {}{options}", arm.name, arm.hash)) }
        };
        let mut lines = vec![format!("By {method}, over {extent}, decided by {metric}. Brackets hold 95% intervals.")];
        lines.extend(self.arms.iter().filter_map(describe).chain(self.notes.iter().cloned()));
        let marks: Vec<_> = self.marks.iter().map(|mark| format!("{} at frame {}", mark.name, mark.frame)).collect();
        lines.extend((!marks.is_empty()).then(|| format!("Marks: {}.", marks.join("; "))));
        if let Some(session) = &self.session {
            let time = |microseconds| Unit::Microseconds.show(microseconds);
            // A restart has these in its table, arm by arm.
            if let (Some(first), Some(percentiles), false) =
                (session.first_frame_us, session.frame_percentiles_us, *method == Method::Restart)
            {
                let [median, high, highest] = percentiles.map(time);
                lines.push(format!(
                    "{}, measured: first frame after {}; frame time p50 {median}, p95 {high}, p99 {highest}.",
                    if *method == Method::Replay { "As recorded" } else { "The session" },
                    time(first)
                ));
            }
            lines.extend(session.context.iter().map(|(key, value)| format!("{key}: {value}")));
        }
        lines.push(format!("machine: {}", self.machine));
        lines.extend((!self.command.is_empty()).then(|| format!("To repeat it: {}", self.command)));
        lines.into_iter()
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (divisor, suffix) = self.unit.scale(self.value);
        write!(f, "{}{suffix}", digits(self.value / divisor))?;
        match self.interval {
            Some([low, high]) if low < high => write!(f, " [{}, {}]", digits(low / divisor), digits(high / divisor)),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Measured { "measured" } else { "modelled" })
    }
}

impl Unit {
    /// A value in the multiple of this unit that suits it.
    pub fn show(self, value: f64) -> String {
        let (divisor, suffix) = self.scale(value);
        format!("{}{suffix}", digits(value / divisor))
    }

    pub(super) fn scale(self, value: f64) -> (f64, &'static str) {
        let (step, suffixes): (f64, &[_]) = match self {
            Self::Bytes | Self::BytesPerFrame => (1024.0, &[" B", " KiB", " MiB", " GiB"]),
            Self::MicrosecondsPerFrame | Self::Microseconds => (1000.0, &[" µs", " ms", " s"]),
            Self::PerFrame | Self::Count => (1000.0, &[""]),
        };
        let power = (1..suffixes.len()).take_while(|&power| value.abs() >= step.powi(power as i32)).count();
        (step.powi(power as i32), suffixes[power])
    }
}

/// Three significant digits, or a whole number.
fn digits(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.0$}", decimals as usize)
}

pub(super) fn percent(share: f64) -> String {
    let percent = 100.0 * share;
    format!("{}%", if percent < 10.0 { (10.0 * percent).round() / 10.0 } else { percent.round() })
}

/// An option's value is a user's text, and must not steer the terminal, or turn the text after it round.
pub(super) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}

fn escape(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|~&$@#".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text).chars().flat_map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::super::report::tests::report;

    #[test]
    fn the_table_sets_the_arms_side_by_side() {
        let expected = "\
lean is better: its memory figure is 75% below that of keep-all (95% interval 75% to 75%, measured).

               keep-all   lean      difference   basis
memory, mean   2 MiB      512 KiB   -1.50 MiB    measured
memory, peak   3 MiB      3 MiB                  measured

By shadow, over 100 frames, decided by memory. Brackets hold 95% intervals.
keep-all: build 1f
lean: build 1f
A note.
machine: a box";
        assert_eq!(report(["keep-all", "lean"], [2097152.0, 524288.0], 100).text(), expected);
    }

    #[test]
    fn a_name_stays_text() {
        let report = report(["a:x=<b>|*\u{202e}\x1b[2J", "b"], [2.0, 1.0], 100);
        assert!(report.markdown().contains("|  | a:x=\\<b\\>\\|\\*  \\[2J | b | difference | basis |\n| --- "));
        assert!(!report.text().contains(['\x1b', '\u{202e}']));
    }
}
