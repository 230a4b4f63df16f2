// Our recompiler.

#include <vulkan/vulkan_core.h>

#include "support.h"

#define STORE_SEVEN                                                                                                    \
    0x7E020287,                /* v_mov_b32 v1, 7 */                                                                   \
        0xE0700000, 0x80000100 /* buffer_store_dword v1, off, s[0:3], 0 */

static const uint32_t ONE_BUFFER[] = {RAW_BUFFER(DATA, 64)};

static Bench open_plain(void) { return open_bench(start((hotshade_runtime_config){0}, NULL)); }

static hotshade_buffer buffer_at(hotshade_resolved resolved, uint64_t address) {
    hotshade_buffer buffer = SIZED(hotshade_buffer);
    for (uint32_t index = 0; buffer.address != address; index++) {
        OK(hotshade_resolved_get_buffer(resolved, index, &buffer));
    }
    return buffer;
}

CASE(a_request_is_a_list_of_programs_and_a_draw_links_two_stages) {
    POKE(CODE,
         0x34000084,             // v_lshlrev_b32 v0, 4, v0
         0xE0381000, 0x80000400, // buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 offen
         0xBF8C3F70,             // s_waitcnt vmcnt(0)
         0xF80008CF, 0x07060504, // exp pos0 v4, v5, v6, v7 done
         S_ENDPGM);
    POKE(CODE + 256,
         0x7E000200,             // v_mov_b32 v0, s0
         0xF800180F, 0x00000000, // exp mrt0 v0, v0, v0, v0 done vm
         S_ENDPGM);
    // The user SGPRs of both, the position's and the colour's format, and one that nobody knows.
    const hotshade_register registers[] = {
        {0xB12C, 4 << 1}, {0xB02C, 1 << 1}, {0x2870C, 4}, {0x28714, 9}, {0xFFFF0, 1}};
    hotshade_program programs[] = {
        SIZED(hotshade_program, .role = HOTSHADE_ROLE_VERTEX, .address = CODE),
        SIZED(hotshade_program, .role = HOTSHADE_ROLE_PIXEL, .address = CODE + 256, .code_bytes = 16),
    };
    Bench bench = open_plain();
    hotshade_shader_config config = compute_config(&bench, HOTSHADE_SCHEDULE_BACKGROUND);
    config.registers = registers, config.register_count = COUNT(registers);
    config.programs = programs, config.program_count = 2;
    // The frontend is given both, and this one takes them only apart.
    EQUAL(hotshade_shader_create(bench.runtime, &config, &(hotshade_shader){0}, &bench.error), HOTSHADE_MALFORMED);
    CHECK(strstr(bench.error.message, "a vertex shader cannot be compiled with a pixel shader"));

    config.program_count = 1;
    hotshade_shader vertex = create_shader(&bench, config);
    config.programs++;
    hotshade_draw_shader parts[] = {
        SIZED(hotshade_draw_shader, .shader = vertex, .layout = layout_in(0, 0, 64), .user_data = ONE_BUFFER,
              .user_data_count = 4, .resolved = bench.resolved),
        SIZED(hotshade_draw_shader, .shader = create_shader(&bench, config), .layout = layout_in(1, 64, 64),
              .user_data = &(uint32_t){0xC0105}, .user_data_count = 1, .resolved = bench.resolved),
    };
    hotshade_draw draw = SIZED(hotshade_draw, .shaders = parts, .shader_count = 2,
                               .color_targets = &(uint32_t){HOTSHADE_COLOR_FLOAT}, .color_target_count = 1);
    EQUAL(hotshade_resolve(bench.runtime, &draw, NULL), HOTSHADE_INVALID);
    CHECK(logged("given twice"));
    OK(hotshade_resolved_create(&parts[1].resolved));
    OK(hotshade_resolve(bench.runtime, &draw, NULL));
    EQUAL(buffer_at(parts[0].resolved, DATA).bytes, 64);
    hotshade_resolved_info info = info_of(parts[1].resolved);
    EQUAL(info.module_count, 1);
    EQUAL(info.draw_words[0], 0xC0105);
    EQUAL(info.color_masks[0], 0xF);
    EQUAL(info.color_masks[1], 0);
    EQUAL(module_of(parts[0].resolved, 0).stage, VK_SHADER_STAGE_VERTEX_BIT);
    EQUAL(module_of(parts[1].resolved, 0).stage, VK_SHADER_STAGE_FRAGMENT_BIT);
    EQUAL(hotshade_resolved_get_module(parts[1].resolved, 1, &SIZED(hotshade_module)), HOTSHADE_INVALID);

    // Roles are open numbers.
    config.schedule = HOTSHADE_SCHEDULE_NOW;
    for (programs[1].role = HOTSHADE_ROLE_GEOMETRY; programs[1].role < 9; programs[1].role++) {
        EQUAL(hotshade_shader_create(bench.runtime, &config, &(hotshade_shader){0}, NULL), HOTSHADE_UNSUPPORTED);
    }
    close_bench(&bench);
}

CASE(code_is_followed_and_copied_and_may_need_more_at_an_address) {
    Bench bench = open_plain();
    // It ends two pages on.
    POKE(CODE, 0xBF8207FF); // s_branch 2047
    POKE(CODE + 8192, STORE_SEVEN, S_ENDPGM);
    hotshade_shader_config config = compute_config(&bench, HOTSHADE_SCHEDULE_DEFERRED);
    hotshade_shader first = create_shader(&bench, config);
    poke_copier();
    hotshade_shader second = create_shader(&bench, config);
    OK(dispatch(&bench, first, ONE_BUFFER, 4));
    EQUAL(info_of(bench.resolved).buffer_count, 1);
    OK(dispatch(&bench, second, COPIER_USER_DATA, 2));
    EQUAL(info_of(bench.resolved).buffer_count, 3);

    POKE(CODE, 0xBE9E2104, S_ENDPGM);           // s_swappc_b64 s[30:31], s[4:5]
    POKE(CODE + 4096, STORE_SEVEN, 0xBE80201E); // s_setpc_b64 s[30:31]
    hotshade_register registers[] = {{COMPUTE_USER_DATA_0 + 4 * 4, 0x900000}, COMPUTE_REGISTERS};
    config.registers = registers, config.register_count = COUNT(registers);
    EQUAL(hotshade_shader_create(bench.runtime, &config, &first, &bench.error), HOTSHADE_NEEDS_CODE);
    CHECK(bench.error.address == 0x900000 && bench.error.offset == 0);
    registers[0].value = CODE + 4096;
    OK(dispatch(&bench, create_shader(&bench, config), (const uint32_t[]){RAW_BUFFER(DATA, 64), CODE + 4096}, 5));
    EQUAL(buffer_at(bench.resolved, DATA).usage, HOTSHADE_USAGE_WRITTEN);

    config.programs = &SIZED(hotshade_program, .address = 0x1000);
    EQUAL(hotshade_shader_create(bench.runtime, &config, &first, &bench.error), HOTSHADE_NEEDS_CODE);
    CHECK(bench.error.address == 0x1000 && bench.error.offset == HOTSHADE_NO_OFFSET);
    close_bench(&bench);
}

// The first operand of the module's LocalSize.
static uint32_t workgroup_width(hotshade_module module) {
    size_t at = 5;
    while (module.words[at] != (6 << 16 | 16) || module.words[at + 2] != 17) {
        CHECK((at += module.words[at] >> 16) < module.word_count);
    }
    return module.words[at + 3];
}

CASE(a_registration_is_deferred_hurried_and_repeated_with_late_state_for_another_device) {
    poke_copier();
    Bench bench = open_plain();
    hotshade_shader early = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_DEFERRED));
    OK(hotshade_runtime_flush(bench.runtime, PATIENCE_MS));
    EQUAL(counters(bench.runtime).compiles, 0);
    OK(hotshade_shader_hurry(early));
    OK(hotshade_runtime_flush(bench.runtime, PATIENCE_MS));
    EQUAL(counters(bench.runtime).compiles, 1);

    POKE(CODE, S_ENDPGM);
    const hotshade_register final[] = {COMPUTE_REGISTERS, {COMPUTE_NUM_THREAD_X, 64}};
    const hotshade_feature features[] = {{"bound-buffers", 8}, {"buffer-alignment", 1024}};
    hotshade_shader_config config =
        SIZED(hotshade_shader_config, .code_of = early, .registers = final, .register_count = COUNT(final));
    OK(hotshade_target_create(&SIZED(hotshade_target_config, .features = features, .feature_count = 2), &config.target,
                              NULL));
    hotshade_shader late = create_shader(&bench, config);
    OK(hotshade_target_release(config.target));
    OK(dispatch(&bench, late, COPIER_USER_DATA, 2));
    EQUAL(workgroup_width(module_of(bench.resolved, 0)), 64);
    for (uint32_t index = 0; index < 3; index++) {
        hotshade_buffer buffer = SIZED(hotshade_buffer);
        OK(hotshade_resolved_get_buffer(bench.resolved, index, &buffer));
        EQUAL(buffer.address, DATA);
    }
    OK(dispatch(&bench, early, COPIER_USER_DATA, 2));
    EQUAL(workgroup_width(module_of(bench.resolved, 0)), 1);
    close_bench(&bench);
}

static Bench inner;
static hotshade_shader inner_shader;

static void draw_meanwhile(void *unused) {
    (void)unused;
    OK(dispatch(&inner, inner_shader, COPIER_USER_DATA, 2));
    OK(hotshade_runtime_end_frame(inner.runtime));
    OK(hotshade_runtime_flush(inner.runtime, PATIENCE_MS));
}

static void wait_for_another_draw(void) {
    on_read = NULL;
    on_threads(1, draw_meanwhile, NULL);
    draw_meanwhile(NULL);
}

static uint64_t bytes_within(const hotshade_range *ranges, size_t count, uint64_t start, uint64_t end) {
    uint64_t bytes = 0;
    for (size_t index = 0; index < count; index++) {
        CHECK(ranges[index].start >= start && ranges[index].end <= end);
        bytes += ranges[index].end - ranges[index].start;
    }
    return bytes;
}

CASE(a_read_may_wait_or_fail_and_the_read_set_comes_back) {
    poke_copier();
    Bench bench = open_plain();
    inner = open_bench(bench.runtime);
    inner_shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_DEFERRED));
    on_read = wait_for_another_draw;
    OK(dispatch(&bench, inner_shader, COPIER_USER_DATA, 2));
    hotshade_resolved_info info = info_of(bench.resolved);
    CHECK(counters(bench.runtime).frames == 2 && info.failed_read_count == 0);
    EQUAL(bytes_within(info.reads, info.read_count, TABLE, TABLE + 48), 48);

    OK(dispatch(&bench, inner_shader, (const uint32_t[]){0x5000}, 1));
    info = info_of(bench.resolved);
    EQUAL(bytes_within(info.failed_reads, info.failed_read_count, 0x5000, 0x5030), 48);
    hotshade_buffer buffer = SIZED(hotshade_buffer);
    OK(hotshade_resolved_get_buffer(bench.resolved, 0, &buffer));
    EQUAL(buffer.bytes, 0);
    close_bench(&bench);
}

// Whether the module has an OpDecorate with this decoration and value.
static bool is_decorated(hotshade_module module, uint32_t decoration, uint32_t value) {
    for (size_t at = 5; at < module.word_count; at += module.words[at] >> 16) {
        if (module.words[at] == (4 << 16 | 71) && module.words[at + 2] == decoration && module.words[at + 3] == value) {
            return true;
        }
    }
    return false;
}

CASE(the_emulator_dictates_bindings_and_learns_how_each_resource_is_used) {
    enum { BINDING = 33, DESCRIPTOR_SET = 34 };
    poke_copier();
    Bench bench = open_plain();
    hotshade_shader_config config = compute_config(&bench, HOTSHADE_SCHEDULE_NOW);
    OK(dispatch(&bench, create_shader(&bench, config), COPIER_USER_DATA, 2));
    hotshade_module module = module_of(bench.resolved, 0);
    CHECK(is_decorated(module, DESCRIPTOR_SET, 2) && is_decorated(module, BINDING, 10) && module.binding_count == 1);
    EQUAL(memcmp(module.bindings, &(hotshade_binding){HOTSHADE_BINDING_BUFFERS, 2, 10, 3}, sizeof(hotshade_binding)),
          0);
    hotshade_buffer source = buffer_at(bench.resolved, DATA), copy = buffer_at(bench.resolved, DATA + 256);
    CHECK(source.usage == HOTSHADE_USAGE_READ && source.bytes == 64 && source.descriptor[3] == 0x31016FAC);
    CHECK(copy.usage == HOTSHADE_USAGE_WRITTEN && copy.bytes == 128);
    EQUAL(buffer_at(bench.resolved, DATA + 512).usage,
          HOTSHADE_USAGE_READ | HOTSHADE_USAGE_WRITTEN | HOTSHADE_USAGE_ATOMIC);

    POKE(CODE,
         0x7E020280,             // v_mov_b32 v1, 0
         0xDC708000, 0x00000100, // global_store_dword v0, v1, s[0:1]
         S_ENDPGM);
    OK(dispatch(&bench, create_shader(&bench, config), (const uint32_t[]){DATA}, 1));
    EQUAL(info_of(bench.resolved).pointer_usage, HOTSHADE_USAGE_WRITTEN);
    CHECK(is_decorated(module_of(bench.resolved, 0), BINDING, 10 + HOTSHADE_BINDING_RANGE_TABLE));

    POKE(CODE,
         0xF09C0F08, 0x00400400, // image_sample_lz v[4:7], v[0:1], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D
         0xBF8C3F70,             // s_waitcnt vmcnt(0)
         0xF0200F08, 0x00000400, // image_store v[4:7], v[0:1], s[0:7] dmask:0xf dim:SQ_RSRC_IMG_2D
         S_ENDPGM);
    // A 2D image of format 56, which is 8_8_8_8_UNORM, and then a sampler.
    const uint32_t descriptors[] = {DATA >> 8, 56 << 20, 0, 9u << 28 | 0xFAC, 0, 0, 0, 0, 0x92, 0, 0, 0};
    OK(dispatch(&bench, create_shader(&bench, config), descriptors, COUNT(descriptors)));
    hotshade_resolved_info info = info_of(bench.resolved);
    CHECK(info.image_count == 2 && info.sampler_count == 1 && info.unbound_count == 0 && info.pointer_usage == 0);
    uint32_t usages = 0;
    for (uint32_t index = 0; index < 2; index++) {
        hotshade_image image = SIZED(hotshade_image);
        OK(hotshade_resolved_get_image(bench.resolved, index, &image));
        bool is_stored = image.usage == HOTSHADE_USAGE_WRITTEN;
        usages |= image.usage;
        EQUAL(image.descriptor_type, is_stored ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE);
        CHECK(image.storage_format == (is_stored ? 56u : 0u) && image.view_type == VK_IMAGE_VIEW_TYPE_2D);
        CHECK(image.view_count == 1 && memcmp(image.descriptor, descriptors, sizeof image.descriptor) == 0);
        CHECK(image.binding == 15 + index && is_decorated(module_of(bench.resolved, 0), BINDING, image.binding));
    }
    EQUAL(usages, HOTSHADE_USAGE_READ | HOTSHADE_USAGE_WRITTEN);
    hotshade_sampler sampler = SIZED(hotshade_sampler);
    OK(hotshade_resolved_get_sampler(bench.resolved, 0, &sampler));
    CHECK(sampler.descriptor[0] == 0x92 && sampler.flags == 0);
    close_bench(&bench);
}

CASE(unsupported_is_an_ordinary_result_on_which_the_emulator_falls_back) {
    poke_copier();
    Bench bench = open_plain();
    hotshade_shader_config config = compute_config(&bench, HOTSHADE_SCHEDULE_NOW);
    hotshade_shader good = create_shader(&bench, config), bad;
    POKE(CODE, 0xBF800000, 0xBF8B0001, S_ENDPGM); // s_nop 0; s_setkill 1
    EQUAL(hotshade_shader_create(bench.runtime, &config, &bad, &bench.error), HOTSHADE_UNSUPPORTED);
    CHECK(bench.error.offset == 4 && strstr(bench.error.message, "s_setkill") && !logged("level 1"));
    use(bench.runtime, define(bench.runtime, "fallback", 1), 1, 0);

    // A refusal at a draw leaves no earlier module to be drawn by mistake.
    OK(dispatch(&bench, good, COPIER_USER_DATA, 2));
    hotshade_layout whole = bench.layout;
    OK(hotshade_layout_create(&SIZED(hotshade_layout_config), &bench.layout, NULL));
    EQUAL(dispatch(&bench, good, COPIER_USER_DATA, 2), HOTSHADE_MALFORMED);
    EQUAL(hotshade_resolved_get_info(bench.resolved, &SIZED(hotshade_resolved_info)), HOTSHADE_INVALID);
    bench.layout = whole;
    OK(dispatch(&bench, good, COPIER_USER_DATA, 2));
    close_bench(&bench);
}

CASE(a_result_that_is_reused_goes_out_of_date_at_a_swap) {
    poke_copier();
    Bench bench = open_bench(start((hotshade_runtime_config){0}, ""));
    hotshade_shader shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_NOW));
    OK(dispatch(&bench, shader, COPIER_USER_DATA, 2));
    OK(hotshade_resolved_touch(bench.resolved));
    write_file("plugins/hotshade.toml", "passes = []");
    EVENTUALLY(hotshade_resolved_touch(bench.resolved) == HOTSHADE_OUTDATED);
    EVENTUALLY(dispatch(&bench, shader, COPIER_USER_DATA, 2) == HOTSHADE_OK &&
               hotshade_resolved_touch(bench.resolved) == HOTSHADE_OK);
    EQUAL(counters(bench.runtime).compiles, 2);

    OK(hotshade_cache_set_memory_budget(bench.runtime, 1));
    CHECK(counters(bench.runtime).resident_bytes > 0);
    OK(hotshade_resolved_clear(bench.resolved));
    EVENTUALLY(counters(bench.runtime).resident_bytes == 0);
    close_bench(&bench);
}
