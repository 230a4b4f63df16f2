// Each owner in hotshade.hpp releases its handle exactly once. A failed call shows in the log.

#undef NDEBUG
#include <cassert>
#include <hotshade.hpp>

using hotshade::sized;

int main() {
    static int failures;
    hotshade_set_log([](void *, uint32_t, const char *) { failures++; }, nullptr, HOTSHADE_LOG_ERROR);
    hotshade::Runtime runtime;
    auto config = sized<hotshade_runtime_config>();
    assert(!runtime && hotshade_runtime_create(&config, runtime.out(), nullptr) == HOTSHADE_OK && runtime);
    auto words = sized<hotshade_kind_config>();
    words.name = "words";
    hotshade_kind kind;
    auto fetch = sized<hotshade_fetch>();
    hotshade_cache_define(runtime, &words, &kind, nullptr);
    hotshade_cache_make_key(runtime, kind, nullptr, 0, &fetch.key);
    int builds = 0;
    const auto build = [&](const hotshade_key &key, hotshade_transaction transaction) {
        auto item = sized<hotshade_item>();
        item.key = key, item.data = {&++builds, sizeof builds};
        return hotshade_transaction_put(transaction, &item);
    };
    hotshade::set_build(fetch, build);

    hotshade_entry handles[3];
    {
        hotshade::Entry first, second;
        hotshade_cache_get(runtime, &fetch, first.out(), nullptr);
        handles[0] = first;
        hotshade_cache_get(runtime, &fetch, first.out(), nullptr);
        hotshade_cache_get(runtime, &fetch, second.out(), nullptr);
        handles[1] = first, handles[2] = second;
        second = std::move(first);
        hotshade::Entry third(std::move(second));
        assert(!first && !second && hotshade_entry_touch(third) == HOTSHADE_OK && builds == 1);

        hotshade::Transaction transaction;
        hotshade_transaction_create(runtime, transaction.out());
        hotshade_transaction_commit(transaction.detach());
    }
    assert(hotshade_runtime_shutdown(runtime, 300000) == HOTSHADE_OK && failures == 0);
    for (hotshade_entry handle : handles) {
        assert(handle.id != 0 && hotshade_entry_touch(handle) == HOTSHADE_BAD_HANDLE);
    }
}
