//! The thread that records each pipeline's first use in a session, so that no draw waits for the disk.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use hotshade_cache::Key;
use hotshade_plugin_api::compile::Feature;

use super::Spirv;
use super::history::{self, History, Machine};
use super::recipe::{Ingredient, Recipe};
use crate::runtime::{Services, Shader};

/// How long after a new use the history is saved, which is how much of it a killed run loses.
const SAVE_AFTER: Duration = Duration::from_secs(10);

pub struct FirstUse {
    pub pipeline: Key,
    pub recipe: Recipe,
    /// What the recipe refers to.
    pub shaders: Vec<Shader>,
    pub code: Vec<Spirv>,
}

pub enum Message {
    Used(Box<FirstUse>),
    /// Saves the history, and says whether it could.
    Save(SyncSender<bool>),
}

pub struct Scribe {
    pub services: Services,
    pub machine: Machine,
    pub recipes: Vec<[u8; 16]>,
}

impl Scribe {
    /// Runs until the senders have gone.
    pub fn run(mut self, messages: &Receiver<Message>) {
        let mut due: Option<Instant> = None;
        loop {
            let message = match due {
                Some(due) if due <= Instant::now() => Err(RecvTimeoutError::Timeout),
                Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            if let Ok(Message::Used(used)) = &message {
                self.record(used);
                due.get_or_insert(Instant::now() + SAVE_AFTER);
                continue;
            }
            let is_saved = due.is_none() || self.save();
            due = (!is_saved).then(|| Instant::now() + SAVE_AFTER);
            match message {
                Ok(Message::Save(answer)) => drop(answer.try_send(is_saved)),
                Err(RecvTimeoutError::Disconnected) => return,
                _ => {}
            }
        }
    }

    fn record(&mut self, used: &FirstUse) {
        let (services, bytes) = (&self.services, super::encode(&used.recipe));
        let key = services.kinds().recipe.key(&[&bytes]).in_group(&used.pipeline);
        used.shaders.iter().for_each(|shader| services.keep_source(shader));
        for code in &used.code {
            services.keep(&services.kinds().code.key(&[&code.hash]), || &code.words[..]);
        }
        services.keep(&key, || bytes);
        services.cache().keep(&used.pipeline);
        self.recipes.push(key.as_bytes());
        for ingredient in &used.recipe.ingredients {
            // A shader that is registered again to bind no buffer does not speak for the device.
            if let Ingredient::Ours(origin) = ingredient
                && (self.machine.target.is_empty() || origin.target().has(Feature::BOUND_BUFFERS))
            {
                self.machine.target.clone_from(&origin.target);
            }
        }
    }

    /// The note is read afresh, since another process may have saved its own session.
    fn save(&self) -> bool {
        let cache = self.services.cache();
        let saved = History::read(&cache.note(history::NOTE));
        let joined = History::of_session(self.machine.clone(), &self.recipes).followed_by(&saved);
        let result = if joined == saved { Ok(()) } else { cache.set_note(history::NOTE, &super::encode(&joined)) };
        // The cache's writer meets the same cause, and names it.
        result.inspect_err(|cause| log::debug!("cannot save the order of the pipelines: {cause}")).is_ok()
    }
}
