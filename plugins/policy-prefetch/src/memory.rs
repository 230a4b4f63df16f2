//! What outlasts a session: the entries on the trail, the trail itself, and the forecast's weights.

use serde::{Deserialize, Serialize};

use crate::Prefetch;
use crate::forecast::Forecast;
use crate::node::Node;
use crate::trail::START;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    /// Each entry's id, its two sizes, and the steps that used it.
    nodes: Vec<(u64, u32, u32, f32)>,
    /// Each arrival's place in `nodes`, and its tick.
    arrivals: Vec<(u32, u32)>,
    forecast: Forecast,
}

impl Prefetch {
    /// Entries that have dropped off the trail are left out, which bounds the size.
    pub(crate) fn remember(&self) -> Vec<u8> {
        let (mut nodes, mut places) = (Vec::new(), vec![None; self.nodes.len()]);
        let mut place_of = |number: u32| {
            let Some(node) = self.nodes.get(number as usize) else { return START };
            *places[number as usize].get_or_insert_with(|| {
                nodes.push((node.id, node.bytes, node.stored_bytes, node.steps_used + f32::from(node.is_used_in_step)));
                nodes.len() as u32 - 1
            })
        };
        let arrivals = self.trail.arrivals.iter().map(|arrival| (place_of(arrival.node), arrival.tick)).collect();
        postcard::to_allocvec(&Saved { version: VERSION, nodes, arrivals, forecast: self.forecast.clone() })
            .unwrap_or_default()
    }

    /// Starts afresh from anything but a sound state of this version.
    pub(crate) fn restore(&mut self, state: &[u8]) {
        let is_sound = |saved: &Saved| {
            saved.version == VERSION
                && saved.forecast.is_sound()
                && saved.nodes.iter().all(|node| (0.0..1e6).contains(&node.3))
                && saved.arrivals.iter().all(|&(node, _)| node == START || (node as usize) < saved.nodes.len())
        };
        let Some(saved) = postcard::from_bytes(state).ok().filter(is_sound) else { return };
        for (number, (id, bytes, stored_bytes, steps_used)) in (0..).zip(saved.nodes) {
            // It is taken to be on disk until the cache refuses to fetch it.
            self.nodes.push(Node { bytes, stored_bytes, steps_used, is_stored: true, ..Node::new(id) });
            self.by_id.insert(id, number);
        }
        for (number, tick) in saved.arrivals {
            match self.nodes.get_mut(number as usize) {
                Some(node) => self.trail.arrive(number, tick, &mut node.last_arrival),
                None => self.trail.start_session(true),
            }
        }
        self.forecast = saved.forecast;
    }
}
