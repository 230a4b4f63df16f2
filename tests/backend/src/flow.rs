//! Random control flow graphs, with any edge allowed, so that most are irreducible and need guards.

use std::fmt::Write;

use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::ir::analysis::{Dominators, Flow};

use crate::device::{USUAL, check};
use crate::{case_of, seeds};

/// Each block folds its number, and a value from a block that dominates it, into a hash that also steers the branches.
/// A block may go anywhere while the fuel lasts, and after that only forwards.
fn graph(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let count = random.usize(3..24);
    let edges: Vec<Vec<usize>> = (0..count)
        .map(|block| {
            let reach = if random.bool() { block + 3 } else { count };
            let forward = random.usize(block + 1..=reach.min(count));
            match random.usize(1..=count) {
                _ if block > 0 && random.u32(..16) == 0 => Vec::new(),
                other if other != forward && random.u32(..4) != 0 => vec![other, forward],
                _ => vec![forward],
            }
        })
        .chain([Vec::new()])
        .collect();

    let head = "function compute wave-size=32 group-size-x=1 group-size-y=1 group-size-z=1\n";
    let exit = |block: usize| match edges[block][..] {
        [first, second] => format!("branch %go{block}, b{first}, b{second}\n"),
        [only] => format!("jump b{only}\n"),
        _ => "end\n".to_owned(),
    };
    let mut reached = vec![0];
    for next in 0..=count {
        let Some(targets) = reached.get(next).map(|block: &usize| &edges[*block]) else { break };
        let fresh: Vec<_> = targets.iter().filter(|target| !reached.contains(*target)).collect();
        reached.extend(fresh);
    }
    let skeleton: String =
        reached.into_iter().map(|block| format!("b{block}:\n%go{block} = ieq 0, 0\n{}", exit(block))).collect();
    let skeleton: Function = format!("{head}{skeleton}").parse().unwrap();
    let flow = Flow::new(&skeleton);
    let dominators = Dominators::new(&skeleton, &flow);

    let mut text = head.to_owned();
    for block in flow.order() {
        let (n, above) = (block.0, dominators.parent(*block).map_or(0, |parent| parent.0));
        let phi =
            |name| flow.predecessors(*block).iter().map(|from| format!("b{0}: %{name}{0}", from.0)).collect::<Vec<_>>();
        writeln!(text, "b{n}:").unwrap();
        if n == 0 {
            text += "%high = user_data [1]\n%seed = user_data [2]\n%group = group_id [0]\n%low = shl %group, 2\n";
            text +=
                "%address = pack %low, %high\n%out = global %address\n%mixed0 = iadd %seed, %group\n%had0 = copy 60\n";
        } else {
            writeln!(
                text,
                "%old{n} = phi b32 {}\n%had{n} = phi b32 {}",
                phi("hash").join(", "),
                phi("fuel").join(", ")
            )
            .unwrap();
            writeln!(text, "%mixed{n} = iadd %old{n}, %hash{above}").unwrap();
        }
        writeln!(text, "%salted{n} = iadd %mixed{n}, {n}\n%hash{n} = imul %salted{n}, 0x9e3779b1").unwrap();
        writeln!(text, "%fuel{n} = isub %had{n}, 1\n%fuelled{n} = slt 0, %fuel{n}\n%coin{n} = slt %hash{n}, 0")
            .unwrap();
        writeln!(text, "%go{n} = and %fuelled{n}, %coin{n}\nstore %out, %hash{n}, true").unwrap();
        text += &exit(block.index());
    }
    text
}

#[test]
fn any_graph_becomes_structured() {
    for seed in seeds(30) {
        let mut case = case_of(&graph(seed), seed);
        case.groups = [64, 1, 1];
        check(&format!("seed {seed}"), &case, USUAL);
    }
}
