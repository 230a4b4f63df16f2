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

#[test]
fn helpers_load_what_pixels_would() {
    for (load, setup) in LOADS.into_iter().flat_map(|load| [(load, USUAL), (load, GENERAL)]) {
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
            {load}
            %beside = quad_shuffle %word [177]
            %below = quad_shuffle %word [78]
            %across = quad_shuffle %word [27]
            %colour = words %word, %beside, %below, %across
            export %colour, %covered [color]
            finish %covered"
        );
        let mut case = Case::new(0, Options { stage: Stage::PIXEL, statements: 0, ..Options::default() });
        case.function = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
        fastrand::Rng::with_seed(1).fill(&mut case.memory.bytes[256..512]);
        check(load, &case, setup);
    }
}
