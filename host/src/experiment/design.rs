//! What an experiment asks for, as `[experiment]` in `hotshade.toml` holds it, and which requests are sound.

use std::fmt;
use std::str::FromStr;

use hotshade_plugin_api::policy::Slot;
use serde::{Deserialize, Serialize};

const LONGEST_SECONDS: f64 = 86_400.0;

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
        /// How long the title waits for shaders.
        Stall "stall",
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

/// A plugin with options, written `NAME` or `NAME:OPTION=VALUE,OPTION=VALUE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arm {
    /// The plugin's name, followed by `@` and the start of a hash to pick one of its builds.
    pub plugin: String,
    /// Options that differ from those in `hotshade.toml`.
    pub options: Vec<(String, String)>,
}

impl FromStr for Arm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (plugin, options) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        hotshade_plugin_api::abi::PluginModule::check_name(plugin.split('@').next().unwrap_or_default())?;
        let option = |item: &str| match item.split_once('=') {
            Some((key, value)) => Ok((key.trim().to_ascii_lowercase(), value.trim().to_owned())),
            None => Err(format!("{item:?} needs a value; write an arm as NAME:OPTION=VALUE,OPTION=VALUE")),
        };
        let options = options.split_terminator(',').map(option).collect::<Result<_, _>>()?;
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
    pub arms: [Arm; 2],
    /// How.
    pub method: Method,
    /// What decides.
    pub metric: Metric,
    /// How long the title plays on before the verdict.
    pub seconds: f64,
}

impl Design {
    /// Refuses what is unsound whichever plugins the arms are.
    pub fn check(&self) -> Result<(), String> {
        let Self { method, metric, seconds, .. } = self;
        if !(0.0..=LONGEST_SECONDS).contains(seconds) {
            return Err(format!("seconds is {seconds}, and must be from 0 to {LONGEST_SECONDS}"));
        }
        if *method != Method::Shadow {
            return Err(format!("the {method} method is not part of this version, which compares policies by shadow"));
        }
        let reason = match metric {
            Metric::Stall | Metric::Memory | Metric::Disk | Metric::BytesWritten => return Ok(()),
            Metric::Startup => "a shadow never starts the emulator",
            Metric::FrameTime | Metric::GpuTime => "a shadow draws no frame",
            Metric::CompileTime | Metric::Size => "a policy does not change how a shader is compiled",
        };
        Err(format!("{metric} cannot be compared by shadow: {reason}; use stall, memory, disk or bytes-written"))
    }

    /// Refuses what is unsound for arms that fill `slots`.
    pub(super) fn check_slots(&self, slots: &[Slot]) -> Result<(), String> {
        let ([first, second], metric) = (&self.arms, self.metric);
        let writes = matches!(metric, Metric::Disk | Metric::BytesWritten);
        match slots {
            [] => Err(format!("{first} and {second} fill different slots, so neither can take the other's place")),
            [Slot::COMPACTION] => {
                Err("compaction policies cannot be compared by shadow: they differ over many sessions".into())
            }
            _ if writes && !slots.contains(&Slot::PREPARE) => Err(format!(
                "{metric} cannot tell residency policies apart: they do not choose what is stored; use memory or stall"
            )),
            _ => Ok(()),
        }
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
        let [plain, tuned] = design("Shadow", "MEMORY").arms;
        assert_eq!([plain.to_string(), tuned.to_string()], ["a", "b:x=1,y=z"]);
        assert_eq!(tuned.to_string().parse(), Ok(tuned));
        assert!("a:x".parse::<Arm>().unwrap_err().contains("needs a value"));
        assert!("".parse::<Arm>().is_err());
    }

    #[test]
    fn unsound_requests_are_refused_with_the_reason() {
        assert!(design("split", "memory").check().unwrap_err().contains("split method is not part"));
        assert!(design("shadow", "gpu-time").check().unwrap_err().contains("a shadow draws no frame"));
        assert!(Design { seconds: f64::NAN, ..design("shadow", "stall") }.check().is_err());
        let disk = design("shadow", "disk");
        assert_eq!(disk.check().and(disk.check_slots(&[Slot::PREPARE])), Ok(()));
        assert!(disk.check_slots(&[Slot::RESIDENCY]).unwrap_err().contains("do not choose what is stored"));
        assert!(disk.check_slots(&[Slot::COMPACTION]).unwrap_err().contains("many sessions"));
        assert!(disk.check_slots(&[]).unwrap_err().contains("different slots"));
    }
}
