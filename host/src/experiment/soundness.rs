//! Which method can tell which plugins apart by which metric, and why the others cannot.

use hotshade_plugin_api::policy::Slot;

use super::design::{Arm, Design, Method, Metric};
use crate::plugins::Status;

const METHODS: [Method; 5] = [Method::Shadow, Method::Split, Method::Paired, Method::Replay, Method::Restart];

/// The place that all arms of an experiment can take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The slots that every arm can fill.
    Policy(Vec<Slot>),
    /// The frontend.
    Frontend,
    /// A place among the passes.
    Pass,
    /// The backend.
    Backend,
}

impl Subject {
    /// Looks the arms up among a host's plugins.
    pub fn of(arms: &[Arm], status: &Status) -> Result<Self, String> {
        let mut found: Option<(&Arm, Self)> = None;
        for arm in arms {
            let own = Self::of_one(arm, status)?;
            let (first, so_far) = found.get_or_insert_with(|| (arm, own.clone()));
            let differ = |how| Err(format!("{first} and {arm} {how}, so neither can take the other's place"));
            match (so_far, own) {
                (Self::Policy(slots), Self::Policy(own)) => {
                    slots.retain(|slot| own.contains(slot));
                    if slots.is_empty() {
                        return differ("fill different slots");
                    }
                }
                (so_far, own) if *so_far != own => return differ("are different kinds of plugin"),
                _ => {}
            }
        }
        found.map(|(_, subject)| subject).ok_or_else(|| "an experiment needs arms".into())
    }

    fn of_one(arm: &Arm, status: &Status) -> Result<Self, String> {
        if arm.is_none() {
            return Ok(Self::Pass);
        }
        let (name, _) = arm.build();
        let plugin = status.find(name).map_err(|cause| format!("cannot use {name}: {cause}"))?;
        let is_served = |slot: &Slot| plugin.slots.iter().any(|name| *name == slot.to_string());
        Ok(match plugin.kind.as_str() {
            "frontend" => Self::Frontend,
            "pass" => Self::Pass,
            "backend" => Self::Backend,
            _ => Self::Policy(Slot::ALL.into_iter().filter(is_served).collect()),
        })
    }

    /// Empty unless the arms are policies.
    pub fn slots(&self) -> &[Slot] {
        if let Self::Policy(slots) = self { slots } else { &[] }
    }

    /// The method to use in a running host.
    pub fn live_method(&self) -> Method {
        if matches!(self, Self::Policy(_)) { Method::Shadow } else { Method::Paired }
    }

    /// The metric that decides unless another is named.
    pub fn usual_metric(&self, method: Method) -> Metric {
        match (self.slots(), method) {
            ([Slot::COMPACTION], _) => Metric::BytesWritten,
            ([], Method::Restart) | ([Slot::PREPARE], Method::Restart) => Metric::Startup,
            ([], _) => Metric::CompileTime,
            // By stalls alone, work that is moved to registration would look free.
            ([Slot::PREPARE, ..], Method::Shadow | Method::Replay) => Metric::Wait,
            _ => Metric::Stall,
        }
    }

    /// Why `method` cannot compare such plugins by `metric`.
    fn objection(&self, method: Method, metric: Metric) -> Option<&'static str> {
        use Method as By;
        use Metric as Of;
        let slots = self.slots();
        let is_policy = matches!(self, Self::Policy(_));
        Some(match (method, metric) {
            (_, Of::CompileTime | Of::Size) if is_policy => "a policy does not change how a shader is compiled",
            (_, Of::Disk | Of::BytesWritten) if slots == [Slot::RESIDENCY] => {
                "residency policies do not choose what is stored"
            }
            (By::Restart, Of::CompileTime | Of::Size) => "a run compiles only what its cache lacks",
            (By::Restart | By::Split, Of::Wait) => "only a model tells what a registration waited for",
            (By::Restart, _) => return None,
            (By::Paired, _) if is_policy => "a policy has memory, so it cannot be run both ways on one shader",
            (By::Paired, Of::CompileTime | Of::Size) => return None,
            (By::Paired, _) => "the shaders are compiled both ways, and the title never draws with them",
            _ if !is_policy => "the method compares policies",
            (By::Shadow, Of::Startup) => "a shadow never starts the emulator",
            (By::Shadow, Of::FrameTime | Of::GpuTime) => "a shadow draws no frame",
            (By::Split, Of::Startup | Of::FrameTime | Of::GpuTime) => "the arms share one start and every frame",
            (By::Replay, Of::Startup | Of::FrameTime | Of::GpuTime) => "a replay starts no emulator and draws no frame",
            (By::Shadow, _) if slots == [Slot::COMPACTION] => "compaction policies differ over many sessions",
            (By::Split, _) if slots.contains(&Slot::COMPACTION) => "the arms would compete for one disk and its packs",
            (By::Split, _) if slots.contains(&Slot::PREPARE) => "most shaders were registered before the split began",
            _ => return None,
        })
    }
}

impl Design {
    /// Refuses what is unsound, with the reason and with what would be sound.
    pub fn check(&self, subject: &Subject) -> Result<(), String> {
        self.check_limits()?;
        let Self { method, metric, .. } = *self;
        if self.from.iter().chain(&self.to).next().is_some() && ![Method::Shadow, Method::Replay].contains(&method) {
            return Err(format!("{method} does not see marks; use --method shadow or replay"));
        }
        subject.check(method, metric)
    }
}

impl Subject {
    /// The same for a method and a metric alone.
    pub fn check(&self, method: Method, metric: Metric) -> Result<(), String> {
        let Some(reason) = self.objection(method, metric) else { return Ok(()) };
        let sound = METHODS.into_iter().filter(|&other| self.objection(other, metric).is_none());
        let sound: Vec<_> = sound.map(|method| method.to_string()).collect();
        let advice =
            if sound.is_empty() { "another metric".into() } else { format!("--method {}", sound.join(" or ")) };
        Err(format!("{metric} cannot be compared by {method}: {reason}; use {advice}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_gives_the_reason_and_the_way_out() {
        let policy = |slot| Subject::Policy(vec![slot]);
        for (subject, method, metric, ending) in [
            (policy(Slot::PREPARE), "shadow", "disk", ""),
            (policy(Slot::RESIDENCY), "split", "stall", ""),
            (policy(Slot::COMPACTION), "replay", "bytes-written", ""),
            (policy(Slot::PREPARE), "restart", "wait", "waited for; use --method shadow or replay"),
            (Subject::Pass, "paired", "size", ""),
            (Subject::Backend, "restart", "gpu-time", ""),
            (policy(Slot::RESIDENCY), "shadow", "disk", "do not choose what is stored; use another metric"),
            (policy(Slot::RESIDENCY), "shadow", "gpu-time", "draws no frame; use --method restart"),
            (policy(Slot::COMPACTION), "split", "disk", "its packs; use --method replay or restart"),
            (policy(Slot::PREPARE), "paired", "memory", "use --method shadow or replay or restart"),
            (Subject::Pass, "shadow", "size", "compares policies; use --method paired"),
        ] {
            let text = format!("arms = ['a', 'b']\nmethod = '{method}'\nmetric = '{metric}'\nseconds = 1");
            let refusal = toml::from_str::<Design>(&text).unwrap().check(&subject).err().unwrap_or_default();
            assert!(refusal.ends_with(ending) && refusal.is_empty() == ending.is_empty(), "{text}: {refusal}");
        }
    }
}
