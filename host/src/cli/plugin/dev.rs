//! `hotshade plugin dev`: rebuilds a plugin's crate whenever it is saved, and drops the module into a plugin directory.

use std::collections::BTreeMap;
use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use hotshade::internal::plugins::{Control, State};
use serde_json::{Value, json};

use crate::Output;
use crate::interrupt::Interrupt;
use crate::status::printable;

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// The crate's folder
    #[arg(default_value = ".", value_name = "CRATE")]
    folder: PathBuf,
    /// The plugin directory to drop the module into
    #[arg(long, value_name = "DIR")]
    plugins: PathBuf,
    /// Build and drop it once, and end
    #[arg(long)]
    once: bool,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    ensure!(args.folder.join("Cargo.toml").is_file(), "{}: there is no Cargo.toml here", args.folder.display());
    ensure!(args.plugins.is_dir(), "{}: there is no such plugin directory", args.plugins.display());
    let build_and_drop = || build(&args.folder)?.iter().try_for_each(|module| drop_in(module, &args.plugins, output));
    if args.once {
        return build_and_drop();
    }
    let interrupt = Interrupt::catch()?;
    output.text(format_args!("Watching {}. Ctrl-C stops it.", args.folder.display()))?;
    let (mut built, mut seen) = (None, Sources::new());
    while !interrupt.happened() {
        // Files that still change are being saved. Those that change during a build cause another.
        let now = sources(&args.folder);
        if std::mem::replace(&mut seen, now) == seen && built.as_ref() != Some(&seen) {
            built = Some(seen.clone());
            if let Err(error) = build_and_drop() {
                log::error!("{error:#}; the last module stays in place");
            }
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// Each file's time of change and length.
type Sources = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

/// The crate's Rust and TOML files. Build output and hidden files are left out.
fn sources(folder: &Path) -> Sources {
    let (mut found, mut folders) = (Sources::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if name.starts_with('.') || name == "target" || path.join("CACHEDIR.TAG").exists() {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if let (true, Ok(file)) = (name.ends_with(".rs") || name.ends_with(".toml"), path.metadata()) {
                found.insert(path, (file.modified().ok(), file.len()));
            }
        }
    }
    found
}

/// Returns the modules that the crate builds. The compiler's messages go to standard error.
fn build(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // Our own plugins have their module as an example.
    cargo.args(["build", "--release", "--lib", "--examples", "--message-format=json-render-diagnostics"]);
    let built = cargo.current_dir(folder).stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(built.status.success(), "{}: the build failed", folder.display());
    let is_module = |message: &Value| {
        message["target"]["crate_types"].as_array().is_some_and(|types| types.contains(&"cdylib".into()))
    };
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().map_while(Result::ok);
    let files = messages
        .filter(is_module)
        .filter_map(|mut message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok());
    let modules: Vec<_> = files.flatten().filter(|file| file.extension() == Some(DLL_EXTENSION.as_ref())).collect();
    ensure!(!modules.is_empty(), "{}: it builds no module; it needs crate-type = [\"cdylib\"]", folder.display());
    Ok(modules)
}

/// Puts the module in place in one step, and says what the host made of it.
fn drop_in(module: &Path, dir: &Path, output: &Output) -> Result<()> {
    let name = module.file_name().unwrap_or_default();
    let (file, draft) = (dir.join(name), tempfile::Builder::new().prefix(".draft").tempfile_in(dir)?);
    let cannot = || format!("cannot write {}", file.display());
    // Written and not copied, so that the file does not get the build folder's rights.
    fs::write(draft.path(), fs::read(module)?).with_context(cannot)?;
    draft.persist(&file).with_context(cannot)?;

    let control = Control::new(dir);
    let status = control.host_is_running().then(|| control.settled_status()).transpose()?;
    let from_file = status
        .iter()
        .flat_map(|status| &status.plugins)
        .filter(|plugin| plugin.file.as_ref().is_some_and(|file| Path::new(file).file_name() == Some(name)));
    // After a refusal the build before it is listed too.
    let plugin = from_file.max_by_key(|plugin| plugin.state as u8);
    let outcome = match plugin.map(|plugin| (plugin, plugin.hash.as_deref().unwrap_or_default())) {
        None => "no host is running there".to_owned(),
        Some((plugin, hash)) => match plugin.state {
            State::Active => format!("{}@{hash} is active", plugin.name),
            State::Loaded => format!("{0}@{hash} is loaded, and `hotshade use {0}` makes it active", plugin.name),
            State::Refused => format!("the host refused it: {}", plugin.reason.as_deref().unwrap_or_default()),
        },
    };
    let text = printable(&format!("Dropped {}: {outcome}.", file.display()));
    output.result(&json!({"file": file.display().to_string(), "plugin": plugin}), text)
}
