// The rules at the top of hotshade.h, and the first step of adoption.

#include "support.h"

// Gives every function that takes a handle this one, with all else in order.
static void refuse_everywhere(uint64_t id) {
#define REFUSED(call) EQUAL(call, HOTSHADE_BAD_HANDLE)
    hotshade_trace trace = {id};
    REFUSED(hotshade_trace_record(trace, &SIZED(hotshade_event, .what = HOTSHADE_EVENT_FRAME)));
    REFUSED(hotshade_trace_flush(trace));
    REFUSED(hotshade_trace_release(trace));

    hotshade_runtime runtime = {id};
    hotshade_key key = {.kind = {id}};
    REFUSED(hotshade_runtime_end_frame(runtime));
    REFUSED(hotshade_runtime_mark(runtime, "mark"));
    REFUSED(hotshade_runtime_set_context(runtime, "key", "value"));
    REFUSED(hotshade_runtime_add_gpu_time(runtime, 1));
    REFUSED(hotshade_runtime_add_output(runtime, "x", 1));
    REFUSED(hotshade_runtime_get_counters(runtime, &SIZED(hotshade_runtime_counters)));
    REFUSED(hotshade_runtime_flush(runtime, 0));
    REFUSED(hotshade_runtime_shutdown(runtime, 0));
    REFUSED(hotshade_runtime_release(runtime));
    REFUSED(hotshade_cache_define(runtime, &SIZED(hotshade_kind_config, .name = "kind"), &(hotshade_kind){0}, NULL));
    REFUSED(hotshade_cache_make_key(runtime, key.kind, NULL, 0, &(hotshade_key){0}));
    REFUSED(hotshade_cache_get(runtime, &SIZED(hotshade_fetch, .key = key), &(hotshade_entry){0}, NULL));
    REFUSED(hotshade_cache_register(runtime, &key, 1, &(uint32_t){0}));
    REFUSED(hotshade_cache_get_size(runtime, &key, &(uint64_t){0}));
    REFUSED(hotshade_cache_remove(runtime, &key));
    REFUSED(hotshade_cache_outdate(runtime));
    REFUSED(hotshade_cache_set_memory_budget(runtime, 1));
    REFUSED(hotshade_cache_set_prewarming(runtime, true));
    REFUSED(hotshade_entry_get_info((hotshade_entry){id}, &SIZED(hotshade_entry_info)));
    REFUSED(hotshade_entry_touch((hotshade_entry){id}));
    REFUSED(hotshade_entry_release((hotshade_entry){id}));
    REFUSED(hotshade_transaction_create(runtime, &(hotshade_transaction){0}));
    REFUSED(hotshade_transaction_put((hotshade_transaction){id}, &SIZED(hotshade_item, .key = key)));
    REFUSED(hotshade_transaction_commit((hotshade_transaction){id}));
    REFUSED(hotshade_transaction_release((hotshade_transaction){id}));

    hotshade_resolved resolved = {id};
    REFUSED(hotshade_target_get_feature((hotshade_target){id}, "shaderInt64", &(uint64_t){0}));
    REFUSED(hotshade_target_release((hotshade_target){id}));
    REFUSED(hotshade_layout_release((hotshade_layout){id}));
    REFUSED(hotshade_shader_create(runtime, &SIZED(hotshade_shader_config), &(hotshade_shader){0}, NULL));
    REFUSED(hotshade_shader_hurry((hotshade_shader){id}));
    REFUSED(hotshade_shader_release((hotshade_shader){id}));
    REFUSED(hotshade_resolve(runtime, &SIZED(hotshade_draw), NULL));
    REFUSED(hotshade_resolved_get_info(resolved, &SIZED(hotshade_resolved_info)));
    REFUSED(hotshade_resolved_get_module(resolved, 0, &SIZED(hotshade_module)));
    REFUSED(hotshade_resolved_get_buffer(resolved, 0, &SIZED(hotshade_buffer)));
    REFUSED(hotshade_resolved_get_image(resolved, 0, &SIZED(hotshade_image)));
    REFUSED(hotshade_resolved_get_sampler(resolved, 0, &SIZED(hotshade_sampler)));
    REFUSED(hotshade_resolved_touch(resolved));
    REFUSED(hotshade_resolved_clear(resolved));
    REFUSED(hotshade_resolved_release(resolved));

    hotshade_store store = {id};
    REFUSED(hotshade_store_create(runtime, &SIZED(hotshade_store_config), &(hotshade_store){0}, NULL));
    REFUSED(hotshade_store_get(store, &SIZED(hotshade_pipeline_config), &(hotshade_pipeline){0}, NULL));
    REFUSED(hotshade_store_prewarm(store, (hotshade_target){0}));
    REFUSED(hotshade_store_cancel_prewarm(store));
    REFUSED(hotshade_store_get_counters(store, &SIZED(hotshade_store_counters)));
    REFUSED(hotshade_store_shutdown(store, 0));
    REFUSED(hotshade_store_release(store));
    REFUSED(hotshade_pipeline_get_info((hotshade_pipeline){id}, &SIZED(hotshade_pipeline_info)));
    REFUSED(hotshade_pipeline_release((hotshade_pipeline){id}));
}

CASE(a_null_stale_or_foreign_handle_is_an_error_that_the_log_explains) {
    poke_copier();
    Bench old = open_bench(start((hotshade_runtime_config){0}, NULL));
    hotshade_kind old_kind = define(old.runtime, "spirv", 1);
    hotshade_entry entry = hold(old.runtime, old_kind, 1, 0);
    hotshade_shader shader = create_shader(&old, compute_config(&old, HOTSHADE_SCHEDULE_DEFERRED));

    Bench other = open_bench(start((hotshade_runtime_config){0}, NULL));
    hotshade_kind kind = define(other.runtime, "spirv", 1);
    EQUAL(look_up(other.runtime, key_of(old.runtime, old_kind, 1), 0), HOTSHADE_BAD_HANDLE);
    EQUAL(dispatch(&other, shader, NULL, 0), HOTSHADE_BAD_HANDLE);
    CHECK(strstr(other.error.message, "another runtime's"));

    OK(hotshade_entry_release(entry));
    OK(hotshade_shader_release(shader));
    close_bench(&old);
    // It takes the place that the old one had.
    hotshade_entry later = hold(other.runtime, kind, 2, 0);
    const uint64_t ids[] = {0,         ~0ull,         kind.id,       old.runtime.id, entry.id,
                            shader.id, old.target.id, old.layout.id, old.resolved.id};
    for (size_t index = 0; index < COUNT(ids); index++) {
        refuse_everywhere(ids[index]);
    }
    CHECK(logged("level 1: hotshade_runtime_end_frame: the runtime handle is null"));
    CHECK(logged("level 1: hotshade_entry_touch: the entry handle has been released"));
    CHECK(logged("level 1: hotshade_shader_hurry: the shader handle is not of that type"));
    check_entry(later, 2);
    OK(hotshade_entry_release(later));
    close_bench(&other);

    OK(hotshade_set_log(NULL, NULL, HOTSHADE_LOG_DEBUG));
    int lines = logged("\n");
    refuse_everywhere(0);
    EQUAL(logged("\n"), lines);
}

CASE(structs_of_a_later_version_work_and_sizes_that_no_version_had_do_not) {
    EQUAL(hotshade_get_api_version(), HOTSHADE_API_VERSION);
    hotshade_runtime runtime;
    hotshade_error error = SIZED(hotshade_error);
    hotshade_runtime_config config = {.size = sizeof &config, .cache_dir = "cache"};
    EQUAL(hotshade_runtime_create(&config, &runtime, NULL), HOTSHADE_INVALID);
    config.size = sizeof config;
    OK(hotshade_runtime_create(&config, &runtime, NULL));
    OK(hotshade_runtime_end_frame(runtime));

    struct {
        hotshade_runtime_counters known;
        uint64_t added;
    } out = {{.size = sizeof out.known, .hits = 77}, 78};
    OK(hotshade_runtime_get_counters(runtime, &out.known));
    CHECK(out.known.frames == 1 && out.known.hits == 0 && out.added == 78);
    out.known.size = sizeof out;
    OK(hotshade_runtime_get_counters(runtime, &out.known));
    CHECK(out.known.size == sizeof out && out.known.hits == 0 && out.added == 0);
    stop(runtime);

    struct {
        hotshade_runtime_config known;
        uint64_t added;
    } later = {{.size = sizeof later}, 0};
    OK(hotshade_runtime_create(&later.known, &runtime, NULL));
    stop(runtime);
    later.added = 1;
    EQUAL(hotshade_runtime_create(&later.known, &runtime, &error), HOTSHADE_INVALID);
    CHECK(runtime.id == 0 && strstr(error.message, "a field that this version of hotshade lacks"));
}

CASE(bad_arguments_are_named) {
    hotshade_error error = SIZED(hotshade_error);
#define FAILS(call, wanted, cause) (EQUAL(call, wanted), CHECK(error.status == wanted && strstr(error.message, cause)))
#define START(...) hotshade_runtime_create(&SIZED(hotshade_runtime_config, __VA_ARGS__), &runtime, &error)
    hotshade_runtime runtime;
    write_file("file", "");
    FAILS(hotshade_runtime_create(NULL, &runtime, &error), HOTSHADE_INVALID, "config is null");
    FAILS(hotshade_runtime_create(&(hotshade_runtime_config){0}, &runtime, &error), HOTSHADE_INVALID, "size of 0");
    FAILS(hotshade_runtime_create(&SIZED(hotshade_runtime_config), NULL, &error), HOTSHADE_INVALID, "runtime is null");
    FAILS(START(.flags = 1u << 31), HOTSHADE_INVALID, "no flag 0x80000000");
    FAILS(START(.layer_count = 1), HOTSHADE_INVALID, "layer_dirs is null");
    FAILS(START(.workers = 1000), HOTSHADE_INVALID, "at most 256");
    FAILS(START(.cache_dir = "file"), HOTSHADE_SYSTEM, "cache folder file");

    OK(START(.cache_dir = "caché"));
    hotshade_kind kind = define(runtime, "twice", 1);
#define DEFINE(...) hotshade_cache_define(runtime, &SIZED(hotshade_kind_config, __VA_ARGS__), &kind, &error)
    FAILS(DEFINE(.name = "two words"), HOTSHADE_INVALID, "a kind's name");
    FAILS(DEFINE(.name = "\xFF"), HOTSHADE_INVALID, "not UTF-8");
    FAILS(DEFINE(.name = "twice"), HOTSHADE_INVALID, "twice");
    FAILS(DEFINE(.name = "kind", .codec = 9), HOTSHADE_INVALID, "no codec 9");

    hotshade_target_config target =
        SIZED(hotshade_target_config, .features = &(hotshade_feature){"rays", 1}, .feature_count = 1);
    FAILS(hotshade_target_create(&target, &(hotshade_target){0}, &error), HOTSHADE_INVALID, "no feature \"rays\"");
    hotshade_binding clash[] = {{.role = HOTSHADE_BINDING_BUFFERS}, {.role = HOTSHADE_BINDING_SAMPLERS}};
    hotshade_layout_config layout = SIZED(hotshade_layout_config, .bindings = clash, .binding_count = 2);
    FAILS(hotshade_layout_create(&layout, &(hotshade_layout){0}, &error), HOTSHADE_INVALID, "samplers at set 0");
    hotshade_store_config store = SIZED(hotshade_store_config, .device = &SIZED(hotshade_device));
    FAILS(hotshade_store_create(runtime, &store, &(hotshade_store){0}, &error), HOTSHADE_INVALID, "is null");
    stop(runtime);
}

CASE(what_is_held_outlives_its_runtime) {
    poke_copier();
    Bench bench = open_bench(start((hotshade_runtime_config){.cache_dir = "cache"}, NULL));
    hotshade_kind kind = define(bench.runtime, "spirv", 1);
    hotshade_entry entry = hold(bench.runtime, kind, 5, 0);
    hotshade_shader shader = create_shader(&bench, compute_config(&bench, HOTSHADE_SCHEDULE_NOW));
    OK(dispatch(&bench, shader, COPIER_USER_DATA, 2));
    hotshade_resolved resolved = bench.resolved;
    OK(hotshade_resolved_create(&bench.resolved));
    hotshade_transaction transaction;
    OK(hotshade_transaction_create(bench.runtime, &transaction));
    OK(put(transaction, key_of(bench.runtime, kind, 6), 6));
    close_bench(&bench);

    EQUAL(hotshade_shader_hurry(shader), HOTSHADE_BAD_HANDLE);
    OK(hotshade_shader_release(shader));
    EQUAL(hotshade_transaction_commit(transaction), HOTSHADE_BAD_HANDLE);
    check_entry(entry, 5);
    CHECK(module_of(resolved, 0).word_count > 5 && info_of(resolved).buffer_count == 3);
    OK(hotshade_entry_release(entry));
    OK(hotshade_resolved_release(resolved));
}

// The test that runs this replays the file: two sessions, each of which uses three entries in a round, four times.
CASE(a_trace_needs_no_runtime) {
    const char *keys[] = {"secret shader A", "secret shader B", "secret shader C"};
    for (int session = 0; session < 2; session++) {
        hotshade_trace trace;
        OK(hotshade_trace_create(&SIZED(hotshade_trace_config, .file = "play.jsonl"), &trace, NULL));
        OK(hotshade_trace_record(trace, &SIZED(hotshade_event, .what = HOTSHADE_EVENT_MARK, .name = "the \"boss\"\n")));
        for (int use = 0; use < 12; use++) {
            hotshade_event event = SIZED(hotshade_event, .what = HOTSHADE_EVENT_USE, .name = "spirv", .bytes = 1000,
                                         .key = {keys[use % 3], strlen(keys[use % 3])}, .build_us = 500);
            OK(hotshade_trace_record(trace, &event));
            OK(hotshade_trace_record(trace, &SIZED(hotshade_event, .what = HOTSHADE_EVENT_FRAME)));
            event.name = "two words";
            EQUAL(hotshade_trace_record(trace, &event), HOTSHADE_INVALID);
        }
        OK(hotshade_trace_flush(trace));
        OK(hotshade_trace_release(trace));
    }
    hotshade_trace_config nowhere = SIZED(hotshade_trace_config, .file = "missing/play.jsonl");
    EQUAL(hotshade_trace_create(&nowhere, &(hotshade_trace){0}, NULL), HOTSHADE_SYSTEM);
}
