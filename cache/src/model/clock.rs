//! Takes the waits that the live policy caused off the title's clock, so that another policy gets no time from them.

use super::Step;

#[derive(Default)]
pub(crate) struct Clock {
    /// As recorded.
    pub recorded_us: u64,
    /// The same, less the time in which some thread waited.
    pub time_us: u64,
    waiting_until_us: u64,
}

impl Clock {
    pub fn advance(&mut self, recorded_us: u64) {
        self.time_us += recorded_us.saturating_sub(self.recorded_us.max(self.waiting_until_us));
        self.recorded_us = recorded_us;
    }

    /// A wait begins now.
    pub fn stall(&mut self, stall_us: u64) {
        self.waiting_until_us = self.waiting_until_us.max(self.recorded_us.saturating_add(stall_us));
    }
}

/// The history has a use when its wait ends. This moves it back to where the wait began, with all that came meanwhile.
///
/// `steps` follow the time `start_us`. A frame keeps its time, and so cuts short a wait that began before it.
pub(crate) fn date_by_start(steps: &mut [Step], start_us: u64) {
    let (mut now_us, mut earliest_us, mut first_movable) = (start_us, start_us, 0);
    for at in 0..steps.len() {
        match steps[at] {
            Step::Time(time_us) => now_us = time_us,
            Step::Frame => (earliest_us, first_movable) = (now_us, at),
            Step::Stall(stall_us) => {
                let began_us = now_us.saturating_sub(stall_us).max(earliest_us).min(now_us);
                steps[at] = Step::Stall(now_us - began_us);
                for step in steps[first_movable..at].iter_mut().rev() {
                    match step {
                        Step::Time(time_us) if *time_us <= began_us => break,
                        Step::Time(time_us) => *time_us = began_us,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Frame, Stall, Time};
    use super::*;

    #[test]
    fn a_wait_comes_off_the_time_before_its_use_and_never_moves_a_frame() {
        let mut steps = [Time(100), Time(450), Time(500), Stall(300), Time(600), Frame, Time(700), Stall(900)];
        date_by_start(&mut steps, 0);
        assert_eq!(steps, [Time(100), Time(200), Time(200), Stall(300), Time(600), Frame, Time(600), Stall(100)]);
    }

    #[test]
    fn waits_that_overlap_count_once_however_many_events_fall_in_them() {
        let mut clock = Clock::default();
        let times = [(100, 500), (200, 0), (400, 300), (650, 0), (1000, 0)].map(|(t, stall_us)| {
            clock.advance(t);
            clock.stall(stall_us);
            clock.time_us
        });
        assert_eq!(times, [100, 100, 100, 100, 400]);
    }
}
