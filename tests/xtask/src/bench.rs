//! `cargo xtask bench`: builds the suites in `tests/bench`, runs them one at a time and gathers their rows.
//!
//! A suite is a program that prints one JSON row a line; `tests/bench/rows` has the format.

use std::process::Command;

use serde_json::{Value, json};

use crate::cargo::{self, Workspace};
use crate::{Result, capture, packages};

pub fn run(arguments: &[&str]) -> Result {
    let (flags, filters): (Vec<&str>, Vec<&str>) = arguments.iter().partition(|argument| argument.starts_with('-'));
    if filters.len() > 1 || flags.iter().any(|flag| *flag != "--json") {
        return Err("usage: cargo xtask bench [FILTER] [--json]".into());
    }
    let filter = filters.first().copied().unwrap_or_default();
    packages::ensure(&[packages::FOR_TESTS, &["valgrind"]].concat())?;

    let suites = suites()?;
    let mut rows = Vec::new();
    for (suite, filter) in select(&suites, filter) {
        rows.extend(run_suite(suite, filter)?);
    }
    if rows.is_empty() {
        return Err(format!("no benchmark matches `{filter}`; the suites are: {}", suites.join(", ")).into());
    }
    if flags.is_empty() {
        print!("{}", table(&rows));
    } else {
        println!("{}", json!({ "benchmarks": rows }));
    }
    Ok(())
}

/// The folders of `tests/bench` that hold a program.
fn suites() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in cargo::root().join("tests/bench").read_dir()? {
        let entry = entry?;
        if entry.path().join("src/main.rs").exists() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// The suites to run, each with the text that its rows' names must contain. `SUITE` or `SUITE/TEXT` picks one suite.
fn select<'a>(suites: &'a [String], filter: &'a str) -> Vec<(&'a str, &'a str)> {
    let (first, rest) = filter.split_once('/').unwrap_or((filter, ""));
    if suites.iter().any(|suite| suite == first) {
        vec![(first, rest)]
    } else {
        suites.iter().map(|suite| (suite.as_str(), filter)).collect()
    }
}

fn run_suite(suite: &str, filter: &str) -> Result<Vec<Value>> {
    let mut command = cargo::command();
    // Features are resolved for the whole workspace, so that the suites share one build of the host.
    command.args(["build", "--release", "--manifest-path", "tests/bench/Cargo.toml", "--workspace"]);
    command.args(["--bin", &format!("bench-{suite}")]);
    let artifacts = cargo::build(command.arg("--target-dir").arg(Workspace::load()?.target))?;
    let program = artifacts.programs.first().ok_or_else(|| format!("the suite {suite} built no program"))?;
    eprintln!("Running the {suite} suite");
    let output = capture(Command::new(program).arg(filter).current_dir(cargo::root()))?;
    let parse = |line| -> Result<Value> {
        let mut row: Value = serde_json::from_str(line).unwrap_or_default();
        let name = row["name"].as_str().ok_or_else(|| format!("the suite {suite} printed `{line}`, not a row"))?;
        row["name"] = format!("{suite}/{name}").into();
        Ok(row)
    };
    output.lines().map(parse).collect()
}

fn table(rows: &[Value]) -> String {
    const COLUMNS: [&str; 6] = ["name", "ours", "baseline", "unit", "met", "goal"];
    let mut lines = vec![COLUMNS.map(str::to_owned)];
    lines.extend(rows.iter().map(|row| COLUMNS.map(|column| cell(&row[column]))));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let render = |line: &[String; 6]| {
        let cells: Vec<_> = line.iter().enumerate().map(|(at, text)| format!("{text:0$}", width(at))).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    lines.iter().map(render).collect()
}

fn cell(value: &Value) -> String {
    match (value, value.as_f64()) {
        (_, Some(number)) if number.fract() == 0.0 || number.abs() >= 1000.0 => format!("{number:.0}"),
        (_, Some(number)) => format!("{number:.0$}", (2.0 - number.abs().log10().floor()) as usize),
        (Value::Bool(met), _) => if *met { "yes" } else { "NO" }.into(),
        _ => value.as_str().unwrap_or("-").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_picks_a_suite_or_searches_them_all() {
        let suites = ["cache".to_owned(), "policy".to_owned()];
        assert_eq!(select(&suites, "cache"), [("cache", "")]);
        assert_eq!(select(&suites, "cache/miss"), [("cache", "miss")]);
        assert_eq!(select(&suites, "miss"), [("cache", "miss"), ("policy", "miss")]);
    }

    #[test]
    fn figures_keep_three_digits() {
        let cells = [json!(0.012345), json!(12.345), json!(12345.6), json!(0), json!(null), json!(false)];
        assert_eq!(cells.map(|value| cell(&value)), ["0.0123", "12.3", "12346", "0", "-", "NO"]);
    }
}
