//! How a suite reports to `cargo xtask bench`: one JSON row a line on standard output, and progress on standard error.

/// Whether the user's filter, which is the suite's first argument, asks for the row called `name`.
pub fn wanted(name: &str) -> bool {
    std::env::args().nth(1).is_none_or(|filter| name.contains(&filter))
}

/// One figure beside its baseline, both from the same run.
pub struct Row<'a> {
    /// Unique within the suite; `cargo xtask bench` puts the suite's name in front.
    pub name: &'a str,
    /// Our figure, or `None` where this machine cannot measure it.
    pub ours: Option<f64>,
    /// The baseline's figure, if the goal has one.
    pub baseline: Option<f64>,
    /// The unit of both figures.
    pub unit: &'a str,
    /// The goal in words, naming the baseline.
    pub goal: &'a str,
    /// Whether the goal is met, or `None` where this machine cannot measure it.
    pub met: Option<bool>,
}

impl Row<'_> {
    /// Reports the row, if the filter asks for it.
    pub fn print(&self) {
        let Self { name, ours, baseline, unit, goal, met } = self;
        if wanted(name) {
            let row = serde_json::json!({
                "name": name, "ours": ours, "baseline": baseline, "unit": unit, "goal": goal, "met": met,
            });
            println!("{row}");
        }
    }
}
