// A host with a compiler of its own.

#include "support.h"

hotshade_runtime start(hotshade_runtime_config config, const char *settings) {
    config.size = sizeof config;
    // A busy machine must not look like a slow plugin.
    config.policy_wait_ms = config.plugin_timeout_ms = PATIENCE_MS;
    if (settings) {
        make_folder(config.plugin_dir = "plugins");
        write_file("plugins/hotshade.toml", settings);
    }
    hotshade_runtime runtime;
    OK(hotshade_runtime_create(&config, &runtime, NULL));
    return runtime;
}

void stop(hotshade_runtime runtime) {
    OK(hotshade_runtime_shutdown(runtime, PATIENCE_MS));
    OK(hotshade_runtime_release(runtime));
}

hotshade_runtime_counters counters(hotshade_runtime runtime) {
    hotshade_runtime_counters counters = SIZED(hotshade_runtime_counters);
    OK(hotshade_runtime_get_counters(runtime, &counters));
    return counters;
}

hotshade_kind define(hotshade_runtime runtime, const char *name, uint64_t version) {
    hotshade_kind kind;
    OK(hotshade_cache_define(runtime, &SIZED(hotshade_kind_config, .name = name, .version = version), &kind, NULL));
    return kind;
}

hotshade_key key_of(hotshade_runtime runtime, hotshade_kind kind, uint32_t number) {
    hotshade_key key;
    OK(hotshade_cache_make_key(runtime, kind, &(hotshade_bytes){&number, sizeof number}, 1, &key));
    return key;
}

hotshade_status put(hotshade_transaction transaction, hotshade_key key, uint32_t number) {
    uint32_t words[ENTRY_WORDS];
    for (uint32_t index = 0; index < ENTRY_WORDS; index++) {
        words[index] = number + index;
    }
    hotshade_item item = SIZED(hotshade_item, .key = key, .data = {words, sizeof words}, .build_us = 5000);
    return hotshade_transaction_put(transaction, &item);
}

static hotshade_status build(void *number, const hotshade_key *key, hotshade_transaction transaction) {
    migrate();
    return put(transaction, *key, *(uint32_t *)number);
}

void check_entry(hotshade_entry entry, uint32_t number) {
    hotshade_entry_info info = SIZED(hotshade_entry_info);
    OK(hotshade_entry_get_info(entry, &info));
    EQUAL(info.data.count, ENTRY_BYTES);
    EQUAL((uintptr_t)info.data.data % 4, 0);
    for (uint32_t index = 0; index < ENTRY_WORDS; index++) {
        EQUAL(((const uint32_t *)info.data.data)[index], number + index);
    }
}

hotshade_entry hold(hotshade_runtime runtime, hotshade_kind kind, uint32_t number, uint32_t flags) {
    hotshade_key key = key_of(runtime, kind, number);
    hotshade_fetch fetch = SIZED(hotshade_fetch, .key = key, .build = build, .user = &number, .flags = flags);
    hotshade_entry entry;
    OK(hotshade_cache_get(runtime, &fetch, &entry, NULL));
    check_entry(entry, number);
    return entry;
}

void use(hotshade_runtime runtime, hotshade_kind kind, uint32_t number, uint32_t flags) {
    OK(hotshade_entry_release(hold(runtime, kind, number, flags)));
}

hotshade_status look_up(hotshade_runtime runtime, hotshade_key key, uint32_t flags) {
    hotshade_entry entry;
    hotshade_status status =
        hotshade_cache_get(runtime, &SIZED(hotshade_fetch, .key = key, .flags = flags), &entry, NULL);
    EQUAL(hotshade_entry_release(entry), status == HOTSHADE_OK ? HOTSHADE_OK : HOTSHADE_BAD_HANDLE);
    return status;
}
