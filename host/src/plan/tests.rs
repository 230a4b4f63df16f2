use hotshade_plugin_api::compile::{Feature, Target};
use hotshade_plugin_api::ir::interpreter::{Dispatch, Interpreter, Memory, Region};
use hotshade_plugin_api::ir::{Function, Op, verify};
use random_ir::{Case, Options};

use super::{Inputs, Plan, Resources, Usage};

const RAW: u32 = 0x3001_6FAC;
const PROGRAM: u64 = 0x1_0000_1000;
/// A pointer to the table, and a number.
const USER_DATA: [u32; 3] = [0x1000, 1, 42];

/// Two buffers, a buffer of descriptors, and then the one descriptor in that.
fn memory() -> Region {
    let table = [[0x1104, 1, 126, RAW], [0x1200, 1, 128, RAW], [0x1030, 1, 16, RAW], [0x1280, 1, 128, RAW]];
    let words = table.into_iter().flatten().chain(16..256);
    Region { address: PROGRAM, bytes: words.flat_map(u32::to_le_bytes).collect() }
}

/// Defines `%NAME` as the descriptor that lies at a place, and `%NAME.at` as each lane's word in it.
fn descriptor(name: &str, place: &str) -> String {
    let words: String = (0..4).map(|word| format!("%{name}.{word} = extract %{name}.words [{word}]\n")).collect();
    format!(
        "%{name}.place = {place}\n%{name}.words = load %{name}.place, true [bytes=16]\n{words}\
         %{name} = descriptor %{name}.0, %{name}.1, %{name}.2, %{name}.3\n%{name}.at = element %{name}, 0, %bytes, 0\n"
    )
}

fn parse(body: &str) -> Function {
    let start = "function compute\nstart:\n%lane = lane_id\n%bytes = shl %lane, 2
        %low = user_data [0]\n%high = user_data [1]\n%number = user_data [2]";
    let table = if body.contains("%table") { "%table = pack %low, %high" } else { "" };
    format!("{start}\n{table}\n{body}\nend").parse().unwrap()
}

fn resolve(plan: &Plan, memory: &Region) -> Resources {
    let (mut found, inputs) =
        (Resources::default(), Inputs { user_data: &USER_DATA, program_addresses: &[PROGRAM], ..Inputs::default() });
    plan.resolve(&inputs, |address, bytes| memory.read(address, bytes), &mut found);
    found
}

/// The memory that a sliced function leaves, with what its plan found.
pub(super) fn run_sliced(function: Function, found: &Resources, groups: [u32; 3], mut memory: Region) -> Region {
    const GROUPS: usize = 64;
    let mut images = vec![Vec::new(); GROUPS];
    found.images().iter().for_each(|image| images[image.shape.group as usize].push(image.descriptor));
    let (mut samplers, mut all) = (vec![Vec::new(); GROUPS], found.samplers().iter());
    for shape in &found.shapes().samplers {
        samplers[shape.group as usize].extend(all.by_ref().take(shape.count as usize).map(|it| it.descriptor));
    }
    let dispatch = Dispatch {
        groups,
        draw_words: found.draw_words(),
        buffers: &found.buffers().iter().map(|buffer| buffer.descriptor).collect::<Vec<_>>(),
        images: &images.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        samplers: &samplers.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        ..Dispatch::default()
    };
    Interpreter::new(function).unwrap().run(&dispatch, &mut memory).unwrap();
    memory
}

/// Slices a function, and checks that with its stored plan it still does the same.
fn slice(body: &str, target: &Target) -> (Function, Plan, Resources) {
    let original = parse(body);
    let mut functions = [original.clone()];
    let plan = Plan::from_bytes(&Plan::slice(&mut functions, target).unwrap().to_bytes()).unwrap();
    let ([sliced], found) = (functions, resolve(&plan, &memory()));
    let dispatch = Dispatch { user_data: &USER_DATA, program_addresses: &[PROGRAM], ..Dispatch::default() };
    let mut before = memory();
    Interpreter::new(original).unwrap().run(&dispatch, &mut before).unwrap();
    assert_eq!(before, run_sliced(sliced.clone(), &found, [1; 3], memory()));
    assert_ne!(before, memory());
    (sliced, plan, found)
}

fn count(function: &Function, op: Op) -> usize {
    function.placed().filter(|(_, inst)| inst.op == op).count()
}

fn copy_between_two_buffers() -> String {
    descriptor("a", "global %table")
        + &descriptor("b", "global %table [+16]")
        + &descriptor("again", "global %table [+16]")
        + "%data = load %a.at, true\nstore %b.at, %data, true\n%old = atomic %again.at, %number, 0, true [add]"
}

fn through_a_buffer() -> String {
    let list = descriptor("list", "global %table [+32]").replace("%list.at = element %list, 0, %bytes, 0", "");
    list + &descriptor("out", "flat_element %list, 0")
}

#[test]
fn descriptors_become_bindings_and_user_data_draw_words() {
    let (function, plan, found) = slice(&copy_between_two_buffers(), &Target::desktop());
    let ranges: Vec<_> = found.buffers().iter().map(|buffer| (buffer.address, buffer.size)).collect();
    assert_eq!(ranges, [(PROGRAM + 0x100, Some(132)), (PROGRAM + 0x200, Some(128))]);
    assert_eq!(found.buffers()[0].usage, Usage { read: true, ..Usage::default() });
    assert_eq!(found.buffers()[1].usage, Usage { read: true, written: true, atomic: true, formatted: false });
    assert_eq!(found.draw_words(), [4, 126, 0, 128, 42]);
    assert_eq!((found.reads().len(), &found.reads()[0]), (1, &(PROGRAM..PROGRAM + 32)));
    assert_eq!([Op::GLOBAL, Op::PACK, Op::EXTRACT, Op::USER_DATA].map(|op| count(&function, op)), [0; 4]);
    assert!(!plan.follows_pointers());
}

#[test]
fn a_buffer_that_is_only_read_is_marked_if_a_written_one_overlaps_it() {
    for (start, overlaps) in [(0x1180, false), (0x1184, true), (0x127C, true), (0x1280, false)] {
        let source = format!("%a = descriptor {start}, 1, 128, {RAW}\n%a.at = element %a, 0, %bytes, 0\n");
        let body = source + &descriptor("b", "global %table [+16]") + "%x = load %a.at, true\nstore %b.at, %x, true";
        let (_, _, found) = slice(&body, &Target::desktop());
        let marks: Vec<_> = found.shapes().buffers.iter().map(|shape| shape.overlaps_writes).collect();
        assert_eq!(marks, [overlaps, false], "from {start:#x}");
    }
}

#[test]
fn a_chain_through_a_buffer_binds_only_its_end() {
    let body = through_a_buffer();
    let (_, _, found) = slice(&(body + "store %out.at, 7, true"), &Target::desktop());
    assert_eq!(found.buffers().iter().map(|buffer| buffer.address).collect::<Vec<_>>(), [PROGRAM + 0x280]);
}

#[test]
fn buffers_past_the_targets_limit_stay_in_the_shader() {
    let (function, plan, _) = slice(&copy_between_two_buffers(), &Target::desktop().with(Feature::BOUND_BUFFERS, 1));
    assert_eq!((plan.buffer_count(), count(&function, Op::DESCRIPTOR), plan.follows_pointers()), (1, 2, true));
}

#[test]
fn a_pointer_is_followed_round_a_loop_only_if_the_loop_keeps_it() {
    for (next, buffers) in [("copy %pointer", 1), ("iadd %pointer, 16L", 0)] {
        let body = format!(
            "jump loop\nloop:\n%pointer = phi b64 start: %table, loop: %later
            %later = phi b64 start: %table, loop: %next
            %again = phi mask start: true, loop: false\n{}store %out.at, 7, true
            %next = {next}\nbranch %again, loop, done\ndone:",
            descriptor("out", "global %pointer")
        );
        assert_eq!(slice(&body, &Target::desktop()).1.buffer_count(), buffers, "{next}");
    }
}

#[test]
fn a_coherent_load_stays_in_the_shader() {
    let body = "%p = global %table\nstore %p, 0x1300, true\n".to_owned() + &descriptor("out", "global %table");
    let body = body.replace("bytes=16", "bytes=16 coherent") + "store %out.at, 7, true";
    assert_eq!(slice(&body, &Target::desktop()).1.buffer_count(), 0);
}

#[test]
fn a_code_address_serves_the_plan_and_the_shader() {
    let body = "%pc = code_address [0]\n".to_owned() + &descriptor("out", "global %pc [+16]");
    let (_, _, found) = slice(&(body + "%word = low %pc\nstore %out.at, %word, true"), &Target::desktop());
    assert_eq!(found.draw_words(), [0, 128, 0x1000, 1]);
}

#[test]
fn a_failed_read_empties_only_the_buffers_that_depend_on_it() {
    let body = descriptor("lost", "global %table [-16]") + &descriptor("out", "global %table");
    let (_, _, found) = slice(&(body + "store %lost.at, 1, true\nstore %out.at, 2, true"), &Target::desktop());
    assert_eq!(found.buffers().iter().map(|buffer| buffer.size).collect::<Vec<_>>(), [Some(0), Some(132)]);
    assert_eq!((found.failed_reads().len(), &found.failed_reads()[0]), (1, &(PROGRAM - 16..PROGRAM)));
}

#[test]
fn a_failed_read_does_not_matter_where_the_shader_chooses_another() {
    let body =
        "%lost = global %table [-16]\n%there = global %table [+16]\n%a = load %lost, true\n%b = load %there, true
        %takes_b = ieq %number, 42\n%base = select %takes_b, %b, %a";
    let body = format!("{body}\n%out = descriptor %base, 1, 8, {RAW}\n%p = flat_element %out, 0\nstore %p, 7, true");
    assert_eq!(slice(&body, &Target::desktop()).2.buffers()[0].address, PROGRAM + 0x200);
}

#[test]
fn the_bound_range_covers_all_that_the_shader_can_reach() {
    for (word3, place, size) in [
        (0, "element %b, %lane, 0, 0", Some(24)),
        (0, "element %b, %lane, 0, 4", None),
        (0x1000_0000, "element %b, %lane, 0, 0", None),
        (0x1000_0000, "flat_element %b, 4", Some(24)),
        (0x3000_0000, "element %b, 0, 0, 1", Some(4)),
    ] {
        let body = format!("%b = descriptor 0x1100, 0x80001, 3, {word3}\n%p = {place}\nstore %p, 7, true [bytes=1]");
        assert_eq!(slice(&body, &Target::desktop()).2.buffers()[0].size, size, "{word3:#x} {place}");
    }
}

#[test]
fn random_programs_do_the_same_with_their_plan() {
    for seed in 0..40 {
        let case = Case::new(seed, Options::default());
        let (mut functions, mut found) = ([case.function.clone()], Resources::default());
        let plan = Plan::slice(&mut functions, &Target::desktop().with(Feature::BOUND_BUFFERS, 1 + seed % 3)).unwrap();
        let inputs = Inputs { user_data: &case.user_data, ..Inputs::default() };
        plan.resolve(&inputs, |address, bytes| case.memory.read(address, bytes), &mut found);
        let [sliced] = functions;
        let memory = run_sliced(sliced, &found, case.groups, case.memory.clone());
        assert!(!found.buffers().is_empty() && memory == case.interpret(&case.function), "seed {seed}");
    }
}

#[test]
fn stages_share_buffers_and_keep_their_own_user_data() {
    let body = format!("%b = descriptor 0x1100, 1, 8, {RAW}\n%p = flat_element %b, 0\nstore %p, %number, true");
    let (mut functions, mut found) = ([parse(&body), parse(&body)], Resources::default());
    let plan = Plan::slice(&mut functions, &Target::desktop()).unwrap();
    let mut user_data = [0; 37];
    (user_data[2], user_data[36]) = (5, 6);
    plan.resolve(&Inputs { user_data: &user_data, ..Inputs::default() }, |_, _| false, &mut found);
    assert_eq!(found.draw_words(), [0, 8, 5, 6]);
    assert_eq!(functions.each_ref().map(verify), [Ok(()), Ok(())]);
    assert!(Plan::slice(&mut functions, &Target::desktop()).is_err());
}

#[test]
fn damaged_bytes_are_refused_or_safe_to_run() {
    let body = through_a_buffer();
    let bytes = slice(&(body + "store %out.at, %number, true"), &Target::desktop()).1.to_bytes();
    assert!((0..bytes.len()).all(|length| Plan::from_bytes(&bytes[..length]).is_none()));
    assert!(Plan::from_bytes(&[&[bytes[0] + 1], &bytes[1..]].concat()).is_none());
    let (memory, mut accepted) = (memory(), 0);
    for (position, byte) in (0..bytes.len()).flat_map(|position| (0..=255).map(move |byte| (position, byte))) {
        let mut damaged = bytes.clone();
        damaged[position] = byte;
        accepted += Plan::from_bytes(&damaged).map_or(0, |plan| resolve(&plan, &memory).buffers().len());
    }
    assert!(accepted > bytes.len(), "{accepted}");
}
