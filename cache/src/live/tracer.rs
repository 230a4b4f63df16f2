//! The thread that follows the session's history, and hands it to a trace's recorder.

use std::io;
use std::time::Duration;

use super::{Shared, deadline};
use crate::model::{Cursor, date_by_start};
use crate::trace::record::Recorder;

/// A crash loses at most this much play. Waking more often costs more than the writing does.
const WRITE_EVERY: Duration = Duration::from_secs(1);

/// The least history that a session with a trace keeps. It holds some minutes of the busiest title.
pub(super) const HISTORY_BYTES: u64 = 8 << 20;

pub(super) fn run(shared: &Shared, mut recorder: Recorder) {
    recorder.take_salt(&shared.store);
    if let Err(error) = follow(shared, &mut recorder) {
        log::warn!("the trace ends here, because it cannot be written: {error}");
    }
}

fn follow(shared: &Shared, recorder: &mut Recorder) -> io::Result<()> {
    let mut cursor = Cursor::START;
    loop {
        let mut locked = shared.lock();
        let is_last = locked.wait_until(&shared.signals.tracer, deadline(WRITE_EVERY), |state| state.closing);
        drop(locked);
        while copy(shared, &mut cursor, recorder)? {
            recorder.write()?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Formats the next steps, with the lock let go. False once it has caught up with the title.
fn copy(shared: &Shared, cursor: &mut Cursor, recorder: &mut Recorder) -> io::Result<bool> {
    let locked = shared.lock();
    let steps = locked.history.as_ref().and_then(|history| history.read(cursor));
    let mut steps = steps.ok_or_else(|| io::Error::other("the title has run a whole history ahead of the disk"))?;
    let rows: Vec<_> = steps.iter().map(|step| step.index().map(|at| (at, locked.ledger.rows[at as usize]))).collect();
    drop(locked);
    date_by_start(&mut steps, recorder.time_us());
    let kinds: Vec<&str> = shared.kinds().map(|kind| &*kind.tag.name).collect();
    for (&step, row) in steps.iter().zip(rows) {
        match row {
            Some((index, row)) => recorder.entry(step, index, &row, kinds[usize::from(row.kind)]),
            None => recorder.point(step, |number| {
                shared.lock().history.as_ref().map(|history| history.mark_name(number).to_owned()).unwrap_or_default()
            }),
        }
    }
    Ok(!steps.is_empty())
}
