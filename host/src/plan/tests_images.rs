//! Images and samplers. The interpreter runs each function before and after slicing, and both must write the same.

use hotshade_plugin_api::compile::{BufferShape, Feature, ImageShape, Target};
use hotshade_plugin_api::ir::interpreter::{Dispatch, Interpreter, Memory, Region};
use hotshade_plugin_api::ir::{Function, Op};

use super::tests::run_sliced;
use super::{Inputs, Plan, Resources};

const RAW: u32 = BufferShape::RAW.word3;
const START: u32 = 0x1_0000;
/// The user data: the two halves of a pointer to the table.
const TABLE: [u32; 2] = [START, 0];
const RESULTS: u32 = START + 0x800;
/// An image, and then a sampler.
const STRIDE: u32 = 48;
/// The texture that each entry names. The last entry is followed by zeros.
const ENTRIES: [Option<u32>; 6] = [Some(0), Some(1), None, Some(2), Some(1), Some(3)];

/// One texel, which holds 100 more than its number. The second holds integers.
fn texture(number: u32) -> [u32; 8] {
    let format = if number == 1 { 20 } else { 22 };
    [(START + 0x1000 + 0x100 * number) >> 8, format << 20, 0, 9 << 28 | 0x204, 0, 0, 0, 0]
}

fn memory() -> Region {
    let mut memory = Region { address: START.into(), bytes: vec![0; 0x1400] };
    let mut put = |address: u32, words: &[u32]| assert!(memory.write(address.into(), bytemuck::cast_slice(words)));
    for (index, entry) in (0..).zip(ENTRIES) {
        put(START + STRIDE * index, &entry.map_or([0; 8], texture));
        // The odd ones give the border, which is white.
        put(START + STRIDE * index + 32, &[0o666 * (index % 2), 0, 0, 2 << 30]);
    }
    (0..4).for_each(|number| put(START + 0x1000 + 0x100 * number, &[(100.0 + number as f32).to_bits()]));
    memory
}

/// Defines `%NAME.0` to `%NAME.11` as the words of the entry at a place.
fn entry(name: &str, place: &str, mask: &str) -> String {
    let piece = |piece: u32| {
        let words = (0..4).map(|word| format!("%{name}.{} = extract %{name}.p{piece} [{word}]\n", 4 * piece + word));
        let load = format!("%{name}.p{piece} = load %{name}.at{piece}, {mask} [bytes=16]\n");
        format!("%{name}.at{piece} = {place} [+{}]\n{load}{}", 16 * piece, words.collect::<String>())
    };
    (0..3).map(piece).collect()
}

/// A line for each word of an entry, with its number in place of `#`.
fn each_word(line: &str) -> String {
    (0..12).map(|word| line.replace('#', &word.to_string()) + "\n").collect()
}

/// Defines `%image` and `%sampler` from `%e.0` to `%e.11`.
const DESCRIPTORS: &str = "%image = image %e.0, %e.1, %e.2, %e.3, %e.4, %e.5, %e.6, %e.7
    %sampler = sampler %e.8, %e.9, %e.10, %e.11\n";

/// Samples an entry beside the texture's edge, and fetches its texel. Each workgroup has its own results.
fn uses() -> String {
    format!(
        "{DESCRIPTORS}%texel = texel %image, 0, 0, 0, 0 [2d]\n%fetched = load_formatted %texel, true
        %color = sample_at %image, %sampler, 1.5, 0.5, 0.0 [2d]\n%red = extract %color [0]
        %both = words %fetched, %red\nstore %out, %both, true [bytes=8]\n"
    )
}

fn parse(body: &str) -> Function {
    let start = format!(
        "function compute group-size-x=1\nstart:\n%low = user_data [0]\n%high = user_data [1]\n%table = pack %low, %high
        %group = group_id [0]\n%offset = imul %group, {STRIDE}\n%wide = pack %offset, 0\n%address = iadd %table, %wide
        %results = descriptor {RESULTS}, 0, 256, {RAW}\n%mine = shl %group, 3\n%out = flat_element %results, %mine"
    );
    format!("{start}\n{body}\nend").parse().unwrap_or_else(|error| panic!("{error}\n{body}"))
}

fn resolve(plan: &Plan, memory: &Region, assumes: bool) -> Resources {
    let (mut found, inputs) = (Resources::default(), Inputs { user_data: &TABLE, assumes, ..Inputs::default() });
    plan.resolve(&inputs, |address, bytes| memory.read(address, bytes), &mut found);
    found
}

fn sliced(body: &str, target: &Target) -> (Function, Plan) {
    let mut functions = [parse(body)];
    let plan = Plan::slice(&mut functions, target).unwrap_or_else(|error| panic!("{error}\n{body}"));
    let [function] = functions;
    (function, Plan::from_bytes(&plan.to_bytes()).unwrap())
}

/// Runs eight workgroups, so two pick past the last entry.
fn check(body: &str) -> (Plan, Resources) {
    let (function, plan) = sliced(body, &Target::desktop());
    assert!(function.placed().all(|(_, inst)| !matches!(inst.op, Op::IMAGE | Op::SAMPLER)));
    let found = resolve(&plan, &memory(), false);
    let (mut before, groups) = (memory(), [8, 1, 1]);
    let dispatch = Dispatch { groups, user_data: &TABLE, ..Dispatch::default() };
    Interpreter::new(parse(body)).unwrap().run(&dispatch, &mut before).unwrap();
    assert!(before == run_sliced(function, &found, groups, memory()) && before != memory(), "{body}");
    (plan, found)
}

/// The group, the binding, the element and the texture of each image.
fn bound(found: &Resources) -> Vec<[u32; 4]> {
    let number = |image: &super::Image| (0..4).find(|number| texture(*number)[0] == image.descriptor.0[0]).unwrap();
    found.images().iter().map(|it| [it.shape.group, it.binding, it.element, number(it)]).collect()
}

#[test]
fn a_descriptor_is_one_image_for_each_way_that_it_is_used_and_its_words_need_no_pointer() {
    let (plan, found) = check(&(entry("e", "global %table", "true") + &uses() + "store %out, %e.3, true"));
    assert_eq!(bound(&found), [[0, 0, 0, 0], [1, 1, 0, 0]]);
    assert_eq!((found.samplers().len(), found.reads().len(), plan.follows_pointers()), (1, 1, false));
    assert_eq!(found.draw_words().last(), Some(&texture(0)[3]));
}

#[test]
fn an_image_that_is_written_is_read_as_a_storage_image_too() {
    for (level, levels) in [("0", 1), ("%group", 3)] {
        let body = entry("e", "global %table", "true")
            + DESCRIPTORS
            + "%levels = or %e.3, 0x20000\n%deep = image %e.0, %e.1, %e.2, %levels, %e.4, %e.5, %e.6, %e.7
            %from = texel %image, 0, 0, 0, 0 [2d]\n%old = load_formatted %from, true\nstore %out, %old, true\n"
            + &format!("%to = texel %deep, 0, 0, 0, {level} [2d]\nstore_formatted %to, 7, true");
        let (_, found) = check(&body);
        let forms =
            found.images().iter().map(|it| (it.shape.has(ImageShape::STORAGE), it.shape.levels, it.usage.written));
        assert_eq!(forms.collect::<Vec<_>>(), [(true, 1, false), (true, levels, true)]);
    }
}

#[test]
fn a_table_binds_its_distinct_entries_by_shape_however_the_address_is_spelt() {
    let by_halves = "%sum = iadd %low, %offset\n%wraps = ult %sum, %low\n%carry = select %wraps, 1, 0
        %sign = ashr %offset, 31\n%upper = iadd %high, %sign\n%top = iadd %upper, %carry\n%halves = pack %sum, %top\n";
    let by_shifts =
        "%a = shl %group, 5\n%b = shl %group, 4\n%ab = iadd %a, %b\n%sum = iadd %ab, %low\n%p = pack %sum, 0\n";
    let buffer = format!("%list = descriptor %low, %high, {}, {RAW}\n", 6 * STRIDE);
    let by_lane = entry("v", "global %address", "%all") + &each_word("%e.# = read_first %v.#, %all");
    for words in [
        entry("e", "global %address", "true"),
        by_halves.to_owned() + &entry("e", "global %halves", "true"),
        by_shifts.to_owned() + &entry("e", "global %p", "true"),
        buffer + &entry("e", "flat_element %list, %offset", "true"),
        "%all = launched\n".to_owned() + &by_lane,
        entry("v", "global %address", "true") + &each_word("%e.# = and %v.#, 0xfffffdff"),
    ] {
        let (plan, found) = check(&(words + &uses()));
        let sampled = [[0, 0, 0, 1], [0, 1, 0, 0], [0, 1, 1, 2], [0, 1, 2, 3]];
        assert_eq!(bound(&found)[..4], sampled);
        assert_eq!((found.images().len(), found.samplers().len(), found.unbound()), (8, 2, 0));
        assert!(!plan.follows_pointers() && found.buffers().len() == 1);
    }
}

#[test]
fn an_index_with_a_bound_limits_what_is_read() {
    let body = format!("%index = and %group, 1\n%o = imul %index, {STRIDE}\n%w = pack %o, 0\n%p = iadd %table, %w\n");
    let (_, found) = check(&(body + &entry("e", "global %p", "true") + &uses()));
    assert_eq!(found.images().len(), 4);
    assert_eq!(found.reads().iter().map(|range| range.end).max(), Some((START + 2 * STRIDE).into()));
}

#[test]
fn selects_phis_and_a_pointer_that_a_loop_advances_pick_among_descriptors() {
    let two = entry("a", "global %table", "true")
        + "%odd = and %group, 1\n%takes_a = ieq %odd, 0\n%third = iadd %table, 144L\n"
        + &entry("b", "global %third", "true");
    let select = each_word("%e.# = select %takes_a, %a.#, %b.#");
    let join = "branch %takes_a, join, other\nother:\n";
    let phi = |other: &str| {
        "jump join\njoin:\n".to_owned() + &each_word(&format!("%e.# = phi b32 start: %a.#, other: %{other}.#"))
    };
    assert_eq!(bound(&check(&(two.clone() + &select + &uses())).1)[..2], [[0, 0, 0, 0], [0, 0, 1, 2]]);
    assert_eq!(check(&(two.clone() + join + &phi("b") + &uses())).1.images().len(), 4);
    assert_eq!(check(&(two + join + &entry("t", "global %address", "true") + &phi("t") + &uses())).1.images().len(), 8);

    let advancing = format!(
        "jump loop\nloop:\n%p = phi b64 start: %table, loop: %next\n{}{}%next = iadd %p, {STRIDE}L
        %again = ult %p, %address\nbranch %again, loop, done\ndone:",
        entry("e", "global %p", "true"),
        uses()
    );
    assert_eq!(check(&advancing).1.images().len(), 8);
}

#[test]
fn what_does_not_fit_is_counted_and_what_cannot_be_found_is_refused() {
    let table = entry("e", "global %address", "true") + &uses();
    let (_, plan) = sliced(&table, &Target::desktop().with(Feature::BOUND_IMAGES, 6));
    let found = resolve(&plan, &memory(), false);
    assert_eq!((found.images().len(), found.unbound()), (6, 2));

    let refusal = |body: &str, target: Target| Plan::slice(&mut [parse(body)], &target).unwrap_err().to_string();
    let too_many = refusal(&table, Target::desktop().with(Feature::BOUND_IMAGES, 1));
    assert_eq!(too_many, "it binds 2 images, and the target's bound-images is 1");
    let chased = "%at = global %address\n%words = load %at, true [bytes=8]\n%l = extract %words [0]\n%p = pack %l, 2\n";
    assert_eq!(
        refusal(&(chased.to_owned() + &entry("e", "global %p", "true") + &uses()), Target::desktop()),
        "at +0x0: the descriptor of this image is neither known before the draw nor in a table that is"
    );
}

#[test]
fn missing_descriptors_bind_nothing_unless_they_are_assumed() {
    let nothing = Region { address: 0, bytes: Vec::new() };
    for place in ["global %table", "global %address"] {
        let (_, plan) = sliced(&(entry("e", place, "true") + &uses()), &Target::desktop());
        let [found, assumed] = [false, true].map(|assumes| resolve(&plan, &nothing, assumes));
        assert!(found.shapes().images.is_empty() && !found.failed_reads().is_empty());
        assert_eq!((assumed.shapes().images.len(), assumed.shapes().samplers.len()), (2, 1));
    }
}

#[test]
fn damaged_bytes_of_a_plan_with_tables_are_refused_or_safe_to_run() {
    let bytes = sliced(&(entry("e", "global %address", "true") + &uses()), &Target::desktop()).1.to_bytes();
    let (memory, mut accepted) = (memory(), 0);
    for (position, byte) in (0..bytes.len()).flat_map(|position| [0, 1, 7, 64, 127, 255].map(|byte| (position, byte))) {
        let mut damaged = bytes.clone();
        damaged[position] = byte;
        accepted += Plan::from_bytes(&damaged).map_or(0, |plan| resolve(&plan, &memory, true).images().len());
    }
    assert!(accepted > bytes.len(), "{accepted}");
}
