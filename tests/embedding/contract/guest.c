// A guest's memory, and the calls that take its shaders. Code is as llvm-mc assembles it for gfx1013.

#include "support.h"

static unsigned char memory[GUEST_BYTES];
void (*on_read)(void);
const uint32_t COPIER_USER_DATA[2] = {TABLE, 0};

void poke(uint64_t address, const uint32_t *words, size_t bytes) {
    memcpy(memory + (address - GUEST_BASE), words, bytes);
}

bool read_guest(void *user, uint64_t address, void *bytes, size_t count) {
    CHECK(user == memory);
    migrate();
    if (on_read) {
        on_read();
    }
    if (address < GUEST_BASE || address + count > GUEST_BASE + GUEST_BYTES) {
        return false;
    }
    memcpy(bytes, memory + (address - GUEST_BASE), count);
    return true;
}

void poke_copier(void) {
    POKE(CODE,
         0xF4080100, 0xFA000000, // s_load_dwordx4 s[4:7], s[0:1], 0x0
         0xF4080200, 0xFA000010, // s_load_dwordx4 s[8:11], s[0:1], 0x10
         0xF4080300, 0xFA000020, // s_load_dwordx4 s[12:15], s[0:1], 0x20
         0x34000082,             // v_lshlrev_b32 v0, 2, v0
         0xBF8CC07F,             // s_waitcnt lgkmcnt(0)
         0xE0301000, 0x80010100, // buffer_load_dword v1, v0, s[4:7], 0 offen
         0xBF8C3F70,             // s_waitcnt vmcnt(0)
         0xE0701000, 0x80020100, // buffer_store_dword v1, v0, s[8:11], 0 offen
         0xE0C80000, 0x80030100, // buffer_atomic_add v1, off, s[12:15], 0
         S_ENDPGM);
    POKE(TABLE, RAW_BUFFER(DATA, 64), RAW_BUFFER(DATA + 256, 128), RAW_BUFFER(DATA + 512, 16));
}

hotshade_layout layout_in(uint32_t set, uint32_t push_offset, uint32_t push_bytes) {
    hotshade_binding places[HOTSHADE_BINDING_IMAGES + 1];
    for (uint32_t role = 0; role < COUNT(places); role++) {
        places[role] = (hotshade_binding){.role = role, .set = set, .binding = 10 + role};
    }
    hotshade_layout_config config = SIZED(hotshade_layout_config, .bindings = places, .binding_count = COUNT(places),
                                          .push_offset = push_offset, .push_bytes = push_bytes);
    hotshade_layout layout;
    OK(hotshade_layout_create(&config, &layout, NULL));
    return layout;
}

Bench open_bench(hotshade_runtime runtime) {
    const hotshade_feature features[] = {
        {"subgroup-sizes", 32}, {"shared-bytes", 32 << 10}, {"bound-buffers", 8},       {"buffer-alignment", 16},
        {"bound-images", 8},    {"bound-samplers", 8},      {"bufferDeviceAddress", 1}, {"shaderInt64", 1},
    };
    Bench bench = {.runtime = runtime, .layout = layout_in(2, 0, 128), .error = SIZED(hotshade_error)};
    hotshade_target_config config =
        SIZED(hotshade_target_config, .features = features, .feature_count = COUNT(features));
    OK(hotshade_target_create(&config, &bench.target, NULL));
    OK(hotshade_resolved_create(&bench.resolved));
    return bench;
}

void close_bench(Bench *bench) {
    OK(hotshade_resolved_release(bench->resolved));
    OK(hotshade_layout_release(bench->layout));
    OK(hotshade_target_release(bench->target));
    stop(bench->runtime);
}

hotshade_shader_config compute_config(const Bench *bench, uint32_t schedule) {
    static const hotshade_program program = {.size = sizeof program, .address = CODE, .role = HOTSHADE_ROLE_COMPUTE};
    static const hotshade_register registers[] = {COMPUTE_REGISTERS};
    return SIZED(hotshade_shader_config, .programs = &program, .program_count = 1, .registers = registers,
                 .register_count = COUNT(registers), .target = bench->target, .read = read_guest, .user = memory,
                 .schedule = schedule);
}

hotshade_shader create_shader(Bench *bench, hotshade_shader_config config) {
    hotshade_shader shader;
    hotshade_status status = hotshade_shader_create(bench->runtime, &config, &shader, &bench->error);
    check_equal(status, HOTSHADE_OK, bench->error.message, __FILE__, __LINE__);
    return shader;
}

hotshade_status dispatch(Bench *bench, hotshade_shader shader, const uint32_t *user_data, size_t count) {
    hotshade_draw_shader part = SIZED(hotshade_draw_shader, .shader = shader, .layout = bench->layout,
                                      .user_data = user_data, .user_data_count = count, .resolved = bench->resolved);
    hotshade_draw draw = SIZED(hotshade_draw, .shaders = &part, .shader_count = 1, .read = read_guest, .user = memory);
    return hotshade_resolve(bench->runtime, &draw, &bench->error);
}

hotshade_resolved_info info_of(hotshade_resolved resolved) {
    hotshade_resolved_info info = SIZED(hotshade_resolved_info);
    OK(hotshade_resolved_get_info(resolved, &info));
    return info;
}

hotshade_module module_of(hotshade_resolved resolved, uint32_t index) {
    hotshade_module module = SIZED(hotshade_module);
    OK(hotshade_resolved_get_module(resolved, index, &module));
    EQUAL(module.words[0], 0x07230203);
    return module;
}
