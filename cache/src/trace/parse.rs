//! The one pass over a trace's text: checks each line, gathers what is said of each entry, and spools the events.

use std::collections::HashMap;
use std::io::Read;
use std::sync::OnceLock;

use twox_hash::XxHash3_64;

use super::lines::{Fault, Line, Lines, flag as is_set, number, split_at_seam, text, typed};
use super::spool::{Op, Spool};
use super::{Error, FORMAT, Summary, Trace};
use crate::key::MAX_KINDS;
use crate::ledger::{Row, flag};
use crate::model::Clock;

const CHUNK_OPS: usize = 4096;
const MAX_ENTRIES: usize = 1 << 24;
/// Policies know these by name, so they are read in any letter case.
const KNOWN_KINDS: [&str; 4] = ["plan", "spirv", "module", "pipeline"];
const MAX_WARNINGS: usize = 100;
const MAX_IGNORED: usize = 16;
/// About 35 years.
const MAX_TIME_US: u64 = 1 << 50;

/// What the trace has said of an entry. The first word on each fact stands.
#[derive(Default)]
struct Facts {
    id: u64,
    kind: u8,
    transient: bool,
    group: Option<u64>,
    bytes: Option<u32>,
    disk_bytes: Option<u32>,
    build_us: Option<u32>,
    load_us: Option<u32>,
    /// The session that named it last.
    session: u64,
}

#[derive(Default)]
struct Parser {
    summary: Summary,
    has_header: bool,
    kinds: Vec<String>,
    entries: Vec<Facts>,
    by_id: HashMap<u64, u32>,
    needs: HashMap<u32, Vec<u64>>,
    ops: Vec<Op>,
    session: Option<Session>,
}

#[derive(Default)]
struct Session {
    warm: bool,
    invalidated: Vec<String>,
    clock: Clock,
}

impl Session {
    fn invalidates(&self, kind: &str) -> bool {
        self.invalidated.iter().any(|name| name.eq_ignore_ascii_case(kind))
    }
}

fn hash(id: &str) -> u64 {
    XxHash3_64::oneshot(id.as_bytes())
}

pub(super) fn parse(name: &str, source: impl Read) -> Result<Trace, Error> {
    let mut lines = Lines::new(source).map_err(|cause| Error::Open { name: name.into(), cause })?;
    let at = |line, cause| Error::Line { name: name.into(), line, cause };
    let unfinished = |line| at(line, "the JSON object does not end".into());
    let (mut parser, mut spool) = (Parser::default(), Spool::new());
    // A crash leaves a cut line at the end of the file, or before the next process's first.
    let mut cut: Option<(u64, bool)> = None;
    loop {
        let line_number = lines.number + 1;
        let Some((bytes, is_ended)) = lines.next().map_err(|cause| at(line_number, cause))? else { break };
        if bytes.is_empty() {
            continue;
        }
        let line = Line::parse(bytes);
        let seam = line.is_err().then(|| split_at_seam(bytes)).flatten();
        let (line, opening) = match seam {
            Some(([], opening)) => (Ok(opening), None),
            Some((first, opening)) => (Line::parse(first), Some(opening)),
            None => (line, None),
        };
        for line in std::iter::once(line).chain(opening.map(Ok)) {
            if let Some((cut, _)) = cut.take() {
                if !line.as_ref().is_ok_and(Line::is_opening) {
                    return Err(unfinished(cut));
                }
                parser.warn(name, cut);
            }
            match line {
                Ok(line) => parser.take(&line).map_err(|cause| at(line_number, cause))?,
                Err(Fault::Cut) => cut = Some((line_number, is_ended)),
                Err(Fault::Bad(cause)) => return Err(at(line_number, cause)),
            }
        }
        if parser.ops.len() >= CHUNK_OPS || matches!(parser.ops.last(), Some(Op::Mark(name)) if name.len() > 1024) {
            spool.push(&parser.ops)?;
            parser.ops.clear();
        }
    }
    match cut {
        Some((line, true)) => return Err(unfinished(line)),
        Some((line, false)) => parser.warn(name, line),
        None if lines.is_truncated => parser.warn(name, lines.number),
        None => {}
    }
    if !parser.has_header {
        return Err(at(1, no_header()));
    }
    spool.push(&parser.ops)?;
    Ok(parser.finish(spool))
}

fn no_header() -> String {
    format!("a trace begins with the line {{\"format\": \"{FORMAT}\"}}")
}

impl Parser {
    fn warn(&mut self, name: &str, line: u64) {
        if self.summary.warnings.len() < MAX_WARNINGS {
            self.summary.warnings.push(format!("trace {name}, line {line}: it is cut short, and left out"));
        }
    }

    fn take(&mut self, line: &Line<'_>) -> Result<(), String> {
        let Some(mut event) = text(line.event, "event")? else { return self.header(line) };
        if event.bytes().any(|byte| byte.is_ascii_uppercase()) {
            event.to_mut().make_ascii_lowercase();
        }
        if !self.has_header {
            return Err(no_header());
        }
        match event.trim() {
            "session" => self.start_session(line)?,
            "use" => {
                let index = self.entry(line)?;
                let count = number(line.count, "count", u32::MAX.into())?.unwrap_or(1) as u32;
                let stall_us = number(line.stall_us, "stall_us", MAX_TIME_US)?.unwrap_or(0);
                self.session.iter_mut().for_each(|session| session.clock.stall(stall_us));
                self.ops.extend((count > 0).then_some(Op::Use { index, count }));
            }
            "register" => {
                let index = self.entry(line)?;
                self.ops.push(Op::Register { index, last: !is_set(line.hotshade_more, "hotshade_more")? });
            }
            "unregister" => {
                let index = self.entry(line)?;
                self.ops.push(Op::Unregister { index, discard: is_set(line.hotshade_discard, "hotshade_discard")? });
            }
            "built" | "failed" | "hotshade_loaded" => drop(self.entry(line)?),
            "hotshade_supply" => {
                let index = self.entry(line)?;
                self.ops.push(Op::Supply(index));
            }
            "hotshade_release" => {
                let index = self.entry(line)?;
                self.ops.push(Op::Release(index));
            }
            "frame" => {
                self.summary.frames += 1;
                self.advance(line)?;
                self.ops.extend(self.session.as_ref().map(|session| Op::Frame(session.clock.recorded_us)));
            }
            "mark" => self.push(line, Op::Mark(text(line.name, "name")?.unwrap_or_default().into()))?,
            "hotshade_budget" => {
                self.push(line, Op::Budget(number(line.bytes, "bytes", u64::MAX)?.ok_or("\"bytes\" is missing")?))?;
            }
            "hotshade_seal" => self.push(line, Op::Seal)?,
            unknown => {
                let (ignored, name) = (&mut self.summary.ignored, format!("{unknown:.40}"));
                if ignored.len() < MAX_IGNORED || ignored.contains_key(&name) {
                    *ignored.entry(name).or_default() += 1;
                }
                return Ok(());
            }
        }
        self.summary.events += 1;
        Ok(())
    }

    /// A header may come again, where traces have been joined.
    fn header(&mut self, line: &Line<'_>) -> Result<(), String> {
        match text(line.format, "format")? {
            Some(format) if format.eq_ignore_ascii_case(FORMAT) => (self.has_header, self.session) = (true, None),
            Some(format) => return Err(format!("the format is {format:?}, and only {FORMAT:?} can be read")),
            None if self.has_header => return Err("\"event\" is missing".into()),
            None => return Err(no_header()),
        }
        Ok(())
    }

    fn start_session(&mut self, line: &Line<'_>) -> Result<(), String> {
        let invalidated = typed(line.invalidated, "invalidated", "a list of kinds")?.unwrap_or_default();
        self.begin(Session { warm: is_set(line.warm, "warm")?, invalidated, ..Session::default() });
        self.ops.extend(number(line.hotshade_budget, "hotshade_budget", u64::MAX)?.map(Op::Budget));
        if line.t.is_some() { self.advance(line) } else { Ok(()) }
    }

    fn begin(&mut self, session: Session) {
        let named = self.kinds.iter().enumerate().filter(|(_, kind)| session.invalidates(kind));
        self.ops.push(Op::Session { invalidated: named.map(|(number, _)| 1 << number).sum() });
        self.summary.sessions += 1;
        self.session = Some(session);
    }

    fn push(&mut self, line: &Line<'_>, op: Op) -> Result<(), String> {
        self.advance(line)?;
        self.ops.push(op);
        Ok(())
    }

    fn advance(&mut self, line: &Line<'_>) -> Result<(), String> {
        let t = number(line.t, "t", MAX_TIME_US)?.ok_or("\"t\" is missing")?;
        if self.session.is_none() {
            self.begin(Session::default());
        }
        let clock = &mut self.session.get_or_insert_default().clock;
        let (last, before_us) = (clock.recorded_us, clock.time_us);
        if t < last {
            return Err(format!("\"t\" goes back from {last} to {t}, with no \"session\" event between"));
        }
        clock.advance(t);
        self.ops.extend((clock.time_us > before_us).then_some(Op::Time(clock.time_us)));
        Ok(())
    }

    /// Moves to the line's time, and takes in what it says of its entry.
    fn entry(&mut self, line: &Line<'_>) -> Result<u32, String> {
        self.advance(line)?;
        let id = text(line.id, "id")?.ok_or("\"id\" is missing")?;
        let index = match self.by_id.get(&hash(&id)) {
            Some(&index) => index,
            None => self.add(&id, line)?,
        };
        let facts = &mut self.entries[index as usize];
        for (fact, field, name) in [
            (&mut facts.bytes, line.bytes, "bytes"),
            (&mut facts.disk_bytes, line.disk_bytes, "disk_bytes"),
            (&mut facts.build_us, line.build_us, "build_us"),
            (&mut facts.load_us, line.load_us, "load_us"),
        ] {
            *fact = fact.or(number(field, name, u32::MAX.into())?.map(|value| value as u32));
        }
        // A group is only compared with others, so a number serves as well as a string.
        facts.group = facts.group.or(line.group.map(|group| hash(group.get())));
        if let Some(needs) = typed::<Vec<String>>(line.needs, "needs", "a list of ids")? {
            self.needs.entry(index).or_insert_with(|| needs.iter().map(|id| hash(id)).collect());
        }
        let is_first = std::mem::replace(&mut facts.session, self.summary.sessions) != self.summary.sessions;
        let kind = &self.kinds[usize::from(facts.kind)];
        let is_warm = is_first && self.session.as_ref().is_some_and(|it| it.warm && !it.invalidates(kind));
        if is_set(line.hotshade_stored, "hotshade_stored")? || is_warm {
            self.ops.push(Op::Stored(index));
        }
        Ok(index)
    }

    fn add(&mut self, id: &str, line: &Line<'_>) -> Result<u32, String> {
        let missing = || format!("\"kind\" is needed the first time that the id \"{id:.40}\" appears");
        let name = text(line.kind, "kind")?.filter(|name| !name.is_empty()).ok_or_else(missing)?;
        let name = KNOWN_KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(&name)).unwrap_or(&name);
        let kind = self.kinds.iter().position(|known| *known == name).unwrap_or(self.kinds.len());
        if kind == MAX_KINDS || self.entries.len() == MAX_ENTRIES {
            return Err(format!("a trace may have {MAX_KINDS} kinds and {MAX_ENTRIES} ids, and this is one more"));
        }
        if kind == self.kinds.len() {
            self.kinds.push(name.into());
        }
        let (index, transient) = (self.entries.len() as u32, is_set(line.hotshade_transient, "hotshade_transient")?);
        self.entries.push(Facts { id: hash(id), kind: kind as u8, transient, ..Facts::default() });
        self.by_id.insert(hash(id), index);
        self.ops.push(Op::Meet);
        Ok(index)
    }

    /// For each kind, the median of a fact. A kind that never says takes that of all kinds.
    fn medians(&self, fact: impl Fn(&Facts) -> Option<u32>) -> Vec<u32> {
        let median = |values: &mut Vec<u32>| {
            values.sort_unstable();
            Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
        };
        let mut by_kind = vec![Vec::new(); self.kinds.len()];
        self.entries.iter().for_each(|facts| by_kind[usize::from(facts.kind)].extend(fact(facts)));
        let overall = median(&mut by_kind.concat()).unwrap_or(0);
        by_kind.iter_mut().map(|values| median(values).unwrap_or(overall)).collect()
    }

    fn finish(self, ops: Spool) -> Trace {
        let (sizes, costs) = (self.medians(|facts| facts.bytes), self.medians(|facts| facts.build_us));
        let row = |facts: &Facts| {
            let (id, kind) = (facts.id, facts.kind);
            let bytes = facts.bytes.unwrap_or(sizes[usize::from(kind)]);
            let build_us = facts.build_us.unwrap_or(costs[usize::from(kind)]);
            let (group, stored_bytes) = (facts.group.unwrap_or(id), facts.disk_bytes.unwrap_or(bytes));
            let flags = if facts.transient { flag::TRANSIENT } else { 0 };
            Row { id, group, bytes, stored_bytes, build_us, flags, kind, lost: None }
        };
        let rows: Vec<Row> = self.entries.iter().map(row).collect();
        let known = |ids: &[u64]| ids.iter().filter_map(|id| self.by_id.get(id).copied()).collect();
        Trace {
            summary: Summary {
                entries: rows.len() as u64,
                total_bytes: rows.iter().map(|row| u64::from(row.bytes)).sum(),
                sizes_guessed: self.entries.iter().filter(|facts| facts.bytes.is_none()).count() as u64,
                costs_guessed: self.entries.iter().filter(|facts| facts.build_us.is_none()).count() as u64,
                ..self.summary
            },
            // A policy is given the names with spaces between them.
            kinds: self.kinds.iter().map(|name| name.replace(char::is_whitespace, "_")).collect(),
            needs: self.needs.iter().map(|(&index, ids)| (index, known(ids))).collect(),
            load_us: (0..).zip(&self.entries).filter_map(|(index, facts)| Some((index, facts.load_us?))).collect(),
            rows,
            ops,
            future: OnceLock::new(),
        }
    }
}
