// An emulator that draws RDNA shaders through our recompiler and our pipeline store, on a Vulkan device of its own.
//
//   recompiler CACHE PLUGINS [FRAMES]
//
// It plays until Ctrl-C, or for so many frames. Meanwhile, try `hotshade use dce --off --plugins PLUGINS`.

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <hotshade.hpp>
#include <map>
#include <thread>
#include <vector>

#include "gpu.hpp"

using hotshade::sized;

namespace {

// The title has a vertex shader, and a pixel shader for each material. Each frame draws one over the left half.
constexpr uint32_t MATERIALS = 6;
constexpr uint32_t CODE = 0x1000, VERTICES = 0x2000, PICTURE = 0x4000;
constexpr float CORNERS[][4] = {{0, -3, 0, 1}, {0, 3, 0, 1}, {-6, 0, 0, 1}};

// The position comes from the buffer in s[0:3].
constexpr uint32_t VERTEX_CODE[] = {
    0x34000084,             // v_lshlrev_b32 v0, 4, v0
    0xE0381000, 0x80000400, // buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 offen
    0xBF8C3F70,             // s_waitcnt vmcnt(0)
    0xF80008CF, 0x07060504, // exp pos0 v4, v5, v6, v7 done
    0xBF810000,             // s_endpgm
};

// The float that an 8-bit channel stores as `level`.
uint32_t channel(uint32_t level) {
    float value = static_cast<float>(level) / 255;
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

// Red comes from s0, and green is the material's own.
std::array<uint32_t, 7> pixel_code(uint32_t green) {
    return {
        0x7E000200,                 // v_mov_b32 v0, s0
        0x7E0202FF, channel(green), // v_mov_b32 v1, GREEN
        0x7E0602F2,                 // v_mov_b32 v3, 1.0
        0xF800180F, 0x03030100,     // exp mrt0 v0, v1, v3, v3 done vm
        0xBF810000,                 // s_endpgm
    };
}

constexpr hotshade_register REGISTERS[] = {
    {0xB12C, 4 << 1}, // SPI_SHADER_PGM_RSRC2_VS: four words of user data
    {0xB02C, 1 << 1}, // SPI_SHADER_PGM_RSRC2_PS: one
    {0x2870C, 4},     // SPI_SHADER_POS_FORMAT: four components
    {0x28714, 9},     // SPI_SHADER_COL_FORMAT: four floats
};

// The log has said why.
void check(hotshade_status status) { require(status == HOTSHADE_OK, "a call to hotshade failed"); }

class Renderer {
  public:
    Renderer(Gpu &gpu, hotshade_runtime runtime) : gpu_(gpu), runtime_(runtime) {
        auto device = sized<hotshade_device>();
        device.instance = gpu.instance, device.physical_device = gpu.physical_device, device.device = gpu.device;
        device.get_instance_proc_addr = vkGetInstanceProcAddr;
        device.create_info = &gpu.device_info, device.api_version = Gpu::API_VERSION;
        auto target = sized<hotshade_target_config>();
        target.device = &device;
        check(hotshade_target_create(&target, target_.out(), nullptr));
        auto store = sized<hotshade_store_config>();
        store.device = &device;
        check(hotshade_store_create(runtime, &store, store_.out(), nullptr));
        check(hotshade_store_prewarm(store_, target_));

        // Each stage gets a set and push constants of its own. A shader that needed more would be refused.
        for (uint32_t stage = 0; stage < 2; stage++) {
            hotshade_binding buffers{HOTSHADE_BINDING_BUFFERS, stage, 0, 0, 0};
            auto layout = sized<hotshade_layout_config>();
            layout.bindings = &buffers, layout.binding_count = 1;
            layout.push_offset = stage * PUSH_BYTES, layout.push_bytes = PUSH_BYTES;
            check(hotshade_layout_create(&layout, layouts_[stage].out(), nullptr));
            check(hotshade_resolved_create(resolved_[stage].out()));
        }
    }

    hotshade_store_counters counters() const {
        auto counters = sized<hotshade_store_counters>();
        check(hotshade_store_get_counters(store_, &counters));
        return counters;
    }

    // The code is copied, so the title may put the next shader in its place.
    hotshade::Shader create_shader(uint32_t role, uint64_t address) {
        auto program = sized<hotshade_program>();
        program.role = role, program.address = address;
        auto config = sized<hotshade_shader_config>();
        config.programs = &program, config.program_count = 1, config.target = target_;
        config.registers = REGISTERS, config.register_count = std::size(REGISTERS);
        hotshade::set_read(config, *this);
        hotshade::Shader shader;
        auto error = sized<hotshade_error>();
        // On HOTSHADE_UNSUPPORTED, an emulator falls back to its own compiler.
        require(hotshade_shader_create(runtime_, &config, shader.out(), &error) == HOTSHADE_OK, error.message);
        return shader;
    }

    // Reads guest memory.
    bool operator()(uint64_t address, void *bytes, size_t count) const {
        return address <= Gpu::MEMORY_BYTES && count <= Gpu::MEMORY_BYTES - address &&
               std::memcpy(bytes, gpu_.guest + address, count);
    }

    void draw(std::array<hotshade_shader, 2> shaders, const std::array<std::vector<uint32_t>, 2> &user_data) {
        hotshade_draw_shader parts[2];
        for (size_t stage = 0; stage < 2; stage++) {
            auto &part = parts[stage] = sized<hotshade_draw_shader>();
            part.shader = shaders[stage], part.layout = layouts_[stage], part.resolved = resolved_[stage];
            part.user_data = user_data[stage].data(), part.user_data_count = user_data[stage].size();
        }
        const uint32_t color = HOTSHADE_COLOR_FLOAT;
        auto draw = sized<hotshade_draw>();
        draw.shaders = parts, draw.shader_count = 2, draw.color_targets = &color, draw.color_target_count = 1;
        hotshade::set_read(draw, *this);
        auto error = sized<hotshade_error>();
        require(hotshade_resolve(runtime_, &draw, &error) == HOTSHADE_OK, error.message);

        std::array<uint64_t, 8> key;
        hotshade_module modules[2];
        hotshade_resolved_info infos[2];
        for (size_t stage = 0; stage < 2; stage++) {
            check(hotshade_resolved_get_module(resolved_[stage], 0, &(modules[stage] = sized<hotshade_module>())));
            check(hotshade_resolved_get_info(resolved_[stage], &(infos[stage] = sized<hotshade_resolved_info>())));
            std::copy_n(modules[stage].hash, 4, &key[4 * stage]);
        }
        // The rest of this title's state never changes. An emulator has it in the key too.
        hotshade::Pipeline &held = pipelines_[key];
        if (!held) {
            held = create_pipeline(infos[1].color_masks[0]);
        }
        auto pipeline = sized<hotshade_pipeline_info>();
        check(hotshade_pipeline_get_info(held, &pipeline));
        vkCmdBindPipeline(gpu_.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline.pipeline);
        for (uint32_t stage = 0; stage < 2; stage++) {
            bind(pipeline, stage, modules[stage], infos[stage]);
        }
        vkCmdDraw(gpu_.commands, 3, 1, 0, 0);
    }

  private:
    static constexpr uint32_t PUSH_BYTES = 64;

    Gpu &gpu_;
    hotshade_runtime runtime_;
    hotshade::Target target_;
    hotshade::Store store_;
    hotshade::Layout layouts_[2];
    hotshade::Resolved resolved_[2];
    std::map<std::array<uint64_t, 8>, hotshade::Pipeline> pipelines_;

    // The store takes Vulkan's own structures, and adds the stages and the layout from what was resolved.
    hotshade::Pipeline create_pipeline(VkColorComponentFlags written) {
        auto inputs = TYPED(VkPipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
        auto assembly = TYPED(VkPipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
        assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
        auto viewports = TYPED(VkPipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO);
        viewports.viewportCount = viewports.scissorCount = 1;
        auto raster = TYPED(VkPipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
        raster.lineWidth = 1;
        auto samples = TYPED(VkPipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
        samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
        VkPipelineColorBlendAttachmentState attachment{};
        attachment.colorWriteMask = written;
        auto blending = TYPED(VkPipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
        blending.attachmentCount = 1, blending.pAttachments = &attachment;
        const VkDynamicState states[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
        auto dynamic = TYPED(VkPipelineDynamicStateCreateInfo, PIPELINE_DYNAMIC_STATE_CREATE_INFO);
        dynamic.dynamicStateCount = 2, dynamic.pDynamicStates = states;
        auto formats = TYPED(VkPipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO);
        formats.colorAttachmentCount = 1, formats.pColorAttachmentFormats = &Gpu::FORMAT;
        auto info = TYPED(VkGraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO);
        info.pNext = &formats, info.pVertexInputState = &inputs, info.pInputAssemblyState = &assembly;
        info.pViewportState = &viewports, info.pRasterizationState = &raster, info.pMultisampleState = &samples;
        info.pColorBlendState = &blending, info.pDynamicState = &dynamic;

        const hotshade_resolved stages[] = {resolved_[0], resolved_[1]};
        auto config = sized<hotshade_pipeline_config>();
        config.resolved = stages, config.resolved_count = 2, config.graphics = &info;
        hotshade::Pipeline pipeline;
        auto error = sized<hotshade_error>();
        require(hotshade_store_get(store_, &config, pipeline.out(), &error) == HOTSHADE_OK, error.message);
        return pipeline;
    }

    void bind(const hotshade_pipeline_info &pipeline, uint32_t stage, const hotshade_module &module,
              const hotshade_resolved_info &info) {
        if (uint32_t bytes = std::min(PUSH_BYTES, 4 * static_cast<uint32_t>(info.draw_word_count))) {
            vkCmdPushConstants(gpu_.commands, pipeline.layout, module.stage, stage * PUSH_BYTES, bytes,
                               info.draw_words);
        }
        if (module.binding_count == 0) {
            return;
        }
        const hotshade_binding &binding = module.bindings[0];
        std::vector<VkDescriptorBufferInfo> ranges;
        for (uint32_t index = 0; index < binding.count; index++) {
            auto buffer = sized<hotshade_buffer>();
            check(hotshade_resolved_get_buffer(resolved_[stage], index, &buffer));
            require(buffer.address < Gpu::MEMORY_BYTES, "a buffer lies outside guest memory");
            uint64_t bytes = std::clamp<uint64_t>(buffer.bytes, 1, Gpu::MEMORY_BYTES - buffer.address);
            ranges.push_back({gpu_.guest_buffer, buffer.address, bytes});
        }
        auto write = TYPED(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET);
        write.dstSet = gpu_.allocate(pipeline.sets[binding.set]), write.dstBinding = binding.binding;
        write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
        write.descriptorCount = binding.count, write.pBufferInfo = ranges.data();
        vkUpdateDescriptorSets(gpu_.device, 1, &write, 0, nullptr);
        vkCmdBindDescriptorSets(gpu_.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline.layout, binding.set, 1,
                                &write.dstSet, 0, nullptr);
    }
};

volatile std::sig_atomic_t is_interrupted;

} // namespace

int main(int argc, char **argv) {
    require(argc == 3 || argc == 4, "usage: recompiler CACHE PLUGINS [FRAMES]");
    std::signal(SIGINT, [](int signal) { is_interrupted = signal; });
    auto print_line = [](void *, uint32_t level, const char *message) {
        std::fprintf(stderr, "%s: %s\n", level <= HOTSHADE_LOG_WARNING ? "warning" : "note", message);
    };
    hotshade_set_log(print_line, nullptr, HOTSHADE_LOG_INFO);

    // The device comes first, so that it goes last.
    Gpu gpu;
    auto config = sized<hotshade_runtime_config>();
    config.cache_dir = argv[1], config.plugin_dir = argv[2];
    hotshade::Runtime runtime;
    check(hotshade_runtime_create(&config, runtime.out(), nullptr));
    check(hotshade_runtime_set_context(runtime, "title", "the example that draws"));
    Renderer renderer(gpu, runtime);

    std::memcpy(gpu.guest + VERTICES, CORNERS, sizeof CORNERS);
    std::memcpy(gpu.guest + CODE, VERTEX_CODE, sizeof VERTEX_CODE);
    hotshade::Shader vertex = renderer.create_shader(HOTSHADE_ROLE_VERTEX, CODE), pixels[MATERIALS];
    for (uint32_t material = 0; material < MATERIALS; material++) {
        auto code = pixel_code(40 * material);
        std::memcpy(gpu.guest + CODE, code.data(), sizeof code);
        pixels[material] = renderer.create_shader(HOTSHADE_ROLE_PIXEL, CODE);
    }
    // A loading screen.
    while (renderer.counters().prewarm_running) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    hotshade_store_counters loaded = renderer.counters();

    unsigned long frames = 0, wrong = 0, limit = argc == 4 ? std::strtoul(argv[3], nullptr, 10) : -1ul;
    for (; frames < limit && !is_interrupted; frames++) {
        const uint32_t material = frames % MATERIALS, red = frames % 256;
        gpu.begin_frame();
        renderer.draw({vertex, pixels[material]}, {{{VERTICES, 0, sizeof CORNERS, 0x31016FAC}, {channel(red)}}});
        gpu.end_frame(PICTURE);

        uint32_t picture[Gpu::SIDE * Gpu::SIDE], color = 0xFFFF0000 | 40 * material << 8 | red;
        std::memcpy(picture, gpu.guest + PICTURE, sizeof picture);
        for (uint32_t index = 0; index < std::size(picture); index++) {
            wrong += picture[index] != (index % Gpu::SIDE < Gpu::SIDE / 2 ? color : 0);
        }
        check(hotshade_runtime_add_output(runtime, picture, sizeof picture));
        check(hotshade_runtime_end_frame(runtime));
        std::this_thread::sleep_for(std::chrono::milliseconds(8));
    }

    auto counters = sized<hotshade_runtime_counters>();
    check(hotshade_runtime_get_counters(runtime, &counters));
    hotshade_store_counters ended = renderer.counters();
    auto number = [](uint64_t count) { return static_cast<unsigned long>(count); };
    std::printf(R"({"frames": %lu, "wrong": %lu, "compiles": %lu, "swaps": %lu, "prewarmed": %lu, "made_in_play": %lu})"
                "\n",
                frames, wrong, number(counters.compiles), number(counters.swaps),
                number(loaded.prewarm_done - loaded.prewarm_skipped),
                number(ended.driver_builds + ended.restored - loaded.driver_builds - loaded.restored));
    check(hotshade_runtime_shutdown(runtime, 60000));
    return wrong != 0;
}
