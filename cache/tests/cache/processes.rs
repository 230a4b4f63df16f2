//! Real processes: killed at any moment, and sharing one folder.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use hotshade_cache::{Error, Folder};
use tempfile::tempdir;

use crate::support::*;

const FOLDER: &str = "HOTSHADE_TEST_WRITER_FOLDER";
const FIRST: &str = "HOTSHADE_TEST_WRITER_FIRST";

/// Writes, flushes, seals and compacts until it is killed or its parent is gone, and prints how far it has flushed.
fn write_for_ever(folder: &Path, mut next: u64) -> ! {
    loop {
        let title = Title::at(folder);
        for _ in 0..2 {
            title.builds(next..next + 3);
            next += 3;
            title.cache.flush(LONG).unwrap();
            println!("\nflushed {next}");
        }
        title.end();
        let compacted = Folder::open(folder).unwrap().compact(Duration::MAX, &mut |_, _| {});
        assert!(matches!(compacted, Ok(()) | Err(Error::Busy(_))), "{compacted:?}");
    }
}

struct Writer {
    child: Child,
    output: BufReader<ChildStdout>,
    flushed: std::ops::Range<u64>,
}

impl Writer {
    /// Runs this binary again, for the test that has the writer in it.
    fn start(folder: &Path, first: u64) -> Writer {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "processes::a_hundred_kills_lose_nothing_that_was_flushed", "--nocapture"]);
        let mut child =
            command.env(FOLDER, folder).env(FIRST, first.to_string()).stdout(Stdio::piped()).spawn().unwrap();
        Writer { output: BufReader::new(child.stdout.take().unwrap()), child, flushed: first..first }
    }

    /// False once the writer has ended.
    fn await_flush(&mut self) -> bool {
        let mut lines = (&mut self.output).lines().map_while(Result::ok);
        let report = lines.find_map(|line| line.strip_prefix("flushed ")?.parse().ok());
        report.map(|next| self.flushed.end = self.flushed.end.max(next)).is_some()
    }

    fn kill(mut self) -> std::ops::Range<u64> {
        assert!(self.child.try_wait().unwrap().is_none(), "the writer failed");
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        while self.await_flush() {}
        self.flushed
    }
}

/// Reads with no janitor at work, so that the next writer meets the folder as the last one left it.
fn assert_holds(folder: &Path, numbers: &[u64]) {
    let reader = Title::new(hotshade_cache::Config { layers: vec![folder.into()], ..patient(None, u64::MAX) });
    assert_eq!((reader.builds(numbers.iter().copied()), damage(folder)), (0, 0));
}

#[test]
fn a_hundred_kills_lose_nothing_that_was_flushed() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        write_for_ever(Path::new(&folder), std::env::var(FIRST).unwrap().parse().unwrap());
    }
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..5 {
        let (folder, mut flushed) = (tempdir().unwrap(), Vec::new());
        for round in 0..20 {
            let mut writer = Writer::start(folder.path(), round << 20);
            assert!((0..random.u8(1..4)).all(|_| writer.await_flush()));
            std::thread::sleep(Duration::from_micros(1 << random.u8(4..15)));
            flushed.extend(writer.kill());
            assert_holds(folder.path(), &flushed);
        }
        let title = Title::at(folder.path());
        wait_for("leftovers to go", || {
            files(folder.path(), ".open").is_empty() && files(folder.path(), ".tmp").is_empty()
        });
        assert_eq!(title.builds(flushed), 0);
    }
}

#[test]
fn processes_that_write_and_compact_lose_none_of_each_others_entries() {
    let folder = tempdir().unwrap();
    let title = Title::new(patient(Some(folder.path()), 2000));
    let mut writers = [1, 2].map(|number| Writer::start(folder.path(), number << 20));
    for round in 0..15 {
        // This process's pack stays open throughout, and the others' compactions must leave it be.
        assert_eq!(title.builds([round]), 1);
        assert!(writers.iter_mut().all(Writer::await_flush));
        title.cache.refresh();
        assert_eq!(title.builds(writers.iter().flat_map(|writer| writer.flushed.clone()).chain(0..round)), 0);
    }
    let flushed: Vec<_> = writers.into_iter().flat_map(Writer::kill).chain(0..15).collect();
    title.end();
    assert_holds(folder.path(), &flushed);
}
