// Owners for the handles of hotshade.h, and lambdas for its callbacks. It needs C++17, and throws nothing: every call
// is the C function, with its status. MIT OR Apache-2.0.

#ifndef HOTSHADE_HPP
#define HOTSHADE_HPP

#include <utility>

#include "hotshade.h"

namespace hotshade {

// A struct that is zero but for its size.
template <class Struct> constexpr Struct sized() noexcept {
    Struct value{};
    value.size = sizeof value;
    return value;
}

// Owns a handle, and releases it. That waits for nothing, so shut a runtime or a store down first.
template <class Handle, hotshade_status (*Release)(Handle)> class Owned {
  public:
    constexpr Owned() noexcept = default;
    explicit constexpr Owned(Handle handle) noexcept : handle_(handle) {}
    Owned(Owned &&other) noexcept : handle_(other.detach()) {}
    Owned &operator=(Owned &&other) noexcept {
        reset(other.detach());
        return *this;
    }
    ~Owned() { reset(); }

    // The handle, which stays this owner's.
    operator Handle() const noexcept { return handle_; }
    explicit operator bool() const noexcept { return handle_.id != 0; }

    // Releases what it has, and gives the place for a call's result.
    Handle *out() noexcept {
        reset();
        return &handle_;
    }

    // Releases what it has, and takes `handle`.
    void reset(Handle handle = {}) noexcept {
        if (Handle old = std::exchange(handle_, handle); old.id != 0) {
            Release(old);
        }
    }

    // Gives the handle away, as for hotshade_transaction_commit.
    [[nodiscard]] Handle detach() noexcept { return std::exchange(handle_, Handle{}); }

  private:
    Handle handle_{};
};

using Trace = Owned<hotshade_trace, hotshade_trace_release>;
using Runtime = Owned<hotshade_runtime, hotshade_runtime_release>;
using Entry = Owned<hotshade_entry, hotshade_entry_release>;
using Transaction = Owned<hotshade_transaction, hotshade_transaction_release>;
using Target = Owned<hotshade_target, hotshade_target_release>;
using Layout = Owned<hotshade_layout, hotshade_layout_release>;
using Shader = Owned<hotshade_shader, hotshade_shader_release>;
using Resolved = Owned<hotshade_resolved, hotshade_resolved_release>;
using Store = Owned<hotshade_store, hotshade_store_release>;
using Pipeline = Owned<hotshade_pipeline, hotshade_pipeline_release>;

// Has a fetch call `hotshade_status build(const hotshade_key &, hotshade_transaction)`, which must outlive its use.
// An exception that leaves it ends the program.
template <class Build> void set_build(hotshade_fetch &fetch, Build &build) noexcept {
    fetch.user = const_cast<void *>(static_cast<const void *>(&build));
    fetch.build = [](void *user, const hotshade_key *key,
                     hotshade_transaction transaction) noexcept -> hotshade_status {
        return (*static_cast<Build *>(user))(*key, transaction);
    };
}

// Likewise has a shader's config, or a draw, call `bool read(uint64_t address, void *bytes, size_t count)`.
template <class Struct, class Read> void set_read(Struct &reader, Read &read) noexcept {
    reader.user = const_cast<void *>(static_cast<const void *>(&read));
    reader.read = [](void *user, uint64_t address, void *bytes, size_t count) noexcept -> bool {
        return (*static_cast<Read *>(user))(address, bytes, count);
    };
}

} // namespace hotshade

#endif
