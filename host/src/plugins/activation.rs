//! The edits to `hotshade.toml` that turn a plugin on or off.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::config::Config;
use super::{Control, Error, PluginStatus, State, Status};

/// How a plugin is to be used.
#[derive(Clone, Debug, Default)]
pub struct Activation {
    /// Options to set, by name. Others keep their values.
    pub options: Vec<(String, String)>,
    /// For a policy, the one slot to fill. By default it fills all that it serves.
    pub slot: Option<String>,
    /// For a pass, the pass to run ahead of. By default a new one runs last.
    pub before: Option<String>,
}

impl Control {
    /// Makes a plugin active, and returns once the host has. If the host refuses, the file is left as it was.
    pub fn activate(&self, name: &str, how: &Activation) -> Result<PluginStatus, Error> {
        let refuse = |cause: String| self.error(format!("cannot use {name}: {cause}"));
        let plugin = find(&self.settled_status()?, name).map_err(refuse)?;
        let change =
            |document: &mut DocumentMut, config: &Config| turn_on(document, config, &plugin, how).map_err(refuse);
        let status = self.try_edit(change, |status| check_active(status, name).map_err(refuse))?;
        find(&status, name).map_err(refuse)
    }

    /// Takes a pass out of the chain, or gives the places that name a plugin back to their defaults.
    pub fn deactivate(&self, name: &str) -> Result<(), Error> {
        let refuse = |cause: &str| self.error(format!("cannot turn off {name}: {cause}"));
        let before = self.settled_status()?;
        if !before.unmet.contains_key(&name.to_ascii_lowercase()) {
            find(&before, name).map_err(|cause| refuse(&cause))?;
        }
        let change = |document: &mut DocumentMut, config: &Config| {
            turn_off(document, config, name);
            Ok(())
        };
        let accept = |status: &Status| match is_active(status, name) {
            true => Err(refuse("it is the default; use another plugin in its place")),
            false => Ok(()),
        };
        self.try_edit(change, accept).map(drop)
    }
}

impl Status {
    /// The plugin of this name, or why there is none.
    pub(crate) fn find(&self, name: &str) -> Result<PluginStatus, String> {
        find(self, name)
    }
}

/// The entry for a name: the active one, else one that was loaded.
fn find(status: &Status, name: &str) -> Result<PluginStatus, String> {
    let spelled_alike = |other: &str| other.replace('_', "-").eq_ignore_ascii_case(&name.replace('_', "-"));
    let (loaded, unloaded): (Vec<_>, Vec<_>) = status.plugins.iter().partition(|plugin| plugin.kind != "unknown");
    let named = loaded.iter().filter(|plugin| plugin.name.eq_ignore_ascii_case(name));
    if let Some(&plugin) = named.min_by_key(|plugin| plugin.state as u8) {
        return Ok(plugin.clone());
    }
    if let Some(PluginStatus { file: Some(file), reason: Some(reason), .. }) =
        unloaded.iter().find(|plugin| spelled_alike(&plugin.name))
    {
        return Err(format!("{file} was refused: {reason}"));
    }
    let mut names: Vec<_> = loaded.iter().map(|plugin| plugin.name.as_str()).collect();
    names.dedup();
    let hint = if unloaded.is_empty() { "" } else { "; `hotshade status` also lists files that were refused" };
    Err(format!("there is no plugin of that name; there are {}{hint}", names.join(", ")))
}

fn is_active(status: &Status, name: &str) -> bool {
    status.plugins.iter().any(|plugin| plugin.state == State::Active && plugin.name.eq_ignore_ascii_case(name))
}

fn check_active(status: &Status, name: &str) -> Result<(), String> {
    match status.error.as_ref().or(status.unmet.get(&name.to_ascii_lowercase())) {
        Some(reason) => Err(reason.clone()),
        None if is_active(status, name) => Ok(()),
        None => Err("the host was started with its passes off".into()),
    }
}

fn turn_on(document: &mut DocumentMut, config: &Config, plugin: &PluginStatus, how: &Activation) -> Result<(), String> {
    let (name, kind) = (plugin.name.as_str(), plugin.kind.as_str());
    if how.slot.is_some() && kind != "policy" {
        return Err(format!("it is a {kind}, and only a policy has a slot"));
    }
    if how.before.is_some() && kind != "pass" {
        return Err(format!("it is a {kind}, and only a pass runs before another"));
    }
    let top = document.as_table_mut();
    match kind {
        "pass" => add_pass(top, config, name, how.before.as_deref())?,
        "policy" => {
            let slots = if how.slot.is_some() { how.slot.as_slice() } else { &plugin.slots };
            if slots.is_empty() {
                return Err("it serves no slot with its default options; name the slot that it should fill".into());
            }
            slots.iter().for_each(|slot| set(section(top, "policy"), slot, name.into()));
        }
        _ => set(top, kind, name.into()),
    }
    for (option, text) in &how.options {
        // A number stays bare only if it reads back as the same text.
        let bare = text.parse().ok().filter(|value: &Value| match value {
            Value::Integer(number) => number.value().to_string() == *text,
            Value::Float(number) => number.value().to_string() == *text,
            other => other.is_bool(),
        });
        set(section(section(top, "options"), name), option, bare.unwrap_or_else(|| text.into()));
    }
    Ok(())
}

fn add_pass(top: &mut Table, config: &Config, name: &str, before: Option<&str>) -> Result<(), String> {
    let passes = passes(top, config);
    let position = |passes: &Array, name| passes.iter().position(|pass| names(pass, name));
    let Some(before) = before else {
        if position(passes, name).is_none() {
            passes.push(name);
        }
        return Ok(());
    };
    passes.retain(|pass| !names(pass, name));
    passes.insert(position(passes, before).ok_or_else(|| format!("{before} is not among the other passes"))?, name);
    tidy(passes);
    Ok(())
}

fn turn_off(document: &mut DocumentMut, config: &Config, name: &str) {
    let name = name.to_ascii_lowercase();
    let top = document.as_table_mut();
    if config.passes().contains(&name) {
        let passes = passes(top, config);
        passes.retain(|pass| !names(pass, &name));
        tidy(passes);
    }
    for (key, _) in [("frontend", &config.frontend), ("backend", &config.backend)]
        .into_iter()
        .filter(|(_, plugin)| plugin.as_ref() == Some(&name))
    {
        top.remove(&spelling(top, key));
    }
    for (slot, _) in config.policies.iter().filter(|(_, plugin)| **plugin == name) {
        let policies = section(top, "policy");
        policies.remove(&spelling(policies, slot));
    }
}

fn names(value: &Value, name: &str) -> bool {
    value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(name))
}

/// Evens out the spaces of a list on one line. A longer one may hold comments.
fn tidy(list: &mut Array) {
    if !list.to_string().trim().contains('\n') {
        list.fmt();
    }
}

/// The list of passes. A file without one is given the default, so that an edit starts from what is active.
fn passes<'a>(top: &'a mut Table, config: &Config) -> &'a mut Array {
    let key = spelling(top, "passes");
    let item = top.entry(&key).or_insert_with(|| toml_edit::value(Array::from_iter(config.passes())));
    item.as_array_mut().expect("the file has been checked")
}

fn section<'a>(parent: &'a mut dyn TableLike, key: &str) -> &'a mut dyn TableLike {
    let key = spelling(parent, key);
    if !parent.contains_key(&key) {
        let mut section = Table::new();
        section.set_implicit(true);
        parent.insert(&key, Item::Table(section));
    }
    parent.get_mut(&key).and_then(Item::as_table_like_mut).expect("the file has been checked")
}

/// Keeps the comments around an earlier value.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    let key = spelling(table, key);
    match table.get_mut(&key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(&key, Item::Value(value))),
    }
}

/// A key in the letter case that the file uses for it.
fn spelling(table: &dyn TableLike, key: &str) -> String {
    table.iter().map(|(known, _)| known).find(|known| known.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, change: impl FnOnce(&mut DocumentMut, &Config)) -> String {
        let mut document = text.parse().unwrap();
        change(&mut document, &Config::parse("".as_ref(), text).unwrap());
        document.to_string()
    }

    fn with(text: &str, kind: &str, how: Activation) -> String {
        let plugin = PluginStatus {
            name: "mine".into(),
            kind: kind.into(),
            slots: vec!["residency".into()],
            ..Default::default()
        };
        edited(text, |document, config| turn_on(document, config, &plugin, &how).unwrap())
    }

    #[test]
    fn comments_and_spelling_survive() {
        let text = "# Mine.\n[Policy]\n# Why.\nResidency = \"lru\" # Tried.\n";
        assert_eq!(with(text, "policy", Activation::default()), text.replace("lru", "mine"));
    }

    #[test]
    fn a_pass_joins_the_chain_once() {
        let (without, last) = ("passes = [\"a\", \"b\"]\n", "passes = [\"a\", \"b\", \"mine\"]\n");
        assert_eq!(with(without, "pass", Activation::default()), last);
        assert_eq!(with(last, "pass", Activation::default()), last);
        let first = with(last, "pass", Activation { before: Some("a".into()), ..Default::default() });
        assert_eq!(first, "passes = [\"mine\", \"a\", \"b\"]\n");
        assert_eq!(edited(&first, |document, config| turn_off(document, config, "Mine")), without);
    }

    #[test]
    fn an_option_reads_back_as_it_was_typed() {
        let options: Vec<_> = ["12", "0.5", "true", "1.10", "0x10", "64 MiB", "\"]\n[x", ""]
            .iter()
            .enumerate()
            .map(|(index, text)| (format!("o{index}"), text.to_string()))
            .collect();
        for text in ["", "options = { other = { a = 1 } }\n", "options.mine.o0 = 3\n"] {
            let after = with(text, "backend", Activation { options: options.clone(), ..Default::default() });
            let config = Config::parse("".as_ref(), &after).unwrap();
            assert_eq!((config.backend(), config.options_of("mine")), (Some("mine"), options.clone()), "{after}");
        }
    }
}
