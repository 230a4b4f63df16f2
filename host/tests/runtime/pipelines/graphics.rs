//! Graphics pipelines: their state in the key, and on a GPU that cannot take it.

use ash::vk;
use hotshade::pipeline::*;
use tempfile::tempdir;

use super::{Machine, Session, module};

fn draw(session: &Session, tag: u32, graphics: &Graphics) {
    let code = [module(tag), module(0)];
    let stages = [vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT]
        .map(|it| Stage { stage: it.as_raw(), ..Stage::default() });
    let programs = [1, 0].map(|at| Program::Own { stage: &stages[at], code: &code[at] });
    let description = Description { graphics: Some(graphics.clone()), ..Description::default() };
    assert_eq!(session.gpu.tag_of(session.store.get(&description, &programs).unwrap().handle()), tag);
}

fn with(change: impl FnOnce(&mut Graphics)) -> Graphics {
    let mut graphics = Graphics::default();
    change(&mut graphics);
    graphics
}

fn color(format: vk::Format) -> ColorAttachment {
    ColorAttachment { format: format.as_raw(), write_mask: 15, blend: None, ..Default::default() }
}

#[test]
fn each_kind_of_state_is_in_the_key_and_each_method_restores_it() {
    let target = color(vk::Format::R8_UNORM);
    let distinct = [
        Graphics::default(),
        with(|it| it.vertex_bindings.push(VertexBinding::default())),
        with(|it| it.vertex_attributes.push(VertexAttribute::default())),
        with(|it| it.topology = 0),
        with(|it| it.raster.cull_mode = 1),
        with(|it| it.raster.depth_bias = Some([0.0; 3])),
        with(|it| it.multisample.alpha_to_coverage = true),
        with(|it| it.depth_stencil.depth_write = true),
        with(|it| it.colors.push(target)),
        with(|it| it.colors.push(ColorAttachment { blend: Some(Default::default()), ..target })),
        with(|it| it.dynamic_states = vec![2, 3]),
        with(|it| it.uses_render_pass = true),
    ];
    for machine in Machine::of_each_method() {
        let folder = tempdir().unwrap();
        let session = machine.start(folder.path());
        distinct.iter().for_each(|graphics| draw(&session, 1, graphics));
        draw(&session, 1, &with(|it| it.dynamic_states = vec![3, 2, 3]));
        session.stop().expect(&[1; 12], &[]).warned(&[]);

        let session = machine.start(folder.path());
        assert_eq!((session.prewarm().done, session.store.counters().restored), (12, 12));
        distinct.iter().for_each(|graphics| draw(&session, 1, graphics));
        session.stop().expect(&[], &[1; 12]).warned(&[]);
    }
}

#[test]
fn another_gpu_is_not_given_formats_samples_or_features_that_it_lacks() {
    let (folder, rare) = (tempdir().unwrap(), vk::Format::R32G32B32_SFLOAT);
    let session = Machine::default().start(folder.path());
    draw(&session, 1, &with(|it| it.colors.push(color(rare))));
    draw(&session, 2, &with(|it| it.multisample.samples = 8));
    draw(&session, 3, &with(|it| it.colors.push(color(vk::Format::R8_UNORM))));
    session.stop();
    let session = Machine::with(|gpu| gpu.features.logic_op = 1).start(folder.path());
    draw(&session, 4, &with(|it| it.logic_op = Some(1)));
    session.stop();

    let (progress, outcome) = Machine::with(|gpu| (gpu.model, gpu.lacks_format) = (1, rare)).warm(folder.path());
    outcome.expect(&[3], &[]).warned(&[]);
    assert_eq!((progress.done, progress.skipped), (4, 3));
}
