//! Turns Vulkan's fixed-function state into a description's.
//!
//! Each function's safety contract is that of `vkCreateGraphicsPipelines`. So a pointer that Vulkan would ignore is not
//! read, since it may dangle.

use ash::vk::{self, DynamicState as Dynamic};
use hotshade::pipeline::{
    Blend, ColorAttachment, DepthStencil, Graphics, Multisample, Raster, StencilFace, VertexAttribute, VertexBinding,
};

use super::chain::{Chain, array, unsupported};
use crate::boundary::status::*;

#[derive(Clone, Copy)]
struct Dynamics<'a>(&'a [Dynamic]);

impl Dynamics<'_> {
    fn has(self, state: Dynamic) -> bool {
        self.0.contains(&state)
    }

    /// A description holds a test's settings only if the test is on, which one with a dynamic switch may come to be.
    fn may_enable(self, switch: vk::Bool32, state: Dynamic) -> bool {
        switch != vk::FALSE || self.has(state)
    }
}

/// # Safety
/// See the module.
pub unsafe fn describe(info: &vk::GraphicsPipelineCreateInfo<'_>, chain: &mut Chain<'_>) -> Outcome<Graphics> {
    let mut graphics = Graphics { uses_render_pass: info.render_pass != vk::RenderPass::null(), ..Graphics::default() };
    let rendering = chain.take::<vk::PipelineRenderingCreateInfo<'_>>();
    if graphics.uses_render_pass && (rendering.is_none() || info.subpass != 0) {
        return Err(unsupported("a render pass, except at subpass 0 and with a VkPipelineRenderingCreateInfo"));
    }
    // SAFETY: the caller's promise.
    unsafe {
        let mut dynamics = Dynamics(&[]);
        if !info.p_dynamic_state.is_null() {
            let (state, chain) = Chain::of(info.p_dynamic_state, "pDynamicState")?;
            chain.end(state.flags.as_raw())?;
            dynamics = Dynamics(array(state.p_dynamic_states, state.dynamic_state_count, "pDynamicStates")?);
        }
        graphics.dynamic_states = dynamics.0.iter().map(|state| state.as_raw()).collect();
        if !dynamics.has(Dynamic::VERTEX_INPUT_EXT) {
            vertex_input(info.p_vertex_input_state, &mut graphics)?;
        }
        assembly(info, &mut graphics)?;
        graphics.raster = raster(info.p_rasterization_state, dynamics)?;
        let rendering = rendering.copied().unwrap_or_default();
        graphics.view_mask = rendering.view_mask;
        let formats = rendering.p_color_attachment_formats;
        let formats = array(formats, rendering.color_attachment_count, "pColorAttachmentFormats")?;
        let unblended = |format: &vk::Format| ColorAttachment { format: format.as_raw(), ..ColorAttachment::default() };
        graphics.colors = formats.iter().map(unblended).collect();
        graphics.depth_stencil.depth_format = rendering.depth_attachment_format.as_raw();
        graphics.depth_stencil.stencil_format = rendering.stencil_attachment_format.as_raw();
        if graphics.raster.discard && !dynamics.has(Dynamic::RASTERIZER_DISCARD_ENABLE) {
            return Ok(graphics);
        }
        viewports(info.p_viewport_state, dynamics, &mut graphics)?;
        graphics.multisample = multisample(info.p_multisample_state, dynamics)?;
        if graphics.depth_stencil.depth_format != 0 || graphics.depth_stencil.stencil_format != 0 {
            tests(info.p_depth_stencil_state, dynamics, &mut graphics.depth_stencil)?;
        }
        if formats.iter().any(|&format| format != vk::Format::UNDEFINED) {
            blending(info.p_color_blend_state, dynamics, &mut graphics)?;
        }
    }
    Ok(graphics)
}

unsafe fn vertex_input(state: *const vk::PipelineVertexInputStateCreateInfo<'_>, graphics: &mut Graphics) -> Outcome {
    // SAFETY: the caller's promise.
    let (bindings, attributes, divisors) = unsafe {
        let (state, mut chain) = Chain::of(state, "pVertexInputState")?;
        let divided = chain.take::<vk::PipelineVertexInputDivisorStateCreateInfoKHR<'_>>().copied().unwrap_or_default();
        chain.end(state.flags.as_raw())?;
        (
            array(state.p_vertex_binding_descriptions, state.vertex_binding_description_count, "vertex bindings")?,
            array(state.p_vertex_attribute_descriptions, state.vertex_attribute_description_count, "attributes")?,
            array(divided.p_vertex_binding_divisors, divided.vertex_binding_divisor_count, "vertex divisors")?,
        )
    };
    for &vk::VertexInputBindingDescription { binding, stride, input_rate } in bindings {
        let divisor = divisors.iter().find(|it| it.binding == binding).map_or(1, |it| it.divisor);
        let instance_divisor = (input_rate == vk::VertexInputRate::INSTANCE).then_some(divisor);
        graphics.vertex_bindings.push(VertexBinding { binding, stride, instance_divisor });
    }
    for &vk::VertexInputAttributeDescription { location, binding, format, offset } in attributes {
        graphics.vertex_attributes.push(VertexAttribute { location, binding, format: format.as_raw(), offset });
    }
    Ok(())
}

unsafe fn assembly(info: &vk::GraphicsPipelineCreateInfo<'_>, graphics: &mut Graphics) -> Outcome {
    // SAFETY: the caller's promise.
    let (state, chain) = unsafe { Chain::of(info.p_input_assembly_state, "pInputAssemblyState") }?;
    chain.end(state.flags.as_raw())?;
    graphics.topology = state.topology.as_raw();
    graphics.primitive_restart = state.primitive_restart_enable != vk::FALSE;
    if state.topology == vk::PrimitiveTopology::PATCH_LIST && !info.p_tessellation_state.is_null() {
        // SAFETY: the caller's promise.
        let (state, chain) = unsafe { Chain::of(info.p_tessellation_state, "pTessellationState") }?;
        chain.end(state.flags.as_raw())?;
        graphics.patch_points = state.patch_control_points;
    }
    Ok(())
}

unsafe fn viewports(
    state: *const vk::PipelineViewportStateCreateInfo<'_>,
    dynamics: Dynamics<'_>,
    graphics: &mut Graphics,
) -> Outcome {
    let counted = [Dynamic::VIEWPORT_WITH_COUNT, Dynamic::SCISSOR_WITH_COUNT].map(|it| dynamics.has(it));
    if counted == [true; 2] {
        graphics.viewports = 0;
        if state.is_null() {
            return Ok(());
        }
    } else if counted != [false; 2] || !dynamics.has(Dynamic::VIEWPORT) || !dynamics.has(Dynamic::SCISSOR) {
        return Err(unsupported("viewports and scissors, unless both are dynamic in the same way"));
    }
    // SAFETY: the caller's promise.
    let (state, mut chain) = unsafe { Chain::of(state, "pViewportState") }?;
    let clip = chain.take::<vk::PipelineViewportDepthClipControlCreateInfoEXT<'_>>();
    graphics.raster.negative_one_to_one = clip.is_some_and(|it| it.negative_one_to_one != vk::FALSE);
    graphics.viewports = state.viewport_count;
    chain.end(state.flags.as_raw())
}

unsafe fn raster(
    state: *const vk::PipelineRasterizationStateCreateInfo<'_>,
    dynamics: Dynamics<'_>,
) -> Outcome<Raster> {
    // SAFETY: the caller's promise.
    let (state, mut chain) = unsafe { Chain::of(state, "pRasterizationState") }?;
    let clip = chain.take::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT<'_>>();
    let lines = chain.take::<vk::PipelineRasterizationLineStateCreateInfoKHR<'_>>();
    let provoking = chain.take::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT<'_>>();
    let conservative = chain.take::<vk::PipelineRasterizationConservativeStateCreateInfoEXT<'_>>();
    chain.end(state.flags.as_raw())?;
    if conservative.is_some_and(|it| it.extra_primitive_overestimation_size != 0.0) {
        return Err(unsupported("extraPrimitiveOverestimationSize"));
    }
    let bias = [state.depth_bias_constant_factor, state.depth_bias_clamp, state.depth_bias_slope_factor];
    let stippled = lines.filter(|it| dynamics.may_enable(it.stippled_line_enable, Dynamic::LINE_STIPPLE_ENABLE_EXT));
    Ok(Raster {
        depth_clamp: state.depth_clamp_enable != vk::FALSE,
        depth_clip: clip.map(|it| it.depth_clip_enable != vk::FALSE),
        discard: state.rasterizer_discard_enable != vk::FALSE,
        polygon_mode: state.polygon_mode.as_raw(),
        cull_mode: state.cull_mode.as_raw(),
        front_face: state.front_face.as_raw(),
        depth_bias: dynamics.may_enable(state.depth_bias_enable, Dynamic::DEPTH_BIAS_ENABLE).then_some(bias),
        line_width: state.line_width,
        line_mode: lines.map_or(0, |it| it.line_rasterization_mode.as_raw()),
        line_stipple: stippled.map(|it| (it.line_stipple_factor, it.line_stipple_pattern)),
        last_vertex_provokes: provoking.is_some_and(|it| it.provoking_vertex_mode.as_raw() != 0),
        conservative_mode: conservative.map_or(0, |it| it.conservative_rasterization_mode.as_raw()),
        ..Raster::default()
    })
}

unsafe fn multisample(
    state: *const vk::PipelineMultisampleStateCreateInfo<'_>,
    dynamics: Dynamics<'_>,
) -> Outcome<Multisample> {
    // SAFETY: the caller's promise.
    let (state, chain) = unsafe { Chain::of(state, "pMultisampleState") }?;
    chain.end(state.flags.as_raw())?;
    let (samples, mut mask) = (state.rasterization_samples.as_raw(), [u32::MAX; 2]);
    if !state.p_sample_mask.is_null() && !dynamics.has(Dynamic::SAMPLE_MASK_EXT) {
        // SAFETY: the caller's promise.
        let given = unsafe { array(state.p_sample_mask, samples.div_ceil(32).min(2), "pSampleMask") }?;
        mask[..given.len()].copy_from_slice(given);
    }
    Ok(Multisample {
        samples,
        min_shading: (state.sample_shading_enable != vk::FALSE).then_some(state.min_sample_shading),
        mask: u64::from(mask[1]) << 32 | u64::from(mask[0]),
        alpha_to_coverage: state.alpha_to_coverage_enable != vk::FALSE,
        alpha_to_one: state.alpha_to_one_enable != vk::FALSE,
        ..Default::default()
    })
}

unsafe fn tests(
    state: *const vk::PipelineDepthStencilStateCreateInfo<'_>,
    dynamics: Dynamics<'_>,
    tests: &mut DepthStencil,
) -> Outcome {
    // SAFETY: the caller's promise.
    let (state, chain) = unsafe { Chain::of(state, "pDepthStencilState") }?;
    let face = |face: vk::StencilOpState| StencilFace {
        fail_op: face.fail_op.as_raw(),
        pass_op: face.pass_op.as_raw(),
        depth_fail_op: face.depth_fail_op.as_raw(),
        compare_op: face.compare_op.as_raw(),
        compare_mask: face.compare_mask,
        write_mask: face.write_mask,
        reference: face.reference,
    };
    let tests_depth = dynamics.may_enable(state.depth_test_enable, Dynamic::DEPTH_TEST_ENABLE);
    let tests_bounds = dynamics.may_enable(state.depth_bounds_test_enable, Dynamic::DEPTH_BOUNDS_TEST_ENABLE);
    let tests_stencil = dynamics.may_enable(state.stencil_test_enable, Dynamic::STENCIL_TEST_ENABLE);
    tests.depth_test = tests_depth.then_some(state.depth_compare_op.as_raw());
    tests.depth_write = state.depth_write_enable != vk::FALSE;
    tests.depth_bounds = tests_bounds.then_some([state.min_depth_bounds, state.max_depth_bounds]);
    tests.stencil_test = tests_stencil.then_some([state.front, state.back].map(face));
    chain.end(state.flags.as_raw())
}

unsafe fn blending(
    state: *const vk::PipelineColorBlendStateCreateInfo<'_>,
    dynamics: Dynamics<'_>,
    graphics: &mut Graphics,
) -> Outcome {
    // SAFETY: the caller's promise.
    let (state, chain) = unsafe { Chain::of(state, "pColorBlendState") }?;
    chain.end(state.flags.as_raw())?;
    let has_logic = dynamics.may_enable(state.logic_op_enable, Dynamic::LOGIC_OP_ENABLE_EXT);
    (graphics.logic_op, graphics.blend_constants) =
        (has_logic.then_some(state.logic_op.as_raw()), state.blend_constants);
    let parts = [Dynamic::COLOR_BLEND_ENABLE_EXT, Dynamic::COLOR_BLEND_EQUATION_EXT, Dynamic::COLOR_WRITE_MASK_EXT];
    if parts.into_iter().all(|part| dynamics.has(part)) {
        return Ok(());
    }
    let is_matched = state.attachment_count as usize == graphics.colors.len();
    require(is_matched, HOTSHADE_INVALID, "pColorBlendState has not one attachment for each colour format")?;
    // SAFETY: the caller's promise.
    let given = unsafe { array(state.p_attachments, state.attachment_count, "pAttachments") }?;
    let blend = |source: vk::BlendFactor, destination: vk::BlendFactor, op: vk::BlendOp| Blend {
        source: source.as_raw(),
        destination: destination.as_raw(),
        op: op.as_raw(),
    };
    for (color, it) in graphics.colors.iter_mut().zip(given) {
        color.write_mask = it.color_write_mask.as_raw();
        color.blend = dynamics.may_enable(it.blend_enable, Dynamic::COLOR_BLEND_ENABLE_EXT).then_some([
            blend(it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op),
            blend(it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op),
        ]);
    }
    Ok(())
}
