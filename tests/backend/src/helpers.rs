//! A pixel sees what its helpers have loaded, as a derivative along a triangle's edge does.

use hotshade_plugin_api::ir::Stage;
use random_ir::{Case, Options};

use crate::device::{GENERAL, USUAL, check};

/// Each gives `%word`, from the case's input at +256.
const LOADS: [&str; 5] = [
    "%place = flat_element %buffer, 8\n%word = load %place, true [bytes=4]",
    "%place = element %buffer, 0, %offset, 0\n%words = load %place, true [bytes=8]\n%word = extract %words [1]",
    "%address = pack %offset, %high\n%place = global %address [+256]\n%word = load %place, true [bytes=4]",
    // Only the branch depends on the load.
    "%place = flat_element %buffer, 8\n%flag = load %place, true [bytes=4]\n%is_set = ine %flag, 0
     branch %is_set, set, join\nset:\n%sum = iadd %offset, 5\njump join\njoin:\n%word = phi b32 start: 1, set: %sum",
    // A helper takes a branch that no pixel of its quad does.
    "%is_far = ult 15, %offset\n%any = any %is_far\nbranch %any, far, join
     far:\n%place = flat_element %buffer, 8\n%read = load %place, true [bytes=4]\n%some = select %is_far, %read, 3
     jump join\njoin:\n%word = phi b32 start: 3, far: %some",
];

/// Whoever loads zero never leaves the first loop, and so spends the rounds that the second needs.
const LOOPS: &str = "%place = flat_element %buffer, 8\njump wait
    wait:\n%flag = load %place, true [bytes=4]\n%is_set = ine %flag, 0\nbranch %is_set, count, wait
    count:\n%round = phi b32 wait: 0, count: %word\n%word = iadd %round, 1
    %limit = and %flag, 7\n%more = ult %round, %limit\nbranch %more, count, done\ndone:";

const SHUFFLES: &str = "%beside = quad_shuffle %word [177]\n%below = quad_shuffle %word [78]
    %across = quad_shuffle %word [27]\n%colour = words %word, %beside, %below, %across";

#[test]
fn helpers_load_what_pixels_would() {
    LOADS.into_iter().for_each(|load| check_pixels(load, SHUFFLES));
}

#[test]
fn helpers_do_not_spin_in_loops() {
    check_pixels(LOOPS, SHUFFLES);
    check_pixels(LOOPS, "%colour = words %word, %word, %word, %word");
}

fn check_pixels(word: &str, colour: &str) {
    let text = format!(
        "function pixel wave-size=32
        start:
        %high = user_data [1]
        %buffer = descriptor 256, %high, 256, 0x30016fac
        %covered = launched
        %x = input [x]
        %y = input [y]
        %centre = fadd %x, %y
        %number = float_to_u32 %centre
        %twice = shl %number, 1
        %offset = and %twice, -4
        {word}
        {colour}
        export %colour, %covered [color]
        finish %covered"
    );
    let mut case = Case::new(0, Options { stage: Stage::PIXEL, statements: 0, ..Options::default() });
    case.function = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    fastrand::Rng::with_seed(1).fill(&mut case.memory.bytes[256..512]);
    case.memory.bytes[264] |= 4;
    for setup in [USUAL, GENERAL] {
        check(word, &case, setup);
    }
}
