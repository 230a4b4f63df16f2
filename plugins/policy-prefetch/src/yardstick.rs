//! What plain LRU would hold and read, with the same uses and the same budget.

use hotshade_plugin_api::policy::Recency;

#[derive(Default)]
pub struct Yardstick {
    pub bytes_read: u64,
    /// Of entries that the session had used before, and that it had let go.
    pub bytes_missed: u64,
    order: Recency,
    /// By node, what it is charged.
    sizes: Vec<u32>,
    held: u64,
}

impl Yardstick {
    /// Says whether LRU held the node.
    pub fn touch(&mut self, number: u32, bytes: u32, budget: u64) -> bool {
        let was_held = self.order.contains(number);
        if u64::from(bytes) > budget {
            return false;
        }
        self.sizes.resize(self.sizes.len().max(number as usize + 1), 0);
        self.held =
            self.held + u64::from(bytes) - u64::from(std::mem::replace(&mut self.sizes[number as usize], bytes));
        self.order.touch(number);
        while self.held > budget {
            let Some(coldest) = self.order.coldest_first().next() else { break };
            self.order.remove(coldest);
            self.held -= u64::from(std::mem::take(&mut self.sizes[coldest as usize]));
        }
        was_held
    }
}
