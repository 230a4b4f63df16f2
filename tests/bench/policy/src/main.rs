//! The policies, replay and the methods of comparison, each beside its baseline.

mod agreement;
mod compaction;
mod demo;
mod methods;
mod overhead;
mod play;
mod prefetch;
mod prior;
mod shapes;
mod speed;
mod support;
mod titles;

fn main() {
    if prior::run_if_child() {
        return;
    }
    prior::run();
    compaction::run();
    prefetch::run();
    agreement::run();
    speed::run();
    methods::run();
    overhead::run().expect("the host runs");
}
