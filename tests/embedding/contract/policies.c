// Each of our policies steers the entries of a compiler that is not ours.

#include "support.h"

static const hotshade_runtime_config ON_DISK = {.cache_dir = "cache"};

// Announces a plan, fetches it if the policy wants that now, and gives the advice.
static uint32_t announce(hotshade_runtime runtime, hotshade_kind plan, uint32_t number) {
    hotshade_key key = key_of(runtime, plan, number);
    uint32_t when;
    OK(hotshade_cache_register(runtime, &key, 1, &when));
    if (when != HOTSHADE_WHEN_ON_USE) {
        use(runtime, plan, number, HOTSHADE_FETCH_AHEAD);
    }
    return when;
}

// As in Demon's Souls, where all is registered before any frame.
CASE(lazy_plans_loads_only_the_141_of_3971_plans_that_are_drawn) {
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        hotshade_runtime runtime = start(ON_DISK, "[policy]\nprepare = \"lazy-plans\"");
        hotshade_kind plan = define(runtime, "plan", 1);
        OK(hotshade_cache_set_prewarming(runtime, true));
        for (uint32_t number = 0; number < 3971; number++) {
            EQUAL(announce(runtime, plan, number), is_warm ? HOTSHADE_WHEN_ON_USE : HOTSHADE_WHEN_NOW);
        }
        OK(hotshade_cache_set_prewarming(runtime, false));
        for (uint32_t number = 0; number < 141; number++) {
            use(runtime, plan, 28 * number, 0);
        }
        OK(hotshade_runtime_flush(runtime, PATIENCE_MS));
        EQUAL(counters(runtime).resident_bytes, (is_warm ? 141 : 3971) * ENTRY_BYTES);
        EQUAL(counters(runtime).builds, 0);
        stop(runtime);
    }
}

CASE(release_undrawn_lets_a_plan_go_once_its_write_has_landed) {
    hotshade_runtime runtime = start(ON_DISK, "[policy]\nprepare = \"release-undrawn\"");
    hotshade_kind plan = define(runtime, "plan", 1);
    use(runtime, plan, 1, 0);
    announce(runtime, plan, 1);
    announce(runtime, plan, 2);
    OK(hotshade_runtime_flush(runtime, PATIENCE_MS));
    EVENTUALLY(counters(runtime).resident_bytes == ENTRY_BYTES);
    OK(look_up(runtime, key_of(runtime, plan, 1), HOTSHADE_FETCH_RESIDENT));
    use(runtime, plan, 2, 0);
    EQUAL(counters(runtime).reloads, 1);
    stop(runtime);
}

CASE(spirv_eviction_is_swapped_in_and_lets_go_with_the_last_hold) {
    hotshade_runtime runtime = start(ON_DISK, "");
    hotshade_kind plan = define(runtime, "plan", 1), spirv = define(runtime, "spirv", 1);
    use(runtime, plan, 1, 0);
    use(runtime, spirv, 1, 0);
    hotshade_entry held = hold(runtime, spirv, 2, 0);
    OK(hotshade_runtime_flush(runtime, PATIENCE_MS));
    EQUAL(counters(runtime).resident_bytes, 3 * ENTRY_BYTES);

    write_file("plugins/hotshade.toml", "[policy]\nresidency = \"spirv-eviction\"");
    EVENTUALLY(counters(runtime).swaps == 1 && counters(runtime).resident_bytes == 2 * ENTRY_BYTES);
    check_entry(held, 2);
    OK(hotshade_entry_release(held));
    EVENTUALLY(counters(runtime).resident_bytes == ENTRY_BYTES);
    OK(look_up(runtime, key_of(runtime, plan, 1), HOTSHADE_FETCH_RESIDENT));
    stop(runtime);
}

CASE(compaction_tiers_merges_the_ninth_small_pack_at_the_next_start) {
    for (uint32_t session = 0; session < 9; session++) {
        hotshade_runtime runtime = start(ON_DISK, NULL);
        use(runtime, define(runtime, "spirv", 1), session, 0);
        stop(runtime);
    }
    EQUAL(count_files("cache", ".pack"), 9);
    hotshade_runtime runtime = start(ON_DISK, NULL);
    hotshade_kind kind = define(runtime, "spirv", 1);
    EVENTUALLY(count_files("cache", ".pack") == 1);
    for (uint32_t number = 0; number < 9; number++) {
        use(runtime, kind, number, 0);
    }
    EQUAL(counters(runtime).builds, 0);
    stop(runtime);
}

CASE(prefetch_knows_the_way_from_the_session_before) {
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        hotshade_runtime runtime = start(ON_DISK, "[policy]\nresidency = \"prefetch\"");
        hotshade_kind kind = define(runtime, "spirv", 1);
        // The second session has not yet met what is fetched ahead in it.
        for (uint32_t number = 0; number < (is_warm ? 20 : 60); number++) {
            use(runtime, kind, number, 0);
            OK(hotshade_runtime_end_frame(runtime));
        }
        EVENTUALLY(!is_warm || look_up(runtime, key_of(runtime, kind, 20), HOTSHADE_FETCH_RESIDENT) == HOTSHADE_OK);
        EQUAL(counters(runtime).loads_ahead > 0, is_warm);
        stop(runtime);
    }
}
