// The emulator's own compiler behind our cache.

#include "support.h"

static const hotshade_runtime_config ON_DISK = {.cache_dir = "cache"};

CASE(kinds_have_versions_and_keys_are_any_bytes) {
    hotshade_runtime runtime = start(ON_DISK, NULL);
    hotshade_kind plan = define(runtime, "plan", 1), spirv = define(runtime, "spirv", 1);
    hotshade_key early_cut, late_cut;
    OK(hotshade_cache_make_key(runtime, plan, (hotshade_bytes[]){{"a", 1}, {"\0c", 2}}, 2, &early_cut));
    OK(hotshade_cache_make_key(runtime, plan, (hotshade_bytes[]){{"a\0", 2}, {"c", 1}}, 2, &late_cut));
    CHECK(early_cut.hash[0] != late_cut.hash[0]);
    // A key may be derived from another in place.
    OK(hotshade_cache_make_key(runtime, spirv, &(hotshade_bytes){early_cut.hash, 16}, 1, &early_cut));
    OK(hotshade_cache_make_key(runtime, spirv, &(hotshade_bytes){late_cut.hash, 16}, 1, &late_cut));
    CHECK(early_cut.hash[0] != late_cut.hash[0]);
    use(runtime, plan, 1, 0);
    EQUAL(look_up(runtime, key_of(runtime, spirv, 1), 0), HOTSHADE_MISS);
    use(runtime, spirv, 1, 0);
    stop(runtime);

    runtime = start(ON_DISK, NULL);
    spirv = define(runtime, "spirv", 2), plan = define(runtime, "plan", 1);
    hotshade_key stored = key_of(runtime, plan, 1), outdated = key_of(runtime, spirv, 1);
    uint64_t bytes;
    OK(hotshade_cache_get_size(runtime, &stored, &bytes));
    EQUAL(bytes, ENTRY_BYTES);
    EQUAL(hotshade_cache_get_size(runtime, &outdated, &bytes), HOTSHADE_MISS);
    EQUAL(look_up(runtime, stored, HOTSHADE_FETCH_RESIDENT), HOTSHADE_MISS);
    OK(look_up(runtime, stored, 0));
    EQUAL(look_up(runtime, outdated, 0), HOTSHADE_MISS);
    OK(hotshade_cache_remove(runtime, &stored));
    EQUAL(look_up(runtime, stored, 0), HOTSHADE_MISS);
    stop(runtime);
}

typedef struct {
    hotshade_runtime runtime;
    hotshade_key keys[2];
    atomic_int callers, builds;
    enum { SUCCEED, DECLINE, FAIL, PUT_NOTHING, PUT_BADLY } behaviour;
} Compile;

static hotshade_status build_both(void *user, const hotshade_key *wanted, hotshade_transaction transaction) {
    Compile *compile = user;
    CHECK(wanted->group == compile->keys[0].group);
    compile->builds++;
    EQUAL(hotshade_transaction_commit(transaction), HOTSHADE_INVALID);
    for (int index = 0; index < 2 && compile->behaviour != PUT_NOTHING; index++) {
        OK(put(transaction, compile->keys[index], index));
    }
    EQUAL(look_up(compile->runtime, compile->keys[1], HOTSHADE_FETCH_RESIDENT), HOTSHADE_MISS);
    if (compile->behaviour == PUT_BADLY) {
        EQUAL(hotshade_transaction_put(transaction, NULL), HOTSHADE_INVALID);
    }
    EVENTUALLY(compile->behaviour != SUCCEED || compile->callers == 4);
    return compile->behaviour == DECLINE ? HOTSHADE_UNSUPPORTED : compile->behaviour == FAIL ? -100 : HOTSHADE_OK;
}

static hotshade_status get_one(Compile *compile, int index, hotshade_entry *entry) {
    hotshade_fetch fetch = SIZED(hotshade_fetch, .key = compile->keys[index], .lead = &compile->keys[0],
                                 .build = build_both, .user = compile);
    return hotshade_cache_get(compile->runtime, &fetch, entry, NULL);
}

static void want_either(void *compile) {
    int index = ((Compile *)compile)->callers++ % 2;
    hotshade_entry entry;
    OK(get_one(compile, index, &entry));
    check_entry(entry, index);
    OK(hotshade_entry_release(entry));
}

CASE(one_build_publishes_a_group_or_nothing_and_serves_all_its_callers) {
    Compile compile = {.runtime = start(ON_DISK, NULL)};
    compile.keys[0] = key_of(compile.runtime, define(compile.runtime, "plan", 1), 9);
    compile.keys[1] = key_of(compile.runtime, define(compile.runtime, "spirv", 1), 9);
    compile.keys[1].group = compile.keys[0].group;
    for (compile.behaviour = DECLINE; compile.behaviour <= PUT_BADLY; compile.behaviour++) {
        hotshade_entry entry = {77};
        EQUAL(get_one(&compile, 0, &entry), compile.behaviour == DECLINE ? HOTSHADE_UNSUPPORTED : HOTSHADE_NOT_BUILT);
        EQUAL(entry.id, 0);
        EQUAL(look_up(compile.runtime, compile.keys[1], 0), HOTSHADE_MISS);
    }
    compile.behaviour = SUCCEED, compile.builds = 0;
    on_threads(4, want_either, &compile);
    EQUAL(compile.builds, 1);
    stop(compile.runtime);
}

#define GRAPH_BYTES 50000

typedef struct {
    atomic_int made, decoded, dropped;
} Graphs;

static void *make_graph(Graphs *graphs, uint32_t number) {
    graphs->made++;
    return memcpy(malloc(sizeof number), &number, sizeof number);
}

static void *decode_graph(void *graphs, const void *data, size_t count, uint64_t *object_bytes) {
    uint32_t number;
    EQUAL(count, sizeof number);
    memcpy(&number, data, count);
    ((Graphs *)graphs)->decoded++;
    *object_bytes = GRAPH_BYTES;
    // Graph 2 stands for one that cannot be decoded.
    return number == 2 ? NULL : make_graph(graphs, number);
}

static void drop_graph(void *graphs, void *graph) {
    free(graph);
    ((Graphs *)graphs)->dropped++;
}

static hotshade_transaction with_graph(hotshade_runtime runtime, Graphs *graphs, hotshade_kind kind, uint32_t number) {
    hotshade_transaction transaction;
    hotshade_item item = SIZED(hotshade_item, .key = key_of(runtime, kind, number), .data = {&number, sizeof number},
                               .object = make_graph(graphs, number), .object_bytes = GRAPH_BYTES);
    OK(hotshade_transaction_create(runtime, &transaction));
    OK(hotshade_transaction_put(transaction, &item));
    return transaction;
}

CASE(an_entry_can_be_an_object_with_a_size_and_some_are_never_stored) {
    Graphs graphs = {0};
    hotshade_runtime runtime = start(ON_DISK, NULL);
    hotshade_kind plan, scratch;
    hotshade_kind_config config =
        SIZED(hotshade_kind_config, .name = "plan", .decode = decode_graph, .drop = drop_graph, .user = &graphs);
    OK(hotshade_cache_define(runtime, &config, &plan, NULL));
    config.name = "scratch", config.flags = HOTSHADE_KIND_TRANSIENT;
    OK(hotshade_cache_define(runtime, &config, &scratch, NULL));
    OK(hotshade_transaction_commit(with_graph(runtime, &graphs, plan, 1)));
    OK(hotshade_transaction_commit(with_graph(runtime, &graphs, plan, 2)));
    OK(hotshade_transaction_commit(with_graph(runtime, &graphs, scratch, 3)));
    OK(hotshade_transaction_release(with_graph(runtime, &graphs, plan, 4)));
    OK(hotshade_runtime_flush(runtime, PATIENCE_MS));
    CHECK(counters(runtime).resident_bytes == 3 * GRAPH_BYTES && graphs.dropped == 1);

    OK(hotshade_cache_set_memory_budget(runtime, 1));
    EVENTUALLY(graphs.dropped == 4);
    OK(hotshade_cache_set_memory_budget(runtime, 0));
    EQUAL(look_up(runtime, key_of(runtime, plan, 2), 0), HOTSHADE_MISS);
    EQUAL(look_up(runtime, key_of(runtime, scratch, 3), 0), HOTSHADE_MISS);
    EQUAL(look_up(runtime, key_of(runtime, plan, 4), 0), HOTSHADE_MISS);
    hotshade_entry entry;
    hotshade_entry_info info = SIZED(hotshade_entry_info);
    OK(hotshade_cache_get(runtime, &SIZED(hotshade_fetch, .key = key_of(runtime, plan, 1)), &entry, NULL));
    OK(hotshade_entry_get_info(entry, &info));
    CHECK(*(uint32_t *)info.object == 1 && graphs.decoded == 2 && counters(runtime).resident_bytes == GRAPH_BYTES);
    OK(hotshade_transaction_commit(with_graph(runtime, &graphs, plan, 5)));
    stop(runtime);
    CHECK(*(uint32_t *)info.object == 1 && graphs.dropped == graphs.made - 1);
    // The host may free what its callbacks need as soon as this returns.
    OK(hotshade_entry_release(entry));
    EQUAL(graphs.dropped, graphs.made);
}

CASE(a_touch_counts_as_a_use_and_says_when_to_let_go) {
    hotshade_runtime runtime = start((hotshade_runtime_config){0}, NULL);
    hotshade_kind kind = define(runtime, "spirv", 1);
    hotshade_entry entry = hold(runtime, kind, 1, 0);
    for (int draw = 0; draw < 10; draw++) {
        OK(hotshade_entry_touch(entry));
    }
    OK(hotshade_runtime_end_frame(runtime));
    EQUAL(counters(runtime).hits, 10);

    OK(hotshade_cache_outdate(runtime));
    EQUAL(hotshade_entry_touch(entry), HOTSHADE_OUTDATED);
    OK(hotshade_entry_release(entry));
    entry = hold(runtime, kind, 1, 0);
    OK(hotshade_entry_touch(entry));

    OK(hotshade_cache_set_memory_budget(runtime, 1));
    EQUAL(hotshade_entry_touch(entry), HOTSHADE_OUTDATED);
    check_entry(entry, 1);
    OK(hotshade_entry_release(entry));
    EVENTUALLY(counters(runtime).resident_bytes == 0);
    stop(runtime);
}

static void read_and_release(void *entry) {
    check_entry(*(hotshade_entry *)entry, 1);
    OK(hotshade_entry_release(*(hotshade_entry *)entry));
}

CASE(holds_are_counted_and_word_aligned_on_any_thread) {
    for (uint32_t session = 0; session < 3; session++) {
        hotshade_runtime runtime = start((hotshade_runtime_config){.cache_dir = "cache", .memory_budget = 1}, NULL);
        hotshade_kind kind;
        hotshade_kind_config config =
            SIZED(hotshade_kind_config, .name = "spirv", .flags = session == 2 ? HOTSHADE_KIND_MAPPED : 0);
        OK(hotshade_cache_define(runtime, &config, &kind, NULL));
        // An odd length comes before the words in the pack.
        hotshade_transaction odd;
        OK(hotshade_transaction_create(runtime, &odd));
        OK(hotshade_transaction_put(odd, &SIZED(hotshade_item, .key = key_of(runtime, kind, 0), .data = {"odd", 3})));
        OK(hotshade_transaction_commit(odd));

        hotshade_entry holds[] = {hold(runtime, kind, 1, 0), hold(runtime, kind, 1, 0)};
        OK(hotshade_runtime_flush(runtime, PATIENCE_MS));
        on_threads(1, read_and_release, &holds[0]);
        use(runtime, kind, 2, 0);
        CHECK(counters(runtime).resident_bytes >= ENTRY_BYTES);
        on_threads(1, read_and_release, &holds[1]);
        EVENTUALLY(counters(runtime).resident_bytes == 0);
        EQUAL(counters(runtime).builds, session == 0 ? 2 : 0);
        stop(runtime);
    }
}

CASE(shipped_packs_lie_beneath_the_writable_folder) {
    const char *layers[] = {"shipped"};
    hotshade_runtime runtime = start((hotshade_runtime_config){.cache_dir = layers[0]}, NULL);
    use(runtime, define(runtime, "spirv", 1), 1, 0);
    stop(runtime);
    int shipped_files = count_files("shipped", "");

    runtime = start((hotshade_runtime_config){.cache_dir = "cache", .layer_dirs = layers, .layer_count = 1}, NULL);
    hotshade_kind kind = define(runtime, "spirv", 1);
    use(runtime, kind, 1, 0);
    use(runtime, kind, 2, 0);
    CHECK(counters(runtime).reloads == 1 && counters(runtime).builds == 1);
    stop(runtime);
    EQUAL(count_files("shipped", ""), shipped_files);

    runtime = start(ON_DISK, NULL);
    kind = define(runtime, "spirv", 1);
    EQUAL(look_up(runtime, key_of(runtime, kind, 1), 0), HOTSHADE_MISS);
    OK(look_up(runtime, key_of(runtime, kind, 2), 0));
    stop(runtime);
}
