//! Vulkan's structures go in, and the description that they stand for comes out.

use ash::vk::{self, DynamicState as Dynamic};
use hotshade::pipeline::*;

use super::request::{describe, hotshade_pipeline_config};
use crate::boundary::status::*;

const CODE: [u32; 5] = [0x0723_0203, 0x10000, 0, 1, 0];
const VIEWPORTS: [Dynamic; 2] = [Dynamic::VIEWPORT, Dynamic::SCISSOR];

fn read(
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    sets: &[vk::DescriptorSetLayoutCreateInfo<'_>],
) -> Result<(Description, Vec<Stage>), (hotshade_status, String)> {
    // SAFETY: zero is valid for every field, and the pointers lead to Vulkan's structures.
    let described = unsafe {
        let (graphics, set_count) = (std::ptr::from_ref(info).cast(), sets.len());
        describe(&hotshade_pipeline_config { graphics, sets: sets.as_ptr().cast(), set_count, ..std::mem::zeroed() })
    };
    let (description, own) = described.map_err(|failure| (failure.status, failure.message.into_owned()))?;
    Ok((description, own.into_iter().map(|(stage, _)| stage).collect()))
}

/// Lends the least that Vulkan takes. What it would ignore dangles.
fn with_least<T>(states: &[Dynamic], lend: impl FnOnce(vk::GraphicsPipelineCreateInfo<'_>) -> T) -> T {
    let (inputs, assembly, raster) = Default::default();
    let viewports = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(states);
    let mut info = vk::GraphicsPipelineCreateInfo::default()
        .vertex_input_state(&inputs)
        .input_assembly_state(&assembly)
        .viewport_state(&viewports)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .dynamic_state(&dynamic);
    info.p_tessellation_state = std::ptr::dangling();
    info.p_depth_stencil_state = std::ptr::dangling();
    info.p_color_blend_state = std::ptr::dangling();
    lend(info)
}

#[test]
fn every_field_arrives() {
    use vk::{BlendFactor as Factor, BlendOp, StencilOp};
    let bindings =
        [vk::VertexInputBindingDescription { binding: 2, stride: 24, input_rate: vk::VertexInputRate::INSTANCE }];
    let attributes =
        [vk::VertexInputAttributeDescription { location: 1, binding: 2, format: vk::Format::R32_UINT, offset: 8 }];
    let divisors = [vk::VertexInputBindingDivisorDescriptionKHR { binding: 2, divisor: 3 }];
    let mut divided = vk::PipelineVertexInputDivisorStateCreateInfoKHR::default().vertex_binding_divisors(&divisors);
    let inputs = vk::PipelineVertexInputStateCreateInfo::default().vertex_binding_descriptions(&bindings);
    let inputs = inputs.vertex_attribute_descriptions(&attributes).push_next(&mut divided);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::PATCH_LIST);
    let assembly = assembly.primitive_restart_enable(true);
    let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(4);
    let mut from_minus_one = vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true);
    let viewports = vk::PipelineViewportStateCreateInfo::default().viewport_count(2).push_next(&mut from_minus_one);
    let mut clip = vk::PipelineRasterizationDepthClipStateCreateInfoEXT::default().depth_clip_enable(true);
    let mut lines = vk::PipelineRasterizationLineStateCreateInfoKHR::default()
        .line_rasterization_mode(vk::LineRasterizationModeKHR::BRESENHAM)
        .stippled_line_enable(true)
        .line_stipple_factor(5)
        .line_stipple_pattern(0xF0);
    let mut provoking = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
        .provoking_vertex_mode(vk::ProvokingVertexModeEXT::LAST_VERTEX);
    let mut conservative = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
        .conservative_rasterization_mode(vk::ConservativeRasterizationModeEXT::UNDERESTIMATE);
    let raster = vk::PipelineRasterizationStateCreateInfo::default()
        .depth_clamp_enable(true)
        .polygon_mode(vk::PolygonMode::POINT)
        .cull_mode(vk::CullModeFlags::FRONT_AND_BACK)
        .front_face(vk::FrontFace::CLOCKWISE)
        .depth_bias_enable(true)
        .depth_bias_constant_factor(1.0)
        .depth_bias_clamp(2.0)
        .depth_bias_slope_factor(3.0)
        .line_width(4.0);
    let raster =
        raster.push_next(&mut clip).push_next(&mut lines).push_next(&mut provoking).push_next(&mut conservative);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_4)
        .sample_shading_enable(true)
        .min_sample_shading(0.5)
        .sample_mask(&[0b101])
        .alpha_to_one_enable(true);
    let front = vk::StencilOpState::default().fail_op(StencilOp::ZERO).pass_op(StencilOp::REPLACE).reference(9);
    let back = vk::StencilOpState::default().depth_fail_op(StencilOp::INVERT).compare_op(vk::CompareOp::EQUAL);
    let tests = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::GREATER)
        .depth_bounds_test_enable(true)
        .min_depth_bounds(0.25)
        .max_depth_bounds(0.75)
        .stencil_test_enable(true)
        .front(front)
        .back(back.compare_mask(7).write_mask(8));
    let blends = [vk::PipelineColorBlendAttachmentState {
        blend_enable: vk::TRUE,
        src_color_blend_factor: Factor::ONE,
        dst_color_blend_factor: Factor::SRC_COLOR,
        color_blend_op: BlendOp::MIN,
        src_alpha_blend_factor: Factor::SRC_ALPHA,
        dst_alpha_blend_factor: Factor::DST_ALPHA,
        alpha_blend_op: BlendOp::MAX,
        color_write_mask: vk::ColorComponentFlags::G,
    }];
    let blending = vk::PipelineColorBlendStateCreateInfo::default().logic_op_enable(true).logic_op(vk::LogicOp::XOR);
    let blending = blending.attachments(&blends).blend_constants([1.0, 2.0, 3.0, 4.0]);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&VIEWPORTS);
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .view_mask(3)
        .color_attachment_formats(&[vk::Format::R8G8B8A8_UNORM])
        .depth_attachment_format(vk::Format::D24_UNORM_S8_UINT)
        .stencil_attachment_format(vk::Format::D24_UNORM_S8_UINT);
    let mut module = vk::ShaderModuleCreateInfo::default().code(&CODE);
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(32);
    let map = [vk::SpecializationMapEntry { constant_id: 6, offset: 1, size: 2 }];
    let constants = vk::SpecializationInfo::default().map_entries(&map).data(&[10, 11, 12, 13]);
    let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::FRAGMENT).name(c"shade");
    let stages = [stage.specialization_info(&constants).push_next(&mut module).push_next(&mut size)];
    let info = vk::GraphicsPipelineCreateInfo::default()
        .flags(vk::PipelineCreateFlags::DISABLE_OPTIMIZATION)
        .stages(&stages)
        .vertex_input_state(&inputs)
        .input_assembly_state(&assembly)
        .tessellation_state(&patches)
        .viewport_state(&viewports)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&tests)
        .color_blend_state(&blending)
        .dynamic_state(&dynamic)
        .push_next(&mut rendering);
    let binding =
        vk::DescriptorSetLayoutBinding::default().binding(4).descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
    let set_bindings = [binding.descriptor_count(5).stage_flags(vk::ShaderStageFlags::VERTEX)];
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default()
        .binding_flags(&[vk::DescriptorBindingFlags::PARTIALLY_BOUND]);
    let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&set_bindings).push_next(&mut flags);

    let (description, own) = read(&info, &[set]).unwrap();
    // The numbers are those of Vulkan's specification.
    let expected = Graphics {
        vertex_bindings: vec![VertexBinding { binding: 2, stride: 24, instance_divisor: Some(3) }],
        vertex_attributes: vec![VertexAttribute { location: 1, binding: 2, format: 98, offset: 8 }],
        topology: 10,
        primitive_restart: true,
        patch_points: 4,
        viewports: 2,
        raster: Raster {
            depth_clamp: true,
            depth_clip: Some(true),
            negative_one_to_one: true,
            discard: false,
            polygon_mode: 2,
            cull_mode: 3,
            front_face: 1,
            depth_bias: Some([1.0, 2.0, 3.0]),
            line_width: 4.0,
            line_mode: 2,
            line_stipple: Some((5, 0xF0)),
            last_vertex_provokes: true,
            conservative_mode: 2,
            ..Default::default()
        },
        multisample: Multisample {
            samples: 4,
            min_shading: Some(0.5),
            mask: 0xFFFF_FFFF_0000_0005,
            alpha_to_coverage: false,
            alpha_to_one: true,
            ..Default::default()
        },
        depth_stencil: DepthStencil {
            depth_format: 129,
            stencil_format: 129,
            depth_test: Some(4),
            depth_write: true,
            depth_bounds: Some([0.25, 0.75]),
            stencil_test: Some([
                StencilFace { fail_op: 1, pass_op: 2, reference: 9, ..StencilFace::default() },
                StencilFace {
                    depth_fail_op: 5,
                    compare_op: 2,
                    compare_mask: 7,
                    write_mask: 8,
                    ..StencilFace::default()
                },
            ]),
            ..Default::default()
        },
        colors: vec![ColorAttachment {
            format: 37,
            write_mask: 2,
            blend: Some([Blend { source: 1, destination: 2, op: 3 }, Blend { source: 6, destination: 8, op: 4 }]),
            ..Default::default()
        }],
        logic_op: Some(6),
        blend_constants: [1.0, 2.0, 3.0, 4.0],
        dynamic_states: vec![0, 1],
        view_mask: 3,
        uses_render_pass: false,
        ..Default::default()
    };
    assert_eq!((description.flags, description.graphics), (1, Some(expected)));
    assert_eq!(
        description.sets[0].bindings,
        [SetBinding { binding: 4, descriptor_type: 7, count: 5, stages: 1, flags: 4, ..Default::default() }]
    );
    let constants = vec![(6, vec![11, 12])];
    assert_eq!(
        own,
        [Stage { stage: 0x10, entry: "shade".into(), flags: 0, subgroup_size: 32, constants, ..Default::default() }]
    );
}

#[test]
fn a_test_with_a_dynamic_switch_keeps_its_settings() {
    let tests = vk::PipelineDepthStencilStateCreateInfo::default().depth_compare_op(vk::CompareOp::GREATER);
    let depth_test = |states: &[Dynamic]| {
        let mut rendering = vk::PipelineRenderingCreateInfo::default().depth_attachment_format(vk::Format::D16_UNORM);
        let read = with_least(states, |info| read(&info.depth_stencil_state(&tests).push_next(&mut rendering), &[]));
        read.unwrap().0.graphics.unwrap().depth_stencil.depth_test
    };
    assert_eq!(depth_test(&VIEWPORTS), None);
    assert_eq!(depth_test(&[Dynamic::VIEWPORT, Dynamic::SCISSOR, Dynamic::DEPTH_TEST_ENABLE]), Some(4));
}

#[test]
fn what_cannot_be_reproduced_is_refused_by_name_and_what_vulkan_ignores_is_not_read() {
    let refuses = |result: Result<_, (hotshade_status, String)>, wanted, cause: &str| {
        let (status, message) = result.unwrap_err();
        assert!(status == wanted && message.contains(cause), "{status}: {message}");
    };
    refuses(with_least(&[Dynamic::VIEWPORT], |info| read(&info, &[])), HOTSHADE_UNSUPPORTED, "scissors");
    with_least(&VIEWPORTS, |info| {
        assert!(read(&info, &[]).is_ok());
        let mut robustness = vk::PipelineRobustnessCreateInfoEXT::default();
        refuses(read(&info.push_next(&mut robustness), &[]), HOTSHADE_UNSUPPORTED, "PIPELINE_ROBUSTNESS");
        refuses(read(&info.render_pass(vk::Handle::from_raw(1)), &[]), HOTSHADE_UNSUPPORTED, "render pass");
        let samplers = [vk::Sampler::null()];
        let bindings = [vk::DescriptorSetLayoutBinding::default().immutable_samplers(&samplers)];
        let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        refuses(read(&info, &[set]), HOTSHADE_UNSUPPORTED, "immutable samplers");
        refuses(read(&info.stages(&[Default::default()]), &[]), HOTSHADE_INVALID, "VkShaderModuleCreateInfo");
        let untyped = vk::GraphicsPipelineCreateInfo { s_type: Default::default(), ..info };
        refuses(read(&untyped, &[]), HOTSHADE_INVALID, "sType of graphics");

        let discard = vk::PipelineRasterizationStateCreateInfo::default().rasterizer_discard_enable(true);
        let mut discarding = info.rasterization_state(&discard);
        (discarding.p_viewport_state, discarding.p_multisample_state) = (std::ptr::dangling(), std::ptr::dangling());
        assert!(read(&discarding, &[]).unwrap().0.graphics.unwrap().raster.discard);
    });
}
