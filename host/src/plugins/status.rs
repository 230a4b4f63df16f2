//! What a host says about itself, in `hotshade.status.json` and to `hotshade status`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::PluginSet;
use super::builtin::builtins;
use super::catalog::ModuleFile;
use super::library::Code;
use super::selection::Selection;

/// The state of a host's plugins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// How many frames the title has ended.
    pub frame: u64,
    /// Of the hotshade in the host, so that a later command can keep to what that one understands.
    pub version: String,
    /// The host's process.
    pub pid: u32,
    /// How many times the active plugins have changed since the host started.
    pub swaps: u64,
    /// The directory's modules, then the built-ins that no module replaces.
    pub plugins: Vec<PluginStatus>,
    /// The active passes, in the order that they run.
    pub passes: Vec<String>,
    /// The policy in each slot.
    pub policies: BTreeMap<String, String>,
    /// By name, why a plugin that `hotshade.toml` asks for is not active as asked.
    pub unmet: BTreeMap<String, String>,
    /// Why the directory or its `hotshade.toml` is not being obeyed.
    pub error: Option<String>,
    /// Stands for the files that the host has dealt with.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub seen: String,
    /// What other parts of the host add, through [`Plugins::status_section`](super::Plugins::status_section).
    #[serde(flatten)]
    pub sections: BTreeMap<String, serde_json::Value>,
}

/// Whether a plugin is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// In the current set.
    Active,
    /// Ready to be used.
    #[default]
    Loaded,
    /// Not loaded, or set aside. There is a reason.
    Refused,
}

/// One build of a plugin, or a file that was refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PluginStatus {
    /// For a file that was never loaded, taken from the file's name.
    pub name: String,
    /// `frontend`, `pass`, `backend` or `policy`; `unknown` for a file that was never loaded.
    pub kind: String,
    /// Whether it is in use.
    pub state: State,
    /// Of the module's content, or of a built-in's sources. A file that cannot be read has none.
    pub hash: Option<String>,
    /// A built-in has none.
    pub file: Option<String>,
    /// Why it was refused.
    pub reason: Option<String>,
    /// As the plugin gives it.
    pub version: String,
    /// What it does.
    pub about: String,
    /// The slots that a policy can fill.
    pub slots: Vec<String>,
    /// What it accepts.
    pub options: Vec<OptionStatus>,
}

/// One option of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OptionStatus {
    /// The key that sets it.
    pub name: String,
    /// Its value in the active instance, and otherwise its default.
    pub value: String,
    /// Its value when it is not set.
    pub default: String,
    /// What a value must be.
    pub expects: String,
    /// What it does.
    pub help: String,
}

impl Status {
    /// Describes the plugins. The caller fills in what belongs to the host.
    pub(super) fn new(selection: &Selection, set: &PluginSet) -> Self {
        let files = &selection.maker.catalog.files;
        let mut plugins: Vec<PluginStatus> = Vec::new();
        // Where two files hold the same build, the later one counts as the active one.
        for file in files.iter().rev() {
            for (age, code) in file.builds.iter().rev().enumerate() {
                let mut plugin = describe(code, Some(file), selection, set);
                if plugin.state == State::Active && plugins.iter().any(|other| other.hash == plugin.hash) {
                    plugin.state = State::Loaded;
                }
                if plugin.state == State::Active || age == 0 {
                    plugins.push(plugin);
                }
            }
            plugins.extend(describe_refusal(file));
        }
        plugins
            .sort_by_key(|plugin| (plugin.name.clone(), plugin.state != State::Active, plugin.state != State::Refused));

        let builtins = builtins().map(|code| describe(code, None, selection, set));
        let replaced = |builtin: &PluginStatus| {
            files.iter().flat_map(|file| &file.builds).any(|code| code.is_called(&builtin.name))
        };
        plugins.extend(builtins.filter(|builtin| builtin.state == State::Active || !replaced(builtin)));
        Self {
            plugins,
            passes: set.passes.iter().map(|pass| pass.name.to_owned()).collect(),
            policies: set.policies.iter().map(|(slot, policy)| (slot.to_string(), policy.name.into())).collect(),
            unmet: selection.unmet.clone(),
            ..Self::default()
        }
    }
}

fn describe(code: &Code, file: Option<&ModuleFile>, selection: &Selection, set: &PluginSet) -> PluginStatus {
    let module = &code.module;
    let active = set.members().map(|(_, recipe)| recipe).find(|recipe| recipe.code.hash == code.hash);
    let reason = selection.refused.get(&code.hash).filter(|_| active.is_none()).cloned();
    let options = module.options.iter().enumerate().map(|(index, spec)| OptionStatus {
        name: spec.name().into(),
        value: active
            .and_then(|recipe| recipe.options.iter().nth(index))
            .map_or(spec.default_text(), |(_, value)| value),
        default: spec.default_text(),
        expects: spec.expects(),
        help: spec.help().into(),
    });
    PluginStatus {
        name: module.name.into(),
        kind: module.kind.into(),
        state: match (active, &reason) {
            (Some(_), _) => State::Active,
            (None, Some(_)) => State::Refused,
            (None, None) => State::Loaded,
        },
        hash: Some(code.hash.to_string()),
        file: file.map(|file| file.path.display().to_string()),
        reason,
        version: module.version.into(),
        about: module.about.into(),
        slots: code.slots.iter().map(|slot| slot.to_string()).collect(),
        options: options.collect(),
    }
}

fn describe_refusal(file: &ModuleFile) -> Option<PluginStatus> {
    let refusal = file.refusal.as_ref()?;
    Some(PluginStatus {
        name: file.name(),
        kind: file.builds.last().map_or("unknown", |code| code.module.kind).into(),
        state: State::Refused,
        hash: refusal.hash.map(|hash| hash.to_string()),
        file: Some(file.path.display().to_string()),
        reason: Some(refusal.reason.clone()),
        ..PluginStatus::default()
    })
}
