//! Spells out [`Graphics`] in Vulkan's structures.

use ash::vk;

use super::{ColorAttachment, DepthStencil, Graphics, Raster, StencilFace, VertexAttribute};

/// Lends `info` with all the fixed-function state added.
pub fn with_state<T>(
    graphics: &Graphics,
    info: vk::GraphicsPipelineCreateInfo<'_>,
    lend: impl FnOnce(vk::GraphicsPipelineCreateInfo<'_>) -> T,
) -> T {
    let (mut bindings, mut divisors) = (Vec::new(), Vec::new());
    for it in &graphics.vertex_bindings {
        let input_rate = vk::VertexInputRate::from_raw(it.instance_divisor.is_some().into());
        bindings.push(vk::VertexInputBindingDescription { binding: it.binding, stride: it.stride, input_rate });
        if let Some(divisor) = it.instance_divisor.filter(|&divisor| divisor != 1) {
            divisors.push(vk::VertexInputBindingDivisorDescriptionKHR { binding: it.binding, divisor });
        }
    }
    let attribute = |&VertexAttribute { location, binding, format, offset }| vk::VertexInputAttributeDescription {
        location,
        binding,
        format: vk::Format::from_raw(format),
        offset,
    };
    let attributes: Vec<_> = graphics.vertex_attributes.iter().map(attribute).collect();
    let mut divided = vk::PipelineVertexInputDivisorStateCreateInfoKHR::default().vertex_binding_divisors(&divisors);
    let mut inputs = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    if !divisors.is_empty() {
        inputs = inputs.push_next(&mut divided);
    }
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::from_raw(graphics.topology))
        .primitive_restart_enable(graphics.primitive_restart);
    let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(graphics.patch_points);

    let mut from_minus_one = vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true);
    let mut viewport = vk::PipelineViewportStateCreateInfo::default()
        .viewport_count(graphics.viewports)
        .scissor_count(graphics.viewports);
    if graphics.raster.negative_one_to_one {
        viewport = viewport.push_next(&mut from_minus_one);
    }
    let mut extras = RasterExtras::default();
    let raster = extras.raster(&graphics.raster);

    let multisample = &graphics.multisample;
    let mask = [multisample.mask as u32, (multisample.mask >> 32) as u32];
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(multisample.samples))
        .sample_shading_enable(multisample.min_shading.is_some())
        .min_sample_shading(multisample.min_shading.unwrap_or(0.0))
        .sample_mask(if multisample.mask == u64::MAX { &[] } else { &mask })
        .alpha_to_coverage_enable(multisample.alpha_to_coverage)
        .alpha_to_one_enable(multisample.alpha_to_one);
    let tests = depth_stencil(&graphics.depth_stencil);
    let blends: Vec<_> = graphics.colors.iter().map(blend).collect();
    let blending = vk::PipelineColorBlendStateCreateInfo::default()
        .logic_op_enable(graphics.logic_op.is_some())
        .logic_op(vk::LogicOp::from_raw(graphics.logic_op.unwrap_or(0)))
        .attachments(&blends)
        .blend_constants(graphics.blend_constants);

    let mut states: Vec<_> = graphics.dynamic_states.iter().copied().map(vk::DynamicState::from_raw).collect();
    use vk::DynamicState as State;
    for [value, counted] in [[State::VIEWPORT, State::VIEWPORT_WITH_COUNT], [State::SCISSOR, State::SCISSOR_WITH_COUNT]]
    {
        if !states.contains(&value) && !states.contains(&counted) {
            states.push(if graphics.viewports == 0 { counted } else { value });
        }
    }
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);

    let formats: Vec<_> = graphics.colors.iter().map(|it| vk::Format::from_raw(it.format)).collect();
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .view_mask(graphics.view_mask)
        .color_attachment_formats(&formats)
        .depth_attachment_format(vk::Format::from_raw(graphics.depth_stencil.depth_format))
        .stencil_attachment_format(vk::Format::from_raw(graphics.depth_stencil.stencil_format));
    let mut info = info
        .vertex_input_state(&inputs)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&tests)
        .color_blend_state(&blending)
        .dynamic_state(&dynamic);
    if graphics.patch_points > 0 {
        info = info.tessellation_state(&patches);
    }
    lend(if graphics.uses_render_pass { info } else { info.push_next(&mut rendering) })
}

/// What extensions add to rasterisation.
#[derive(Default)]
struct RasterExtras {
    clip: vk::PipelineRasterizationDepthClipStateCreateInfoEXT<'static>,
    lines: vk::PipelineRasterizationLineStateCreateInfoKHR<'static>,
    provoking: vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT<'static>,
    conservative: vk::PipelineRasterizationConservativeStateCreateInfoEXT<'static>,
}

impl RasterExtras {
    fn raster(&mut self, raster: &Raster) -> vk::PipelineRasterizationStateCreateInfo<'_> {
        let [constant, clamp, slope] = raster.depth_bias.unwrap_or_default();
        let mut info = vk::PipelineRasterizationStateCreateInfo::default()
            .depth_clamp_enable(raster.depth_clamp)
            .rasterizer_discard_enable(raster.discard)
            .polygon_mode(vk::PolygonMode::from_raw(raster.polygon_mode))
            .cull_mode(vk::CullModeFlags::from_raw(raster.cull_mode))
            .front_face(vk::FrontFace::from_raw(raster.front_face))
            .depth_bias_enable(raster.depth_bias.is_some())
            .depth_bias_constant_factor(constant)
            .depth_bias_clamp(clamp)
            .depth_bias_slope_factor(slope)
            .line_width(raster.line_width);
        if let Some(clips) = raster.depth_clip {
            self.clip.depth_clip_enable = clips.into();
            info = info.push_next(&mut self.clip);
        }
        if raster.line_mode != 0 || raster.line_stipple.is_some() {
            self.lines.line_rasterization_mode = vk::LineRasterizationModeKHR::from_raw(raster.line_mode);
            self.lines.stippled_line_enable = raster.line_stipple.is_some().into();
            (self.lines.line_stipple_factor, self.lines.line_stipple_pattern) = raster.line_stipple.unwrap_or_default();
            info = info.push_next(&mut self.lines);
        }
        if raster.last_vertex_provokes {
            self.provoking.provoking_vertex_mode = vk::ProvokingVertexModeEXT::LAST_VERTEX;
            info = info.push_next(&mut self.provoking);
        }
        if raster.conservative_mode != 0 {
            let mode = vk::ConservativeRasterizationModeEXT::from_raw(raster.conservative_mode);
            self.conservative.conservative_rasterization_mode = mode;
            info = info.push_next(&mut self.conservative);
        }
        info
    }
}

fn depth_stencil(state: &DepthStencil) -> vk::PipelineDepthStencilStateCreateInfo<'static> {
    let face = |face: StencilFace| vk::StencilOpState {
        fail_op: vk::StencilOp::from_raw(face.fail_op),
        pass_op: vk::StencilOp::from_raw(face.pass_op),
        depth_fail_op: vk::StencilOp::from_raw(face.depth_fail_op),
        compare_op: vk::CompareOp::from_raw(face.compare_op),
        compare_mask: face.compare_mask,
        write_mask: face.write_mask,
        reference: face.reference,
    };
    let ([front, back], [least, greatest]) =
        (state.stencil_test.unwrap_or_default().map(face), state.depth_bounds.unwrap_or([0.0, 1.0]));
    vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(state.depth_test.is_some())
        .depth_write_enable(state.depth_write)
        .depth_compare_op(vk::CompareOp::from_raw(state.depth_test.unwrap_or(0)))
        .depth_bounds_test_enable(state.depth_bounds.is_some())
        .min_depth_bounds(least)
        .max_depth_bounds(greatest)
        .stencil_test_enable(state.stencil_test.is_some())
        .front(front)
        .back(back)
}

fn blend(attachment: &ColorAttachment) -> vk::PipelineColorBlendAttachmentState {
    let [color, alpha] = attachment.blend.unwrap_or_default();
    vk::PipelineColorBlendAttachmentState {
        blend_enable: attachment.blend.is_some().into(),
        src_color_blend_factor: vk::BlendFactor::from_raw(color.source),
        dst_color_blend_factor: vk::BlendFactor::from_raw(color.destination),
        color_blend_op: vk::BlendOp::from_raw(color.op),
        src_alpha_blend_factor: vk::BlendFactor::from_raw(alpha.source),
        dst_alpha_blend_factor: vk::BlendFactor::from_raw(alpha.destination),
        alpha_blend_op: vk::BlendOp::from_raw(alpha.op),
        color_write_mask: vk::ColorComponentFlags::from_raw(attachment.write_mask),
    }
}

/// Lends the create info of a render pass that is compatible with the emulator's. Layouts and operations do not count.
pub fn render_pass<T>(graphics: &Graphics, lend: impl FnOnce(&vk::RenderPassCreateInfo<'_>) -> T) -> T {
    let (layout, mut attachments) = (vk::ImageLayout::GENERAL, Vec::new());
    let mut attach = |format: i32| {
        if format == 0 {
            return vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout };
        }
        let attachment = vk::AttachmentDescription::default()
            .format(vk::Format::from_raw(format))
            .samples(vk::SampleCountFlags::from_raw(graphics.multisample.samples));
        attachments.push(attachment.initial_layout(layout).final_layout(layout));
        vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout }
    };
    let colors: Vec<_> = graphics.colors.iter().map(|it| attach(it.format)).collect();
    let depth = attach(graphics.depth_stencil.depth_format.max(graphics.depth_stencil.stencil_format));
    let subpasses = [vk::SubpassDescription::default().color_attachments(&colors).depth_stencil_attachment(&depth)];
    let masks = [graphics.view_mask];
    let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    lend(&if graphics.view_mask == 0 { info } else { info.push_next(&mut views) })
}
