//! Reads `hotshade.toml`, which says what is active.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use hotshade_plugin_api::policy::Slot;
use toml::{Table, Value};

use super::Error;
use super::builtin::{DEFAULT_BACKEND, DEFAULT_FRONTEND, DEFAULT_PASSES};
use super::directory::read_file;

pub const FILE_NAME: &str = "hotshade.toml";
const MAX_BYTES: u64 = 1 << 20;
const MAX_PASSES: usize = 256;

/// Options as a user wrote them: names and values.
pub type GivenOptions = Vec<(String, String)>;

/// The file's content. Keys and plugin names are in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub frontend: Option<String>,
    pub passes: Option<Vec<String>>,
    pub backend: Option<String>,
    /// From a slot's name to a plugin's.
    pub policies: BTreeMap<String, String>,
    /// By the name of the plugin.
    pub options: BTreeMap<String, GivenOptions>,
    pub experiment: Option<Table>,
}

/// The text of a directory's file. A missing file is an empty one.
pub fn read(dir: &Path) -> Result<String, Error> {
    let path = dir.join(FILE_NAME);
    match read_file(&path, MAX_BYTES) {
        Ok(bytes) => String::from_utf8(bytes).map_err(|error| Error::new(&path, format!("save it as UTF-8: {error}"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Error::new(&path, error)),
    }
}

impl Config {
    /// Parses the text of `dir`'s file.
    pub fn parse(dir: &Path, text: &str) -> Result<Self, Error> {
        let table = text.parse().map_err(|error: toml::de::Error| {
            let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            format!("line {}, column {column}: {}", before.matches('\n').count() + 1, error.message())
        });
        table.and_then(Self::from_table).map_err(|cause| Error::new(&dir.join(FILE_NAME), cause))
    }

    fn from_table(table: Table) -> Result<Self, String> {
        let mut config = Self::default();
        for (key, value) in entries("", Value::Table(table))? {
            match key.as_str() {
                "frontend" => config.frontend = Some(name(&key, value)?),
                "passes" => config.passes = Some(passes(value)?),
                "backend" => config.backend = Some(name(&key, value)?),
                "policy" => config.policies = policies(value)?,
                "options" => {
                    for (plugin, value) in entries("options.", value)? {
                        config.options.insert(plugin.clone(), options(&plugin, value)?);
                    }
                }
                "experiment" => config.experiment = Some(section(&key, value)?),
                _ => {
                    return Err(format!(
                        "there is no key {key:?}; use frontend, passes, backend, policy, options and experiment"
                    ));
                }
            }
        }
        Ok(config)
    }

    pub fn frontend(&self) -> Option<&str> {
        self.frontend.as_deref().or(DEFAULT_FRONTEND)
    }

    pub fn passes(&self) -> Vec<String> {
        self.passes.clone().unwrap_or_else(|| DEFAULT_PASSES.iter().map(|&name| name.to_owned()).collect())
    }

    pub fn backend(&self) -> Option<&str> {
        self.backend.as_deref().or(DEFAULT_BACKEND)
    }

    pub fn options_of(&self, plugin: &str) -> GivenOptions {
        self.options.get(&plugin.to_ascii_lowercase()).cloned().unwrap_or_default()
    }
}

fn section(field: &str, value: Value) -> Result<Table, String> {
    match value {
        Value::Table(table) => Ok(table),
        other => Err(format!("{field} must be a section, [{field}], but it is {}", a_type(&other))),
    }
}

/// A section's entries. `prefix` is its name and a dot.
fn entries(prefix: &str, value: Value) -> Result<BTreeMap<String, Value>, String> {
    let mut entries = BTreeMap::new();
    for (key, value) in section(prefix.trim_end_matches('.'), value)? {
        if entries.insert(key.to_ascii_lowercase(), value).is_some() {
            return Err(format!("{prefix}{key} is given twice, in different letter case"));
        }
    }
    Ok(entries)
}

fn name(field: &str, value: Value) -> Result<String, String> {
    let text =
        value.as_str().ok_or_else(|| format!("{field} must be a name in quotes, but it is {}", a_type(&value)))?;
    hotshade_plugin_api::abi::PluginModule::check_name(text.trim()).map_err(|cause| format!("{field}: {cause}"))?;
    Ok(text.trim().to_ascii_lowercase())
}

fn passes(value: Value) -> Result<Vec<String>, String> {
    match value {
        Value::Array(names) if names.len() > MAX_PASSES => Err(format!("passes has more than {MAX_PASSES} names")),
        Value::Array(names) => {
            names.into_iter().enumerate().map(|(index, value)| name(&format!("passes[{index}]"), value)).collect()
        }
        other => Err(format!("passes must be a list such as [\"fold\", \"dce\"], but it is {}", a_type(&other))),
    }
}

fn policies(value: Value) -> Result<BTreeMap<String, String>, String> {
    let slots = Slot::ALL.map(|slot| slot.to_string());
    let policy = |(slot, value): (String, Value)| {
        if !slots.contains(&slot) {
            return Err(format!("policy has no slot {slot:?}; the slots are {}", slots.join(", ")));
        }
        Ok((slot.clone(), name(&format!("policy.{slot}"), value)?))
    };
    entries("policy.", value)?.into_iter().map(policy).collect()
}

fn options(plugin: &str, value: Value) -> Result<GivenOptions, String> {
    let option = |(key, value)| match value {
        Value::String(text) => Ok((key, text)),
        Value::Integer(number) => Ok((key, number.to_string())),
        Value::Float(number) => Ok((key, number.to_string())),
        Value::Boolean(truth) => Ok((key, truth.to_string())),
        other => Err(format!("options.{plugin}.{key} must be text, a number, true or false, not {}", a_type(&other))),
    };
    entries(&format!("options.{plugin}."), value)?.into_iter().map(option).collect()
}

fn a_type(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "text",
        Value::Integer(_) | Value::Float(_) => "a number",
        Value::Boolean(_) => "true or false",
        Value::Datetime(_) => "a date",
        Value::Array(_) => "a list",
        Value::Table(_) => "a section",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(Path::new(""), text).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let plain = "passes = [\"fold\"]\n[policy]\nresidency = \"lru\"\n[options.lru]\nshare = 0.5\n";
        let config = parse(plain).unwrap();
        assert_eq!(config.passes(), ["fold"]);
        assert_eq!(config.policies["residency"], "lru");
        assert_eq!(config.options_of("LRU"), [("share".to_owned(), "0.5".to_owned())]);
        for saved in [format!("\u{feff}{plain}"), plain.replace('\n', "\r\n\r\n"), plain.to_uppercase()] {
            assert_eq!(parse(&saved).as_ref(), Ok(&config), "{saved:?}");
        }
    }

    #[test]
    fn a_mistake_is_one_line_with_its_place() {
        for (text, expected) in [
            ("\nbackend = spirv", "hotshade.toml: line 2, column 11: "),
            ("passes = \"fold\"", "hotshade.toml: passes must be a list such as [\"fold\", \"dce\"], but it is text"),
            ("passes = [\"a\", 3]", "hotshade.toml: passes[1] must be a name in quotes, but it is a number"),
            ("pases = []", "hotshade.toml: there is no key \"pases\"; "),
            ("policy = \"lru\"", "hotshade.toml: policy must be a section, [policy], but it is text"),
            ("[policy]\nmemory = \"lru\"", "hotshade.toml: policy has no slot \"memory\"; the slots are prepare, "),
            ("[options.lru]\nshare = [1]", "hotshade.toml: options.lru.share must be text, "),
            ("backend = \"a\"\nBackend = \"b\"", "hotshade.toml: backend is given twice"),
            ("backend = \"a\\nb\"", "hotshade.toml: backend: \"a\\nb\" is no name for a plugin"),
            (&format!("passes = {}", "[".repeat(100_000)), "hotshade.toml: line 1, "),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(expected) && !error.contains('\n'), "{error}");
        }
    }
}
