// We run inside the game's process.

#include <xmmintrin.h>

#include "support.h"

#ifdef __linux__
#include <dirent.h>
#include <unistd.h>
#endif

// Nothing folds this chain, whose every link needs the one before.
static void poke_long_shader(void) {
    uint64_t address = CODE;
    POKE(address, 0xE0301000, 0x80000100); // buffer_load_dword v1, v0, s[0:3], 0 offen
    for (address += 8; address < CODE + 12000; address += 12) {
        POKE(address,
             0xD5690001, 0x00020301, // v_mul_lo_u32 v1, v1, v1
             0x4A020287);            // v_add_nc_u32 v1, 7, v1
    }
    POKE(address, 0xE0700000, 0x80000100, S_ENDPGM); // buffer_store_dword v1, off, s[0:3], 0
}

static void play_a_session(void) {
    hotshade_trace trace;
    OK(hotshade_trace_create(&SIZED(hotshade_trace_config, .file = "own.zst"), &trace, NULL));
    hotshade_runtime_config config = {.cache_dir = "cache", .trace_file = "play.zst", .memory_budget = 2 * ENTRY_BYTES};
    Bench bench = open_bench(start(config, ""));
    migrate();
    hotshade_kind kind = define(bench.runtime, "words", 1);
    hotshade_entry held = hold(bench.runtime, kind, 100, 0);
    hotshade_transaction transaction;
    OK(hotshade_transaction_create(bench.runtime, &transaction));
    for (uint32_t number = 0; number < 8; number++) {
        use(bench.runtime, kind, number % 4, 0);
        OK(hotshade_runtime_end_frame(bench.runtime));
        OK(hotshade_trace_record(trace, &SIZED(hotshade_event, .what = HOTSHADE_EVENT_FRAME)));
    }
    OK(put(transaction, key_of(bench.runtime, kind, 200), 200));
    migrate();
    OK(hotshade_transaction_commit(transaction));
    OK(hotshade_runtime_flush(bench.runtime, PATIENCE_MS));
    OK(look_up(bench.runtime, key_of(bench.runtime, kind, 200), 0));
    CHECK(counters(bench.runtime).reloads > 0);
    OK(hotshade_cache_set_memory_budget(bench.runtime, 0));

    void (*const pokes[])(void) = {poke_long_shader, poke_copier};
    const uint32_t user_data[][4] = {{RAW_BUFFER(DATA, 64)}, {TABLE}};
    for (int index = 0; index < 2; index++) {
        pokes[index]();
        hotshade_shader shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_NOW));
        OK(dispatch(&bench, shader, user_data[index], 4));
        migrate();
        CHECK(index == 1 ? info_of(bench.resolved).buffer_count == 3 : module_of(bench.resolved, 0).word_count > 8000);
        OK(hotshade_shader_release(shader));
    }
    check_entry(held, 100);
    OK(hotshade_entry_release(held));
    OK(hotshade_trace_release(trace));
    close_bench(&bench);
}

CASE(calls_come_from_a_small_fiber_that_changes_threads_even_within_callbacks) {
    on_fiber(play_a_session);
    // Now all comes from disk.
    on_fiber(play_a_session);
}

#define DEFAULT_FLOATS 0x1F80
#define STICKY_FLAGS 0x3F
// Flushes denormals, rounds towards zero, traps on every exception, and has one flag raised.
#define GUEST_FLOATS 0xE041

static atomic_int checked_callbacks;

static void check_default_floats(void) {
    EQUAL(_mm_getcsr() & ~STICKY_FLAGS, DEFAULT_FLOATS);
    checked_callbacks++;
}

static uint64_t compile_under(unsigned state) {
    _mm_setcsr(state);
    Bench bench = open_bench(start((hotshade_runtime_config){0}, ""));
    // Denormals are kept.
    const hotshade_register registers[] = {COMPUTE_REGISTERS, {COMPUTE_PGM_RSRC1, 0xF0 << 12}};
    hotshade_shader_config config = compute_config(&bench, HOTSHADE_SCHEDULE_NOW);
    config.registers = registers, config.register_count = COUNT(registers);
    hotshade_shader shader = create_shader(&bench, config);
    OK(dispatch(&bench, shader, (const uint32_t[]){RAW_BUFFER(DATA, 64)}, 4));
    use(bench.runtime, define(bench.runtime, "words", 1), 1, 0);
    OK(hotshade_runtime_end_frame(bench.runtime));
    hotshade_module module = module_of(bench.resolved, 0);
    bool has_product = false;
    for (size_t index = 0; index < module.word_count; index++) {
        has_product |= module.words[index] == 0x40100001;
    }
    CHECK(has_product);
    OK(hotshade_shader_release(shader));
    close_bench(&bench);
    EQUAL(_mm_getcsr(), state);
    _mm_setcsr(DEFAULT_FLOATS);
    return module.hash[0];
}

CASE(the_guests_floating_point_state_changes_nothing_and_is_restored) {
    // The product rounds to 0x40100001, and towards zero to 0x40100000.
    POKE(CODE,
         0x7E0202FF, 0x3FC00001, // v_mov_b32 v1, 0x3FC00001
         0x100202FF, 0x3FC00000, // v_mul_f32 v1, 1.5, v1
         0xE0700000, 0x80000100, // buffer_store_dword v1, off, s[0:3], 0
         0x7E0202FF, 0x00400000, // v_mov_b32 v1, 0x400000
         0x100202F0,             // v_mul_f32 v1, 0.5, v1
         0xE0700004, 0x80000100, // buffer_store_dword v1, off, s[0:3], 0 offset:4
         S_ENDPGM);
    on_read = check_default_floats;
    EQUAL(compile_under(GUEST_FLOATS), compile_under(DEFAULT_FLOATS));
    CHECK(checked_callbacks >= 2);
}

#define UNTRIED "without trying it in a helper"

static void load_a_module(const char *helper_file) {
    make_folder("plugins");
    install_policy("spirv_eviction", "plugins");
    hotshade_runtime_config config = {.cache_dir = "cache", .helper_file = helper_file};
    hotshade_runtime runtime = start(config, "[policy]\nresidency = \"spirv-eviction\"");
    char status[1 << 16] = "";
    FILE *file = fopen("plugins/hotshade.status.json", "r");
    CHECK(file && fread(status, 1, sizeof status - 1, file) && fclose(file) == 0);
    CHECK(strstr(status, "policy_spirv_eviction") && !strstr(status, "\"refused\""));
    stop(runtime);
}

CASE(the_helper_is_found_from_the_library_and_not_from_the_game) {
    load_a_module(NULL);
    EQUAL(logged(UNTRIED), 0);
}

CASE(without_the_helper_a_module_loads_and_the_log_says_so) {
    load_a_module("no-such-helper");
    CHECK(logged(UNTRIED) == 1 && logged("no-such-helper"));
}

static hotshade_runtime left_running;

static void release_at_exit(void) { OK(hotshade_runtime_release(left_running)); }

static void never_return(void *unused) {
    static atomic_int threads;
    (void)unused;
    // The first is the one that starts the runtime.
    while (threads++ > 0) {
        nap();
    }
}

CASE(a_flush_is_enough_and_an_exit_waits_for_nothing) {
    hotshade_runtime first = start((hotshade_runtime_config){.cache_dir = "cache"}, NULL);
    use(first, define(first, "words", 1), 1, 0);
    OK(hotshade_runtime_flush(first, PATIENCE_MS));
    hotshade_runtime second = start((hotshade_runtime_config){.cache_dir = "cache"}, NULL);
    OK(look_up(second, key_of(second, define(second, "words", 1), 1), 0));
    stop(second);

    // The threads of this one are as good as gone, and those of the first are still running.
    hotshade_runtime_config config =
        SIZED(hotshade_runtime_config, .on_thread_start = never_return, .plugin_timeout_ms = 1);
    OK(hotshade_runtime_create(&config, &left_running, NULL));
    atexit(release_at_exit);
}

#ifdef __linux__

// GCC ships no header for it.
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t), void (*)(const volatile void *));

static _Thread_local int allocations;

static void note_allocation(const volatile void *block, size_t bytes) { (void)block, (void)bytes, allocations++; }

static void ignore_free(const volatile void *block) { (void)block; }

CASE(a_draw_that_finds_all_in_memory_allocates_nothing) {
    poke_copier();
    Bench bench = open_bench(start((hotshade_runtime_config){0}, NULL));
    hotshade_shader shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_NOW));
    hotshade_kind kind = define(bench.runtime, "words", 1);
    hotshade_key key = key_of(bench.runtime, kind, 1);
    use(bench.runtime, kind, 1, 0);
    CHECK(__sanitizer_install_malloc_and_free_hooks(note_allocation, ignore_free));
    for (int draw = 0; draw < 10; draw++) {
        allocations = 0;
        OK(dispatch(&bench, shader, COPIER_USER_DATA, 2));
        CHECK(info_of(bench.resolved).read_count > 0 && module_of(bench.resolved, 0).binding_count == 1);
        OK(hotshade_resolved_get_buffer(bench.resolved, 0, &SIZED(hotshade_buffer)));
        OK(hotshade_resolved_touch(bench.resolved));
        OK(look_up(bench.runtime, key, 0));
        EQUAL(allocations > 0, draw == 0);
    }
    close_bench(&bench);
}

static atomic_int hooked_ids[256], hooked_count, makers;

static void read_name(int id, char name[32]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", id);
    FILE *file = fopen(path, "r");
    if (!file || !fgets(name, 32, file)) {
        name[0] = 0;
    }
    CHECK(!file || fclose(file) == 0);
}

static void note_thread(void *user) {
    char name[32];
    CHECK(user == &hooked_count);
    read_name(gettid(), name);
    makers += strcmp(name, "hotshade-new\n") == 0 || strcmp(name, "hotshade-probe\n") == 0;
    hooked_ids[hooked_count++] = gettid();
}

// Counts the threads whose name begins so, and that have or have not run the hook.
static int count_threads(const char *prefix, bool are_hooked) {
    int count = 0;
    DIR *listing = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(listing));) {
        int id = atoi(task->d_name);
        char name[32];
        bool is_hooked = false;
        for (int index = 0; index < hooked_count; index++) {
            is_hooked |= hooked_ids[index] == id;
        }
        read_name(id, name);
        count += id != 0 && id != getpid() && is_hooked == are_hooked && strncmp(name, prefix, strlen(prefix)) == 0;
    }
    closedir(listing);
    return count;
}

CASE(the_host_sets_the_workers_hears_of_each_thread_and_a_shutdown_ends_them) {
    make_folder("plugins");
    install_policy("spirv_eviction", "plugins");
    hotshade_runtime_config config = {.cache_dir = "cache", .trace_file = "play.jsonl", .workers = 5,
                                      .on_thread_start = note_thread, .user = &hooked_count};
    hotshade_runtime runtime = start(config, "[policy]\nresidency = \"spirv-eviction\"");
    EVENTUALLY(count_threads("hotshade-compil", true) == 5 &&
               count_threads("", false) == count_threads("notify", false));
    CHECK(makers >= 2);
    OK(hotshade_runtime_shutdown(runtime, PATIENCE_MS));
    EVENTUALLY(count_threads("", true) + count_threads("", false) == 0);
    OK(hotshade_runtime_release(runtime));
}

#endif
