//! The lists in `surface/`, to which lines are only ever added.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Fails if a line of the list has gone, or if there is a new one that nobody has accepted.
#[track_caller]
pub fn hold(name: &str, today: impl IntoIterator<Item = String>) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("surface").join(name);
    let kept: BTreeSet<String> = fs::read_to_string(&file).unwrap().lines().map(String::from).collect();
    let today = BTreeSet::from_iter(today);
    let gone = lines(kept.difference(&today));
    assert!(gone.is_empty(), "this was released, and has changed or gone:\n{gone}");
    if std::env::var_os("ACCEPT_SURFACE").is_some() {
        return fs::write(file, lines(&today)).unwrap();
    }
    let new = lines(today.difference(&kept));
    assert!(new.is_empty(), "this is new, and will be kept for good; accept it with ACCEPT_SURFACE=1:\n{new}");
}

fn lines<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}
