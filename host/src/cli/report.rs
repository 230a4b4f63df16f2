//! `--report FILE`, whose extension gives the format, and the marks that a report is cut at.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hotshade::internal::experiment::Report;
use shell_words::quote;

/// The part of play that a report covers.
#[derive(clap::Args)]
pub struct Cut {
    /// For shadow and replay: report only on play from each mark of this name
    #[arg(long, value_name = "MARK")]
    pub from: Option<String>,
    /// The same, up to the next mark of this name
    #[arg(long, value_name = "MARK")]
    pub to: Option<String>,
}

impl Cut {
    /// As a command line has it, after other words.
    pub fn flags(&self) -> String {
        let flag = |(flag, mark): (&str, &Option<String>)| Some(format!(" --{flag} {}", quote(mark.as_ref()?)));
        [("from", &self.from), ("to", &self.to)].into_iter().filter_map(flag).collect()
    }
}

pub struct ReportFile {
    path: PathBuf,
    render: fn(&Report) -> String,
    /// Whether the format has plots, for which the arms are played under other budgets too.
    pub has_plots: bool,
}

impl ReportFile {
    /// Checks the name now, so that a mistake does not cost the experiment.
    pub fn new(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        ensure!(folder.is_dir(), "{}: there is no folder {}", path.display(), folder.display());
        ensure!(!path.is_dir(), "{}: it is a folder", path.display());
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let render: fn(&Report) -> String = match extension.as_str() {
            "html" | "htm" => Report::html,
            "md" => Report::markdown,
            "json" => |report| format!("{:#}\n", serde_json::json!(report)),
            "txt" => |report| report.text() + "\n",
            _ => bail!("{}: a report's name must end in .html, .md, .json or .txt", path.display()),
        };
        Ok(Self { path: path.to_owned(), render, has_plots: extension.starts_with("htm") })
    }

    pub fn write(&self, report: &Report) -> Result<()> {
        fs::write(&self.path, (self.render)(report)).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
