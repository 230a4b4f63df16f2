//! Makes one pipeline: from its stored data if the driver takes that, and otherwise by a compile whose result it stores.
//!
//! Each step that a driver gets wrong falls back to the next: binaries, a `VkPipelineCache`, an ordinary build.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use ash::vk;
use hotshade_cache::Key;

use super::binaries::Binaries;
use super::blueprint::{Code, Whole};
use super::crashes::{Crashes, Record, Subject};
use super::create::{Modules, Order, with_order};
use super::driver::Driver;
use super::parts::Parts;
use super::primer::Primer;
use super::vk_cache::{self, Outcome};
use super::{Counters, Method, Pipeline, Settings};
use crate::runtime::{Error, Purpose, Services};

/// After this many runs have ended within a pipeline, it gets nothing but ordinary builds, and those only on demand.
const MAX_ENDS: u8 = 2;

/// Causes, each of which is logged once.
#[derive(Clone, Copy)]
enum Trouble {
    Key,
    Rejected,
    NotCaptured,
}

pub struct Maker {
    pub services: Services,
    pub driver: Arc<Driver>,
    crashes: Crashes,
    pub method: Method,
    binaries: Option<Binaries>,
    parts: Parts,
    primer: Primer,
    /// The bytes of the entries that it has made.
    captured: AtomicU64,
    /// The driver and the method, as part of every key.
    identity: Vec<u8>,
    /// Stands for this driver's key queries in the crash marker.
    queries: Subject,
    has_queried: AtomicBool,
    /// Whether the last compile gave nothing to store.
    keeps_nothing: AtomicBool,
    builds: AtomicU64,
    restored: AtomicU64,
    rejected: AtomicU64,
    logged: AtomicU32,
}

impl Maker {
    pub fn new(services: Services, driver: Driver, settings: &Settings) -> Self {
        let driver = Arc::new(driver);
        let (mut identity, crashes) = (driver.identity(), Crashes::open(services.cache(), services.folder()));
        let queries = services.kinds().pipeline.key(&[&identity]).as_bytes();
        let open_binaries = || {
            if crashes.record(&queries).ends > 0 {
                return Err("an earlier run ended in vkGetPipelineKeyKHR".to_owned());
            }
            let (binaries, _mark) = (Binaries::load(&driver)?, crashes.mark(&queries));
            binaries.key(None).map(|key| (binaries, key))
        };
        let is_wanted = services.has_disk() && settings.binaries && driver.profile.has_binaries();
        let opened = is_wanted.then(open_binaries).and_then(|opened| {
            opened.inspect_err(|cause| log::warn!("pipeline binaries are off for this driver: {cause}")).ok()
        });
        let method = match &opened {
            Some(_) => Method::Binaries,
            None if services.has_disk() && settings.pipeline_cache => Method::PipelineCache,
            None => Method::None,
        };
        identity.extend(super::encode(&(method, opened.as_ref().map(|(_, key)| (key.size, key.bytes)))));
        let primer = Primer::new(&services, &identity);
        if let Some(entry) = services.borrow(&primer.key, Purpose::Ahead) {
            services.cache().keep(&primer.key);
            if crashes.record(&primer.key.as_bytes()).ends == 0 {
                let _mark = crashes.mark(&primer.key.as_bytes());
                primer.show(&driver, entry.bytes());
            } else {
                log::warn!("an earlier run ended while the driver read its own stored state, which it does without");
            }
        }
        Self {
            primer,
            captured: 0.into(),
            parts: Parts::new(services.clone()),
            services,
            driver,
            crashes,
            method,
            binaries: opened.map(|(binaries, _)| binaries),
            identity,
            queries,
            has_queried: false.into(),
            keeps_nothing: (method == Method::None).into(),
            builds: 0.into(),
            restored: 0.into(),
            rejected: 0.into(),
            logged: 0.into(),
        }
    }

    pub fn close(&self) {
        self.crashes.close();
        self.binaries.iter().for_each(Binaries::close);
    }

    pub fn key(&self, whole: &Whole) -> Key {
        self.services.kinds().pipeline.key(&[&whole.to_bytes(), &self.identity])
    }

    pub fn counters(&self) -> Counters {
        let [driver_builds, restored, rejected] =
            [&self.builds, &self.restored, &self.rejected].map(|it| it.load(Relaxed));
        let method = if self.keeps_nothing.load(Relaxed) { Method::None } else { self.method };
        Counters { method, driver_builds, restored, rejected }
    }

    /// Whether a run has ended within the pipeline, which must then wait until the title needs it. Names it once.
    pub fn is_suspect(&self, key: &Key, shaders: &dyn std::fmt::Display) -> bool {
        let record = self.crashes.record(&key.as_bytes());
        let is_suspect = record.ends >= MAX_ENDS || (record.ends > 0 && !record.is_rebuilt);
        if is_suspect && !record.is_named {
            log::warn!(
                "an earlier run ended while the driver was making pipeline {key:?}, of {shaders}; \
                 it is left out of prewarming, and compiled afresh when it is needed"
            );
            self.note(key, Record { is_named: true, ..record });
        }
        is_suspect
    }

    pub fn make(&self, mut whole: Whole, key: &Key, purpose: Purpose) -> Result<Pipeline, Error> {
        let record = self.crashes.record(&key.as_bytes());
        let is_trusted = record.ends == 0 || record.is_rebuilt;
        let may_store = self.method != Method::None && record.ends < MAX_ENDS;
        let stored = (may_store && is_trusted).then(|| self.services.borrow(key, purpose)).flatten();
        let (start, data) = (Instant::now(), stored.as_ref().map(|entry| entry.bytes()));

        let mark = self.crashes.mark(&key.as_bytes());
        let layouts = self.driver.layouts(&whole.description)?;
        let (raw, outcome) = match self.restore_without_code(&whole, layouts.pipeline, data) {
            Some(Ok(raw)) => (raw, Some(Outcome::Restored)),
            refused => {
                with_order(&self.driver, self.with_code(&mut whole)?, layouts.pipeline, Modules::Given, |order| {
                    let tried = match &self.binaries {
                        _ if !may_store => None,
                        Some(binaries) => {
                            self.with_binaries(binaries, order, data.filter(|_| refused.is_none()), record)
                        }
                        None => self.with_cache(order, data),
                    };
                    tried.map_or_else(|| Ok((order.create()?, None)), |(raw, outcome)| Ok((raw, Some(outcome))))
                })?
            }
        };
        drop(mark);

        let is_restored = matches!(outcome, Some(Outcome::Restored));
        (if is_restored { &self.restored } else { &self.builds }).fetch_add(1, Relaxed);
        if let Some(Outcome::Compiled(compiled)) = outcome {
            // Writing the same bytes again would only leave dead ones behind.
            if let Some(compiled) = self.worth_storing(compiled).filter(|new| data != Some(new)) {
                if !is_trusted || data.is_some() {
                    self.services.cache().remove(key);
                }
                let captured = self.captured.fetch_add(compiled.len() as u64, Relaxed);
                self.services.put(key, compiled, purpose, start.elapsed());
                self.primer.renew(&self.services, &self.driver, captured + self.parts.given.load(Relaxed));
            }
        }
        if record.ends > 0 && may_store {
            self.note(key, if is_restored { Record::default() } else { Record { is_rebuilt: true, ..record } });
        }
        Ok(Pipeline::new(raw, layouts))
    }

    fn with_code<'a>(&self, whole: &'a mut Whole) -> Result<&'a Whole, Error> {
        for part in &mut whole.parts {
            if let Code::Stored(entry) = &mut part.code {
                let loaded = self.services.borrow(&self.services.kinds().code.key(&[&part.hash]), Purpose::Ahead);
                *entry = Some(loaded.ok_or_else(|| Error::Invalid("its SPIR-V is no longer stored".into()))?);
            }
        }
        Ok(whole)
    }

    /// The usual way at a warm start. `None` if the entry is not one that can be restored so.
    fn restore_without_code(
        &self,
        whole: &Whole,
        layout: vk::PipelineLayout,
        stored: Option<&[u8]>,
    ) -> Option<Result<vk::Pipeline, ()>> {
        let (binaries, entry) = self.binaries.as_ref().zip(stored).filter(|(it, entry)| it.has_features_of(entry))?;
        let restore = |order: &Order<'_>| Ok(binaries.restore(order, None, entry, &self.parts));
        let restored = with_order(&self.driver, whole, layout, Modules::LeftOut, restore).ok()?;
        Some(restored.map_err(|cause| self.reject(&cause)))
    }

    /// `None` leaves the pipeline to an ordinary build.
    fn with_binaries(
        &self,
        binaries: &Binaries,
        order: &Order<'_>,
        stored: Option<&[u8]>,
        record: Record,
    ) -> Option<(vk::Pipeline, Outcome)> {
        // A kill must seldom cost a driver its binaries, so only the queries that are likely to crash are marked.
        let is_risky = !self.has_queried.load(Relaxed) || record.ends > 0;
        let mark = is_risky.then(|| self.crashes.mark(&self.queries));
        let key = binaries.key(Some(order));
        self.has_queried.store(true, Relaxed);
        drop(mark);
        let key =
            key.inspect_err(|cause| self.log_once(Trouble::Key, "a pipeline gets an ordinary build", cause)).ok()?;
        match stored.map(|entry| binaries.restore(order, Some(key), entry, &self.parts)) {
            Some(Ok(raw)) => return Some((raw, Outcome::Restored)),
            Some(Err(cause)) => self.reject(&cause),
            None => {}
        }
        let raw = binaries.compile(order).inspect_err(|cause| self.not_captured(cause)).ok()?;
        Some((raw, Outcome::Compiled(binaries.capture(raw, key, &self.parts))))
    }

    fn with_cache(&self, order: &Order<'_>, stored: Option<&[u8]>) -> Option<(vk::Pipeline, Outcome)> {
        let make = |data: Option<&[u8]>| match vk_cache::make(&self.driver, order, data) {
            Ok((raw, Outcome::Compiled(Ok(data)))) => Ok((raw, Outcome::Compiled(Ok(self.parts.split(data))))),
            made => made,
        };
        if let Some(data) = stored.and_then(|entry| self.parts.join(entry).inspect_err(|it| self.reject(it)).ok()) {
            let made = make(Some(&data));
            match &made {
                Ok((_, Outcome::Restored)) => {}
                Ok(_) => self.reject("the driver compiled it again"),
                Err(cause) => self.reject(&cause.to_string()),
            }
            if made.is_ok() {
                return made.ok();
            }
        }
        make(None).inspect_err(|cause| self.not_captured(&cause.to_string())).ok()
    }

    fn worth_storing(&self, compiled: Result<Vec<u8>, String>) -> Option<Vec<u8>> {
        let data = compiled.inspect_err(|cause| self.not_captured(cause)).ok()?;
        if !self.keeps_nothing.swap(data.is_empty(), Relaxed) && data.is_empty() {
            log::info!("this driver keeps nothing in a VkPipelineCache, so it compiles each pipeline at every start");
        }
        (!data.is_empty()).then_some(data)
    }

    fn note(&self, key: &Key, record: Record) {
        if let Err(cause) = self.crashes.set(self.services.cache(), &key.as_bytes(), record) {
            log::debug!("cannot save what is known of pipeline {key:?}: {cause}");
        }
    }

    fn reject(&self, cause: &str) {
        self.rejected.fetch_add(1, Relaxed);
        self.log_once(
            Trouble::Rejected,
            "a stored pipeline cannot be restored, so it is built and stored again",
            cause,
        );
    }

    fn not_captured(&self, cause: &str) {
        self.log_once(Trouble::NotCaptured, "the driver gave nothing to store for a pipeline", cause);
    }

    fn log_once(&self, trouble: Trouble, what: &str, cause: &str) {
        let bit = 1 << trouble as u32;
        let is_repeated = self.logged.fetch_or(bit, Relaxed) & bit != 0;
        log::log!(if is_repeated { log::Level::Debug } else { log::Level::Warn }, "{what}: {cause}");
    }
}
