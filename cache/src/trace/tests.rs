use std::collections::VecDeque;
use std::convert::Infallible;
use std::fs;
use std::time::Duration;

use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View};
use hotshade_policy_lru::Lru;

use super::*;
use crate::{Cache, Config, KindSpec};

const HEADER: &str = "{\"format\": \"hotshade-trace/1\"}\n";

/// Each line is `T EVENT`, then an id or `-`, then any other fields.
fn text(lines: &[&str]) -> String {
    let line = |line: &&str| {
        let words: Vec<_> = line.splitn(4, ' ').collect();
        let id = words.get(2).filter(|id| **id != "-").map(|id| format!(r#","id":"{id}","kind":"spirv""#));
        let rest = words.get(3).map(|rest| format!(",{}", rest.replace('\'', "\"")));
        format!(
            "{{\"t\":{},\"event\":\"{}\"{}{}}}\n",
            words[0],
            words[1],
            id.unwrap_or_default(),
            rest.unwrap_or_default()
        )
    };
    HEADER.to_owned() + &lines.iter().map(line).collect::<String>()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Trace, String> {
    Trace::read("t", bytes.as_ref()).map_err(|error| error.to_string())
}

fn lru(budget: Option<u64>) -> Arm {
    Arm::new(budget).policy(Slot::RESIDENCY, "lru", || Ok(Box::new(Lru::default())))
}

fn play(lines: &[&str], arm: Arm) -> Totals {
    read(text(lines)).unwrap().replay(arm).unwrap().finish().unwrap()
}

fn ends(totals: Totals) -> [u64; 3] {
    [totals.hits, totals.reloads, totals.builds]
}

#[test]
fn lru_and_foresight_agree_with_the_textbook() {
    let mut random = fastrand::Rng::with_seed(1);
    for is_uniform in [false, true] {
        let sizes: Vec<u64> = (0..40).map(|_| if is_uniform { 100 } else { random.u64(1..34).pow(2) }).collect();
        let uses: Vec<usize> = (0..6000).map(|_| random.usize(..40).min(random.usize(..40))).collect();
        let lines: Vec<_> =
            uses.iter().enumerate().map(|(t, &id)| format!("{t} use {id} 'bytes':{}", sizes[id])).collect();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        let textbook = |victim: &dyn Fn(&VecDeque<usize>, usize) -> usize| {
            let (mut held, mut hits) = (VecDeque::new(), 0);
            for (now, &id) in uses.iter().enumerate().filter(|(_, id)| sizes[**id] <= 1000) {
                hits += u64::from(held.contains(&id));
                held.retain(|&other| other != id);
                while held.iter().map(|&other| sizes[other]).sum::<u64>() + sizes[id] > 1000 {
                    held.remove(victim(&held, now));
                }
                held.push_back(id);
            }
            hits
        };
        let totals = play(&lines, lru(Some(1000)));
        assert_eq!((totals.uses, totals.hits, totals.builds), (6000, textbook(&|_, _| 0), 40));
        assert_eq!(play(&lines, Arm::new(Some(1000))), totals);
        if is_uniform {
            let next = |id, now: usize| uses[now..].iter().position(|&other| other == id).unwrap_or(usize::MAX);
            let belady = textbook(&|held, now| (0..held.len()).max_by_key(|&at| next(held[at], now)).unwrap());
            assert_eq!(play(&lines, Arm::foresight(Some(1000))).hits, belady);
        }
    }
}

#[test]
fn the_disk_outlasts_a_session_unless_an_update_spoils_it() {
    let second = |start: &str| ends(play(&["0 use a 'bytes':10,'count':3", start, "1 use a", "2 use b"], lru(None)));
    assert_eq!(second("0 session"), [2, 1, 2]);
    assert_eq!(second("0 session - 'warm':true"), [2, 2, 1]);
    assert_eq!(second("0 session - 'invalidated':['spirv']"), [2, 0, 3]);
    assert_eq!(second("0 session - 'invalidated':['plan']"), [2, 1, 2]);
    assert_eq!(ends(play(&["0 register a", "1 use a", "2 unregister a", "3 use a"], lru(None))), [1, 1, 0]);
}

#[test]
fn sizes_and_costs_come_from_any_event_or_the_median() {
    let lines =
        ["0 use a", "1 built a 'bytes':10,'build_us':7", "2 failed b 'bytes':90", "3 built c 'bytes':20", "4 use d"];
    let summary = read(text(&lines)).unwrap().summary;
    assert_eq!((summary.sizes_guessed, summary.costs_guessed), (1, 3));
    let totals = play(&lines, lru(None));
    assert_eq!((totals.uses, totals.peak_bytes, totals.stall_us), (2, 30, 14));
    let needy = play(&["0 built a 'build_us':5", "1 use b 'build_us':2,'needs':['a','unknown']"], lru(None));
    assert_eq!((needy.uses, needy.stall_us), (1, 7));
}

/// Prefetches `a` and then `b` at the first frame.
struct Fetcher;

impl Policy for Fetcher {
    fn serves(&self, _: Slot) -> bool {
        true
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE.at_once(&[EventKind::FRAME])
    }

    fn advise(&mut self, _: &[Event], _: &View<'_>, advice: &mut Advice) {
        [b"a", b"b"].iter().for_each(|id| advice.prefetch(twox_hash::XxHash3_64::oneshot(*id)));
    }
}

#[test]
fn a_prefetch_takes_its_time_on_one_disk() {
    let then = |last: &[&str]| {
        let start = ["0 use a 'bytes':50000", "0 use b", "0 use c", "0 session", "0 frame"];
        let totals =
            play(&[&start, last].concat(), Arm::new(None).policy(Slot::RESIDENCY, "f", || Ok(Box::new(Fetcher))));
        [totals.hits, totals.reloads, totals.bytes_read]
    };
    // Each read takes 100 + 50000 / 500 = 200 µs.
    assert_eq!(then(&["199 use a"]), [0, 1, 50_000]);
    assert_eq!(then(&["200 use a"]), [1, 0, 50_000]);
    assert_eq!(then(&["400 use b"]), [1, 0, 100_000]);
    assert_eq!(then(&["100 use c", "599 use b"]), [0, 2, 150_000]);
    assert_eq!(then(&["100 use c", "600 use b"]), [1, 1, 150_000]);
    assert_eq!(then(&["0 use c 'stall_us':500", "699 use a"]), [0, 2, 100_000]);
}

#[test]
fn a_trace_cut_anywhere_is_a_warning() {
    let whole = text(&["0 use é 'bytes':1.5e3,'needs':['b']", "5 mark - 'name':'x'"]);
    for end in HEADER.len()..whole.len() {
        let cut = &whole.as_bytes()[..end];
        let is_whole = cut.ends_with(b"}") || cut.ends_with(b"\n");
        assert_eq!(read(cut).unwrap().summary.warnings.len(), usize::from(!is_whole), "{end}");
    }
    let packed = zstd::encode_all(whole.as_bytes(), 1).unwrap();
    assert_eq!(read(&packed).unwrap().summary.events, 2);
    let summary = read([&packed, &packed[..packed.len() - 9]].concat()).unwrap().summary;
    assert_eq!((summary.events, summary.warnings.len()), (2, 1));
    let resumed = format!("{HEADER}{{\"t\": 1, \"ev\n{{\"t\":0,\"event\":\"session\"}}\n");
    assert_eq!(read(resumed).unwrap().summary.warnings, ["trace t, line 2: it is cut short, and left out"]);
}

#[test]
fn the_next_process_may_write_straight_on_from_a_cut() {
    let line = r#"{"t":1,"event":"use","id":"{é","kind":"plan","bytes":-0.0,"x":{"y":[1]}}"#.as_bytes();
    let next = "{\"t\":0,\"event\":\"session\"}\n{\"t\":0,\"event\":\"frame\"}\n";
    for end in 0..=line.len() {
        for between in ["", "\0\0\0", HEADER] {
            let summary = read([HEADER.as_bytes(), &line[..end], between.as_bytes(), next.as_bytes()].concat());
            let Summary { entries, frames, warnings, .. } = summary.unwrap().summary;
            let (is_whole, is_cut) = (end == line.len(), (1..line.len()).contains(&end));
            assert_eq!((entries, frames, warnings.len()), (is_whole.into(), 1, is_cut.into()), "{end} {between:?}");
        }
    }
    let other = format!("{HEADER}{{\"t\":1,\"ev{{\"t\":2,\"event\":\"frame\"}}\n");
    assert!(read(other).err().unwrap().contains("line 2: "));
}

#[test]
fn a_session_is_added_after_a_cut_wherever_it_falls() {
    let first = text(&["0 use a"]);
    let last = "{\"t\":1,\"event\":\"frame\"}\n".repeat(20);
    let pack = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (first, last) in [(pack(&first), pack(&last)), (first.into(), last[..30].into())] {
        for end in 0..=last.len() {
            fs::write(&file, [&first, &last[..end]].concat()).unwrap();
            let frames = read(fs::read(&file).unwrap()).unwrap().summary.frames;
            record::Recorder::open(file.path(), u64::MAX).unwrap();
            let summary = read(fs::read(&file).unwrap()).unwrap().summary;
            assert_eq!((summary.sessions, summary.entries, summary.frames), (2, 1, frames), "{end}");
        }
    }
    let damaged = [pack(HEADER), b"not a frame".into(), pack("\n")].concat();
    fs::write(&file, &damaged).unwrap();
    assert!(record::Recorder::open(file.path(), u64::MAX).err().unwrap().to_string().contains("damaged at byte"));
    assert_eq!(fs::read(&file).unwrap(), damaged);
}

#[test]
fn a_stall_comes_off_the_time_that_follows_its_use() {
    let time_us = |lines: &[&str]| play(lines, lru(None)).time_us;
    assert_eq!(time_us(&["100 use a 'stall_us':500", "150 built b", "600 built a", "900 frame"]), 400);
    assert_eq!(time_us(&["100 use a 'stall_us':500", "300 use b 'stall_us':400", "900 frame"]), 300);
}

#[test]
fn a_recorded_use_has_the_time_at_which_its_wait_began() {
    const BUILD: Duration = Duration::from_millis(30);
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache::open(Config { trace: Some(file.path().into()), ..Config::default() }).unwrap();
    let key = cache.define(KindSpec::new("spirv", 1)).unwrap().key(&[]);
    let pin = cache.get_or_build(&key, |built| {
        std::thread::sleep(BUILD);
        built.put(&key, vec![0u8]);
        Ok::<_, Infallible>(())
    });
    drop(pin);
    cache.end_frame();
    cache.shutdown(Duration::from_secs(300)).unwrap();
    let trace = Trace::open(file.path()).unwrap();
    let mut replay = trace.replay(lru(None)).unwrap();
    let Some(Stop::Frame { recorded_us }) = replay.next_stop().unwrap() else { panic!("no frame") };
    assert_eq!(recorded_us - replay.totals().time_us, cache.counters().stall_us);
}

#[test]
fn names_count_in_any_letter_case() {
    let plain = text(&["0 use a 'bytes':8", "0 session - 'invalidated':['spirv']", "1 use a", "2 use a", "3 frame"]);
    let [plain, shouted] = [plain.clone(), plain.to_uppercase()].map(|text| read(text).unwrap());
    assert_eq!(shouted.kinds, ["spirv"]);
    assert_eq!(
        shouted.replay(lru(None)).unwrap().finish().unwrap(),
        plain.replay(lru(None)).unwrap().finish().unwrap()
    );
    assert_eq!(play(&["0 use a 'Bytes':'many','bytes':8"], lru(None)).peak_bytes, 8);
}

#[test]
fn any_other_bad_line_is_an_error_with_its_number() {
    for (line, cause) in [
        ("{\"t\": 9, \"event\"", "the JSON object does not end"),
        ("[9]", "expected a JSON object, in UTF-8"),
        (r#"{"t": 9}"#, r#""event" is missing"#),
        (r#"{"event": "frame"}"#, r#""t" is missing"#),
        (r#"{"t": 4, "event": "frame"}"#, r#""t" goes back from 5 to 4, with no "session" event between"#),
        (r#"{"t": 9, "event": "use", "id": 7}"#, r#""id" must be a string, not 7"#),
        (r#"{"t": 9, "event": "use", "id": "b"}"#, r#""kind" is needed the first time that the id "b" appears"#),
        (r#"{"t":9,"event":"use","id":"a","bytes":-1}"#, r#""bytes" must be a number from 0 to 4294967295, not -1"#),
    ] {
        for after in ["", "{\"t\":9,\"event\":\"frame\"}\n"] {
            let error = read(format!("{}{line}\n{after}", text(&["5 use a"]))).err();
            assert_eq!(error, Some(format!("trace t, line 3: {cause}")));
        }
    }
    assert!(read("").err().unwrap().contains("line 1: a trace begins with"));
    assert!(read(HEADER.replace('1', "2")).err().unwrap().contains("hotshade-trace/2"));
}

#[test]
fn what_is_unknown_is_ignored_and_editors_do_no_harm() {
    let plain = text(&["0 use a 'bytes':8,'colour':[1]", "0 weather - 'id':7,'bytes':'many'", "1 use a"]);
    let trace = read(format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n"))).unwrap();
    assert_eq!(ends(trace.replay(lru(None)).unwrap().finish().unwrap()), [1, 0, 1]);
    assert_eq!(trace.summary.describe_ignored().unwrap(), "Lines with unknown events were ignored: \"weather\" (1).");
}

#[test]
fn recorded_sessions_replay_to_the_live_counts() {
    const LONG: Duration = Duration::from_secs(300);
    for name in ["play.jsonl", "play.zst"] {
        let (folder, mut live) = (tempfile::tempdir().unwrap(), [0; 3]);
        let path = folder.path().join(name);
        for session in 0..2 {
            let (folder, trace) = (Some(folder.path().join("cache")), Some(path.clone()));
            let config = Config { folder, trace, memory_budget: 5000, write_wait: LONG, ..Config::default() };
            let (cache, mut random) = (Cache::open(config).unwrap(), fastrand::Rng::with_seed(session));
            let kind = cache.define(KindSpec::new("spirv", 1)).unwrap();
            cache.mark("boss \"arena\"");
            for _ in 0..100 {
                let key = kind.key(&[&[random.u8(..10 + 5 * session as u8)]]);
                cache
                    .get_or_build(&key, |built| {
                        built.put(&key, vec![0u8; 1000]);
                        Ok::<_, Infallible>(())
                    })
                    .unwrap();
                if random.u8(..4) == 0 {
                    cache.flush(LONG).unwrap();
                    cache.release(&key);
                }
                cache.end_frame();
                assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(&format!("{:x}", key.id())));
            }
            cache.shutdown(LONG).unwrap();
            let counters = cache.counters();
            live = [live[0] + counters.hits, live[1] + counters.reloads, live[2] + counters.builds];
        }
        let trace = Trace::open(&path).unwrap();
        assert_eq!((trace.summary.sessions, trace.summary.frames, trace.summary.entries), (2, 200, 15));
        let mut replay = trace.replay(lru(None)).unwrap();
        assert_eq!(replay.next_stop().unwrap(), Some(Stop::Mark("boss \"arena\"".into())));
        assert_eq!(ends(replay.finish().unwrap()), live);
    }
}

#[test]
fn a_file_that_is_no_trace_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "notes").unwrap();
    let error = Cache::open(Config { trace: Some(file.path().into()), ..Config::default() }).err().unwrap();
    assert!(error.to_string().contains("is no trace"), "{error}");
    assert_eq!(fs::read(&file).unwrap(), b"notes");
}
