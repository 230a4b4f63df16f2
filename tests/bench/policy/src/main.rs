//! The policies, replay and the methods of comparison, each beside its baseline.

mod agreement;
mod compaction;
mod prefetch;
mod prior;
mod shapes;
mod speed;
mod support;

fn main() {
    if prior::run_if_child() {
        return;
    }
    prior::run();
    compaction::run();
    prefetch::run();
    agreement::run();
    speed::run();
}
