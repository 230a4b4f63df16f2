//! What an experiment asks for, as `[experiment]` in `hotshade.toml` holds it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST_SECONDS: f64 = 86_400.0;
const MOST_ARMS: usize = 8;

/// Declares an enum that is written as one of a few words, in files and on the command line.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident $what:literal { $($(#[$item_doc:meta])* $item:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub enum $name {
            $($(#[$item_doc])* #[serde(rename = $word)] $item,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$item => $word,)* })
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$item),)*
                    _ => Err(format!("{text:?} is no {}; there are {}", $what, [$($word),*].join(", "))),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    };
}

words! {
    /// How the arms are compared.
    Method "method" {
        /// Each policy runs on the title's events, with a ledger of its own and no bytes behind it.
        Shadow "shadow",
        /// Shaders are divided between policies.
        Split "split",
        /// Each shader is compiled both ways.
        Paired "paired",
        /// Policies run on a recorded trace.
        Replay "replay",
        /// The emulator is started afresh for each run.
        Restart "restart",
    }
}

words! {
    /// The figure that decides an experiment. Less is better for each.
    Metric "metric" {
        /// How long draws wait for shaders.
        Stall "stall",
        /// How long registrations and draws wait, together.
        Wait "wait",
        /// The bytes that the cache holds in memory.
        Memory "memory",
        /// The bytes that the cache holds on disk.
        Disk "disk",
        /// The bytes that the cache writes.
        BytesWritten "bytes-written",
        /// The time to the first frame.
        Startup "startup",
        /// The time that a frame takes.
        FrameTime "frame-time",
        /// The time to compile a shader.
        CompileTime "compile-time",
        /// The size of a compiled shader.
        Size "size",
        /// The time that the GPU spends on a frame.
        GpuTime "gpu-time",
    }
}

/// A plugin with options, written `NAME` or `NAME:OPTION=VALUE,OPTION=VALUE`. A value may be a list, as in
/// `kinds=plan,spirv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arm {
    /// The plugin's name, followed by `@` and the start of a hash to pick one of its builds.
    pub plugin: String,
    /// Options that differ from those in `hotshade.toml`.
    pub options: Vec<(String, String)>,
}

impl Arm {
    /// The plugin's name, and the start of the hash that picks its build, which may be empty.
    pub fn build(&self) -> (&str, &str) {
        self.plugin.split_once('@').unwrap_or((&self.plugin, ""))
    }

    /// Whether it is `none`, which stands for running none of the other arms' passes.
    pub fn is_none(&self) -> bool {
        self.plugin == "none"
    }

    pub(super) fn given_options(&self) -> Vec<(&str, &str)> {
        self.options.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }
}

impl FromStr for Arm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (plugin, options) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        hotshade_plugin_api::abi::PluginModule::check_name(plugin.split('@').next().unwrap_or_default())?;
        let (items, mut options) = (options.split_terminator(','), Vec::<(String, String)>::new());
        for item in items {
            match (item.split_once('='), options.last_mut()) {
                (Some((key, value)), _) => options.push((key.trim().to_ascii_lowercase(), value.trim().to_owned())),
                (None, Some((_, list))) => list.extend([",", item.trim()]),
                _ => return Err(format!("{item:?} needs a value; write an arm as NAME:OPTION=VALUE,OPTION=VALUE")),
            }
        }
        Ok(Self { plugin: plugin.to_ascii_lowercase(), options })
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.plugin)?;
        let mut separators = std::iter::once(':').chain(std::iter::repeat(','));
        self.options.iter().zip(&mut separators).try_for_each(|((key, value), at)| write!(f, "{at}{key}={value}"))
    }
}

impl TryFrom<String> for Arm {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Arm> for String {
    fn from(arm: Arm) -> Self {
        arm.to_string()
    }
}

/// One experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Design {
    /// Chosen by whoever waits for the result, to tell it from an earlier one.
    #[serde(default)]
    pub id: String,
    /// What is compared.
    pub arms: Vec<Arm>,
    /// How.
    pub method: Method,
    /// What decides.
    pub metric: Metric,
    /// How long the title plays on before the verdict.
    pub seconds: f64,
    /// Whether to play each arm again under other memory budgets, where the method can.
    #[serde(default)]
    pub sweep: bool,
    /// The mark at which the figures begin, if not with the session.
    #[serde(default)]
    pub from: Option<String>,
    /// The mark at which they end.
    #[serde(default)]
    pub to: Option<String>,
    /// Whether the arms' code has been run and found right. A host runs no backend's code, and without this gives no
    /// verdict on one.
    #[serde(default)]
    pub checked: bool,
}

impl Design {
    /// An experiment on the whole of play, which ends as soon as it can.
    pub fn new(arms: Vec<Arm>, method: Method, metric: Metric) -> Self {
        let (id, from, to) = Default::default();
        Self { id, arms, method, metric, seconds: 0.0, sweep: false, from, to, checked: false }
    }

    /// Refuses numbers that are out of range.
    pub(super) fn check_limits(&self) -> Result<(), String> {
        if !(0.0..=LONGEST_SECONDS).contains(&self.seconds) {
            return Err(format!("seconds is {}, and must be from 0 to {LONGEST_SECONDS}", self.seconds));
        }
        if !(2..=MOST_ARMS).contains(&self.arms.len()) {
            return Err(format!("an experiment has from 2 to {MOST_ARMS} arms, not {}", self.arms.len()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn design(method: &str, metric: &str) -> Design {
        toml::from_str(&format!("arms = ['a', 'B: X=1,y = z']\nmethod = '{method}'\nmetric = '{metric}'\nseconds = 2"))
            .unwrap()
    }

    #[test]
    fn an_arm_reads_back_as_it_prints() {
        let [plain, tuned]: [Arm; 2] = design("Shadow", "MEMORY").arms.try_into().unwrap();
        assert_eq!([plain.to_string(), tuned.to_string()], ["a", "b:x=1,y=z"]);
        assert_eq!(tuned.to_string().parse(), Ok(tuned));
        let listed: Arm = "a:kinds=plan, spirv,x=1".parse().unwrap();
        assert_eq!(listed.given_options(), [("kinds", "plan,spirv"), ("x", "1")]);
        assert_eq!(listed.to_string().parse(), Ok(listed));
        assert!("a:x".parse::<Arm>().unwrap_err().contains("needs a value"));
        assert!("".parse::<Arm>().is_err());
    }

    #[test]
    fn numbers_out_of_range_are_refused() {
        assert_eq!(design("shadow", "stall").check_limits(), Ok(()));
        assert!(Design { seconds: f64::NAN, ..design("shadow", "stall") }.check_limits().is_err());
        assert!(Design { arms: Vec::new(), ..design("shadow", "stall") }.check_limits().is_err());
    }
}
