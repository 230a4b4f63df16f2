// hotshade: a shader recompiler and cache for console emulators. MIT OR Apache-2.0.
//
// This file is generated. It is C11 and C++11, for 64-bit targets. docs/embedding.md shows how to use it.
//
// An emulator adopts hotshade in three steps, each worth taking alone:
//
//   1. Write a trace of your own cache      hotshade_trace_*
//   2. Put your compiler behind our cache   hotshade_runtime_*, _cache_*, _entry_*, _transaction_*
//   3. Use our recompiler                   hotshade_runtime_*, _target_*, _layout_*, _shader_*, _resolve*
//      and, with either compiler, our store hotshade_store_*, _pipeline_*
//
// Rules that hold for every function:
//
//   Status    It returns a hotshade_status, and a failure goes to the log too. Those that can fail in a correct program
//             also take a hotshade_error, which may be null; if that has no `size`, the call does nothing but fail.
//             It never prints, ends the process or unwinds.
//   Structs   Zero a struct, and set its `size` to its sizeof, whether you fill it or we do. Zero is each field's
//             default. Later versions add fields at the end, so a program keeps working with a newer library. An older
//             one refuses a field or a flag that it lacks, unless that is zero. The members of an array have one size.
//   Handles   A handle is a number. One that is null, released or of another type gives HOTSHADE_BAD_HANDLE. A call
//             that gives a handle sets it to null if it fails. Handles may be released in any order.
//   Pointers  Yours are needed only during the call, unless it says otherwise. Ours are never yours to free. A pointer
//             may be null where its count is zero, and where "none" is offered. Text is UTF-8, and ends in a zero.
//   Threads   "Any" is any thread, or a fiber with 64 KiB of stack, at the same time as any other call. Nothing is tied
//             to the thread that made it. "Any of yours" leaves out our threads, and so your callbacks.
//   Floats    A call has the default floating-point state, in your callbacks too, and then restores yours.
//   Callbacks They must return: no exception and no longjmp may leave one.

#ifndef HOTSHADE_H
#define HOTSHADE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Rises by one with each release that adds to this header. Nothing is ever changed or taken away.
#define HOTSHADE_API_VERSION 1

// A call failed.
#define HOTSHADE_LOG_ERROR 1

// Something went wrong, and we went on.
#define HOTSHADE_LOG_WARNING 2

// Something that a player may want to know, such as a swap.
#define HOTSHADE_LOG_INFO 3

// Detail for a developer.
#define HOTSHADE_LOG_DEBUG 4

// An error's `offset` when no instruction is to blame.
#define HOTSHADE_NO_OFFSET 18446744073709551615ull

// The title does not need the entry yet, as at a registration or in a prewarm. This counts as no use.
#define HOTSHADE_FETCH_AHEAD 1

// Only memory is looked at. The call neither reads nor builds, and never waits.
#define HOTSHADE_FETCH_RESIDENT 2

// Load or build the entry before the registration is over.
#define HOTSHADE_WHEN_NOW 0

// Do so soon, on another thread.
#define HOTSHADE_WHEN_BACKGROUND 1

// Leave it until the title needs it.
#define HOTSHADE_WHEN_ON_USE 2

// Entries that have gone cold are compressed with zstd.
#define HOTSHADE_CODEC_ZSTD 0

// They are not compressed.
#define HOTSHADE_CODEC_NONE 1

// They are compressed in a way that is made for SPIR-V, which may lie anywhere among other bytes.
#define HOTSHADE_CODEC_SPIRV 2

// Entries are never stored, and are built again after an eviction.
#define HOTSHADE_KIND_TRANSIENT 1

// Entries are loaded as views of their pack, with no copy. The process crashes if something cuts that pack short.
#define HOTSHADE_KIND_MAPPED 2

// If the pipeline is not ready, it is made in the background and the call gives `HOTSHADE_PENDING`.
#define HOTSHADE_PIPELINE_NO_WAIT 1

// `VK_KHR_pipeline_binary` is not used, even if the device was created with it.
#define HOTSHADE_STORE_NO_BINARIES 1

// `VkPipelineCache` is not used in its absence.
#define HOTSHADE_STORE_NO_PIPELINE_CACHE 2

// An array of storage buffers: the guest's buffers, in their order.
#define HOTSHADE_BINDING_BUFFERS 0

// A storage buffer with all of the draw words, for a module that reads past the push range.
#define HOTSHADE_BINDING_DRAW_WORDS 1

// A storage buffer that begins with a `hotshade_range_table`, for a module that follows pointers.
#define HOTSHADE_BINDING_RANGE_TABLE 2

// A storage buffer with the module's `workspace_bytes` for each workgroup.
#define HOTSHADE_BINDING_WORKSPACE 3

// An array of samplers: the guest's, in their order.
#define HOTSHADE_BINDING_SAMPLERS 4

// The first of a run of bindings of sampled or storage images, so it must be the last in its set.
#define HOTSHADE_BINDING_IMAGES 5

// The shader loads from it.
#define HOTSHADE_USAGE_READ 1

// The shader stores to it.
#define HOTSHADE_USAGE_WRITTEN 2

// The shader runs atomics on it, which count as reading and writing too.
#define HOTSHADE_USAGE_ATOMIC 4

// It was found in a table, which may have been read past its end. If you cannot make it, bind a stand-in.
#define HOTSHADE_RESOURCE_FROM_TABLE 1

// Texels are compared with a reference: the image needs a depth format, and the sampler has comparison enabled.
#define HOTSHADE_RESOURCE_COMPARED 2

// All that is read through the sampler holds integers, so it has no filter and an integer border colour.
#define HOTSHADE_RESOURCE_FOR_INTEGERS 4

// A buffer's `bytes` when the guest sets no limit: bind as far as its memory goes.
#define HOTSHADE_UNBOUNDED 18446744073709551615ull

// The words of user data for each of the stages that were registered together.
#define HOTSHADE_USER_DATA_WORDS 34

// A colour export is dropped.
#define HOTSHADE_COLOR_NONE 0

// It goes to an attachment with any format that is not of integers.
#define HOTSHADE_COLOR_FLOAT 1

// It goes to an attachment of unsigned integers.
#define HOTSHADE_COLOR_UINT 2

// It goes to an attachment of signed integers.
#define HOTSHADE_COLOR_SINT 3

// It is the second source of the blending of attachment 0.
#define HOTSHADE_COLOR_SECOND_SOURCE 4

// Descriptors may not be in place yet, so a null one is taken for a plain buffer or image. The modules are for
// inspection, or to have them ready.
#define HOTSHADE_DRAW_PREVIEW 1

// A compute shader.
#define HOTSHADE_ROLE_COMPUTE 0

// A hardware vertex shader or an NGG primitive shader, as the registers say.
#define HOTSHADE_ROLE_VERTEX 1

// A pixel shader.
#define HOTSHADE_ROLE_PIXEL 2

// A geometry shader. The built-in frontend does not support it.
#define HOTSHADE_ROLE_GEOMETRY 4

// A tessellation control shader. The built-in frontend does not support it.
#define HOTSHADE_ROLE_HULL 5

// A tessellation evaluation shader. The built-in frontend does not support it.
#define HOTSHADE_ROLE_DOMAIN 6

// A task shader. The built-in frontend does not support it.
#define HOTSHADE_ROLE_TASK 7

// A mesh shader. The built-in frontend does not support it.
#define HOTSHADE_ROLE_MESH 8

// The shader is built on a worker, in order of registration, unless the `prepare` policy puts it off.
#define HOTSHADE_SCHEDULE_BACKGROUND 0

// It is built before the call returns, unless that policy puts it off.
#define HOTSHADE_SCHEDULE_NOW 1

// It is built after `hotshade_shader_hurry`, or at its first draw.
#define HOTSHADE_SCHEDULE_DEFERRED 2

// The plugin directory is read once. Nothing is swapped, and `hotshade status`, `use` and `ab` find no host.
#define HOTSHADE_RUNTIME_NO_WATCH 1

// A draw needs the entry.
#define HOTSHADE_EVENT_USE 1

// The title announces the entry, and may never use it.
#define HOTSHADE_EVENT_REGISTER 2

// The title withdraws the entry.
#define HOTSHADE_EVENT_UNREGISTER 3

// The entry's build ended. This is no use, and only brings its size and its cost.
#define HOTSHADE_EVENT_BUILT 4

// The entry's build failed.
#define HOTSHADE_EVENT_FAILED 5

// A frame was presented. It has no other field.
#define HOTSHADE_EVENT_FRAME 6

// A point of play. It has only a `name`.
#define HOTSHADE_EVENT_MARK 7

typedef struct VkComputePipelineCreateInfo VkComputePipelineCreateInfo;

typedef struct VkDescriptorSetLayoutCreateInfo VkDescriptorSetLayoutCreateInfo;

typedef struct VkDescriptorSetLayout_T VkDescriptorSetLayout_T;

typedef struct VkDeviceCreateInfo VkDeviceCreateInfo;

typedef struct VkDevice_T VkDevice_T;

typedef struct VkGraphicsPipelineCreateInfo VkGraphicsPipelineCreateInfo;

typedef struct VkInstance_T VkInstance_T;

typedef struct VkPhysicalDevice_T VkPhysicalDevice_T;

typedef struct VkPipelineLayout_T VkPipelineLayout_T;

typedef struct VkPipeline_T VkPipeline_T;

typedef struct VkPushConstantRange VkPushConstantRange;

// How a call ended: one of the constants below. Above zero is an ordinary result, and below zero a failure. Later
// versions may add to both.
typedef int32_t hotshade_status;

// Takes one line of the log, with no newline, which lives until it returns. It runs on any thread, yours or ours, on
// several at once, and must not call hotshade.
typedef void (*hotshade_log_fn)(void *user, uint32_t level, const char *message);

// A cache with its policies, the plugins and the recompiler's workers. An emulator has one.
typedef struct hotshade_runtime {
    // Zero is null.
    uint64_t id;
} hotshade_runtime;

// A kind of entry. It lives as long as its runtime.
typedef struct hotshade_kind {
    // Zero is null.
    uint64_t id;
} hotshade_kind;

// Names one entry. It is plain data: copy it and keep it for as long as its runtime lives.
typedef struct hotshade_key {
    // The same in every session.
    uint64_t hash[2];
    // The shader that the entry belongs to, for policies. To join another key's group, copy this field from it.
    uint64_t group;
    // Its kind.
    struct hotshade_kind kind;
} hotshade_key;

// Entries that will be published in one step: whoever finds one of them finds all. It holds no lock and belongs to
// no thread.
typedef struct hotshade_transaction {
    // Zero is null.
    uint64_t id;
} hotshade_transaction;

// Builds the entry for `key`, and puts it into `transaction` with whatever else the same compile makes. Anything but
// `HOTSHADE_OK` publishes nothing: the caller then gets an ordinary result as it is, and `HOTSHADE_NOT_BUILT` for a
// failure. Both arguments live until it returns. It runs on the thread that asked, with no lock of ours held, and may
// call hotshade, but not to build its own key or lead.
typedef hotshade_status (*hotshade_build_fn)(void *user,
                                             const struct hotshade_key *key,
                                             struct hotshade_transaction transaction);

// A request for one entry.
typedef struct hotshade_fetch {
    // The size of this struct.
    size_t size;
    // The entry.
    struct hotshade_key key;
    // Called if it is neither in memory nor stored. Other callers wait for that one build; if it fails, the next of
    // them runs its own. That wait blocks the thread, and with it any fiber that needs the thread. With none, the call
    // waits for no build, and gives `HOTSHADE_MISS`.
    hotshade_build_fn build;
    // Passed to it.
    void *user;
    // If one build makes several entries, the same one of their keys whichever is wanted, so that callers share that
    // build too. Or none.
    const struct hotshade_key *lead;
    // Any of `HOTSHADE_FETCH_*`.
    uint32_t flags;
    // Zero.
    uint32_t reserved;
} hotshade_fetch;

// A hold on an entry, which stays in memory until every hold on it has been released.
typedef struct hotshade_entry {
    // Zero is null.
    uint64_t id;
} hotshade_entry;

// Why a call did not give `HOTSHADE_OK`. It is left alone if the call did.
typedef struct hotshade_error {
    // The size of this struct.
    size_t size;
    // What the call returned.
    hotshade_status status;
    // A `VkResult`, for `HOTSHADE_DRIVER`.
    int32_t vk_result;
    // A guest address, for `HOTSHADE_NEEDS_CODE`.
    uint64_t address;
    // The guest instruction to blame, in bytes from the entry point, or `HOTSHADE_NO_OFFSET`.
    uint64_t offset;
    // One line for a person, which ends in a zero.
    char message[512];
} hotshade_error;

// Some bytes. With a `count` of 0, `data` may be null.
typedef struct hotshade_bytes {
    // The first of them.
    const void *data;
    // How many there are.
    size_t count;
} hotshade_bytes;

// What an entry holds.
typedef struct hotshade_entry_info {
    // The size of this struct.
    size_t size;
    // Its bytes, which start on a multiple of four. Empty for an object.
    struct hotshade_bytes data;
    // Its object, or null for bytes. Every holder of the entry has the same one.
    void *object;
} hotshade_entry_info;

// Makes an object from the bytes that were stored with it, which live until it returns, and sets `object_bytes` to
// the memory that the object holds. Null makes the entry a miss. It runs on any thread, with no lock of ours held.
typedef void *(*hotshade_decode_fn)(void *user, const void *data, size_t count, uint64_t *object_bytes);

// Frees an object. It runs on any thread, with no lock of ours held.
typedef void (*hotshade_drop_fn)(void *user, void *object);

// Describes a kind.
typedef struct hotshade_kind_config {
    // The size of this struct.
    size_t size;
    // From 1 to 27 letters, digits, `-`, `_` and `.`. Policies know `plan`, `spirv` and `module`, and take yours in
    // place of our recompiler's. Reports and the cache's folder have it as `host.NAME`.
    const char *name;
    // Change it when the same key comes to mean other bytes. Entries of any other version then miss.
    uint64_t version;
    // One of `HOTSHADE_CODEC_*`.
    uint32_t codec;
    // Any of `HOTSHADE_KIND_*`.
    uint32_t flags;
    // Needed for a kind of objects that is not transient.
    hotshade_decode_fn decode;
    // With this, the entries are objects of yours. Without it, they are bytes.
    hotshade_drop_fn drop;
    // Passed to both.
    void *user;
} hotshade_kind_config;

// An entry to put.
typedef struct hotshade_item {
    // The size of this struct.
    size_t size;
    // Its key. A key stands for one value: to replace that, remove it first.
    struct hotshade_key key;
    // Its bytes. For an object, what `decode` can make it from again; if they are empty, it is not stored.
    struct hotshade_bytes data;
    // The object, for a kind of objects.
    void *object;
    // The memory that the object holds, which counts against the budget.
    uint64_t object_bytes;
    // What it cost to build, for policies to weigh. If no item says, the transaction's age is the cost of them all.
    uint64_t build_us;
} hotshade_item;

// `PFN_vkVoidFunction`.
typedef void (*hotshade_vulkan_fn)(void);

// `PFN_vkGetInstanceProcAddr`.
typedef hotshade_vulkan_fn (*hotshade_vulkan_loader_fn)(struct VkInstance_T *instance, const char *name);

// Your Vulkan device.
typedef struct hotshade_device {
    // The size of this struct.
    size_t size;
    // Its `VkInstance`.
    struct VkInstance_T *instance;
    // Its `VkPhysicalDevice`.
    struct VkPhysicalDevice_T *physical_device;
    // The `VkDevice`.
    struct VkDevice_T *device;
    // `vkGetInstanceProcAddr`. We link no Vulkan library.
    hotshade_vulkan_loader_fn get_instance_proc_addr;
    // What the device was created with. We use only the extensions and features that it enables.
    const struct VkDeviceCreateInfo *create_info;
    // The `apiVersion` that the instance was created with.
    uint32_t api_version;
    // Zero.
    uint32_t reserved;
} hotshade_device;

// How to open a store.
typedef struct hotshade_store_config {
    // The size of this struct.
    size_t size;
    // The device.
    const struct hotshade_device *device;
    // Threads on which the driver compiles for the title. The default is a quarter of the cores, from 2 to 4.
    uint32_t workers;
    // Threads of a prewarm. The default is a quarter of the cores, from 1 to 4.
    uint32_t prewarm_threads;
    // How many pipelines the store itself keeps on the device. The default is 4,096.
    uint32_t live_pipelines;
    // Any of `HOTSHADE_STORE_*`.
    uint32_t flags;
} hotshade_store_config;

// The pipelines of one device, kept in a runtime's cache across sessions. The driver compiles on our threads.
typedef struct hotshade_store {
    // Zero is null.
    uint64_t id;
} hotshade_store;

// What one shader needs for one draw. It holds its modules in memory. Keep one and pass it again, and resolving
// allocates nothing. Any threads may read it at once, but while it is being resolved or cleared, any other call on it
// gives `HOTSHADE_INVALID`.
typedef struct hotshade_resolved {
    // Zero is null.
    uint64_t id;
} hotshade_resolved;

// Describes a pipeline. What the store cannot reproduce in a later session gives `HOTSHADE_UNSUPPORTED`: an
// extension's structure that it does not know, an immutable sampler, or a viewport or a scissor that is not dynamic.
//
// The stages in `graphics` or `compute` are those from your own compiler. Each has its code in a
// `VkShaderModuleCreateInfo` in its chain. The `module` and `layout` handles are not looked at.
typedef struct hotshade_pipeline_config {
    // The size of this struct.
    size_t size;
    // The stages from our recompiler.
    const struct hotshade_resolved *resolved;
    // How many there are.
    size_t resolved_count;
    // For a graphics pipeline. It has its formats in a `VkPipelineRenderingCreateInfo`, even with a `renderPass`. That
    // has one subpass and no dependency, and its attachments are the colours that have a format and then the depth.
    const struct VkGraphicsPipelineCreateInfo *graphics;
    // For a compute pipeline of your own code. One of ours needs it only for `flags`, and leaves its `stage` zero.
    const struct VkComputePipelineCreateInfo *compute;
    // The descriptor sets, by number. A binding that one of our modules needs and that is not here is added.
    const struct VkDescriptorSetLayoutCreateInfo *sets;
    // How many there are.
    size_t set_count;
    // A stage of ours that has no range here gets that of its layout.
    const struct VkPushConstantRange *push_ranges;
    // How many there are.
    size_t push_range_count;
    // Any of `HOTSHADE_PIPELINE_*`.
    uint32_t flags;
    // Zero.
    uint32_t reserved;
} hotshade_pipeline_config;

// A hold on a `VkPipeline` and its layouts.
typedef struct hotshade_pipeline {
    // Zero is null.
    uint64_t id;
} hotshade_pipeline;

// The features and limits that shaders are compiled for. It keeps nothing of its device, and suits any runtime.
typedef struct hotshade_target {
    // Zero is null.
    uint64_t id;
} hotshade_target;

// Totals since a store was opened, and how far its latest prewarm has come.
typedef struct hotshade_store_counters {
    // The size of this struct.
    size_t size;
    // Pipelines that the driver compiled.
    uint64_t driver_builds;
    // Pipelines that it made from stored data.
    uint64_t restored;
    // Stored ones that it would not take. They count as builds too.
    uint64_t rejected;
    // The pipelines that the title has used. It is zero until the prewarm has read the history.
    uint64_t prewarm_total;
    // Those that it has dealt with.
    uint64_t prewarm_done;
    // Those of them that it could not make.
    uint64_t prewarm_skipped;
    // 1 while it runs, and otherwise 0.
    uint64_t prewarm_running;
} hotshade_store_counters;

// A pipeline's Vulkan objects. They are ours to destroy.
typedef struct hotshade_pipeline_info {
    // The size of this struct.
    size_t size;
    // The `VkPipeline`.
    struct VkPipeline_T *pipeline;
    // Its `VkPipelineLayout`. One of your own that is defined alike is compatible with it.
    struct VkPipelineLayout_T *layout;
    // Its `VkDescriptorSetLayout`s, by number.
    struct VkDescriptorSetLayout_T *const *sets;
    // How many there are.
    size_t set_count;
} hotshade_pipeline_info;

// Where something of ours is bound.
typedef struct hotshade_binding {
    // One of `HOTSHADE_BINDING_*`, or any other that your backend knows. A layout may have roles that go unused.
    uint32_t role;
    // The descriptor set.
    uint32_t set;
    // The binding in that set.
    uint32_t binding;
    // In a module, how many descriptors it has. In a layout, zero.
    uint32_t count;
    // Zero.
    uint64_t reserved;
} hotshade_binding;

// Describes a layout.
typedef struct hotshade_layout_config {
    // The size of this struct.
    size_t size;
    // Each role's place. A shader that needs a role which is left out gives `HOTSHADE_MALFORMED`.
    const struct hotshade_binding *bindings;
    // How many there are.
    size_t binding_count;
    // The first byte of the push constants that take the first draw words, a multiple of 4.
    uint32_t push_offset;
    // How many bytes they have, a multiple of 4.
    uint32_t push_bytes;
} hotshade_layout_config;

// The set and binding of each of our resources, and the push constants that we may use. It suits any runtime.
typedef struct hotshade_layout {
    // Zero is null.
    uint64_t id;
} hotshade_layout;

// Guest addresses.
typedef struct hotshade_range {
    // The first.
    uint64_t start;
    // The one past the last.
    uint64_t end;
} hotshade_range;

// A result as a whole.
typedef struct hotshade_resolved_info {
    // The size of this struct.
    size_t size;
    // Push as many as fit into the layout's range. `HOTSHADE_BINDING_DRAW_WORDS` takes them all.
    const uint32_t *draw_words;
    // How many there are.
    size_t draw_word_count;
    // The guest memory that was read. The result is stale once any of it changes.
    const struct hotshade_range *reads;
    // How many there are.
    size_t read_count;
    // The reads that your callback refused. The shader may never take the path that needs them.
    const struct hotshade_range *failed_reads;
    // How many there are.
    size_t failed_read_count;
    // One for each stage.
    uint32_t module_count;
    // The buffers to bind.
    uint32_t buffer_count;
    // The images to bind.
    uint32_t image_count;
    // The samplers to bind.
    uint32_t sampler_count;
    // Images and samplers that read as zeros though they are not null: their format is unknown, or they are too many.
    uint32_t unbound_count;
    // What the shader does through the range table: any of `HOTSHADE_USAGE_*`.
    uint32_t pointer_usage;
    // For each colour attachment, the `VkColorComponentFlags` that the shader writes. Mask the others.
    uint8_t color_masks[8];
} hotshade_resolved_info;

// SPIR-V for one stage, with the entry point `main`.
typedef struct hotshade_module {
    // The size of this struct.
    size_t size;
    // The code.
    const uint32_t *words;
    // How many words it has.
    size_t word_count;
    // Of all that is here. Key your pipelines by it, and a swap costs driver time only for modules that it changed.
    uint64_t hash[4];
    // The bindings that it uses.
    const struct hotshade_binding *bindings;
    // How many there are.
    size_t binding_count;
    // The bytes of `HOTSHADE_BINDING_WORKSPACE` that each workgroup uses.
    uint64_t workspace_bytes;
    // A `VkShaderStageFlagBits`.
    uint32_t stage;
    // Unless it is zero, the pipeline needs this subgroup size and full subgroups. Our store sees to that.
    uint32_t subgroup_size;
} hotshade_module;

// An element of `HOTSHADE_BINDING_BUFFERS`.
typedef struct hotshade_buffer {
    // The size of this struct.
    size_t size;
    // The guest address to bind from, which has the target's `buffer-alignment`.
    uint64_t address;
    // How much to bind, or `HOTSHADE_UNBOUNDED`. For zero, bind a null descriptor if the target has
    // `robustBufferAccess2`, and otherwise any buffer.
    uint64_t bytes;
    // The guest's descriptor.
    uint32_t descriptor[4];
    // Any of `HOTSHADE_USAGE_*`.
    uint32_t usage;
    // Zero.
    uint32_t reserved;
} hotshade_buffer;

// A guest image to bind. Tiling is yours to undo. A sampled view has the descriptor's format, levels and slices, and
// its selectors as the component mapping. A storage view has `storage_format`, one level and no mapping.
typedef struct hotshade_image {
    // The size of this struct.
    size_t size;
    // The guest's descriptor.
    uint32_t descriptor[8];
    // Its binding, in the set of `HOTSHADE_BINDING_IMAGES`.
    uint32_t binding;
    // The element of that binding which takes its first view.
    uint32_t element;
    // How many views it has: one for each level from the descriptor's first on, if the shader picks one to store to.
    uint32_t view_count;
    // A `VkImageViewType`.
    uint32_t view_type;
    // A `VkDescriptorType`: a sampled or a storage image.
    uint32_t descriptor_type;
    // For a storage image, the gfx10 number of its views' format, with UNORM in place of sRGB. Otherwise zero.
    uint32_t storage_format;
    // Any of `HOTSHADE_USAGE_*`.
    uint32_t usage;
    // Any of `HOTSHADE_RESOURCE_*`.
    uint32_t flags;
} hotshade_image;

// An element of `HOTSHADE_BINDING_SAMPLERS`. Its coordinates are always normalised, since the module sees to the rest.
typedef struct hotshade_sampler {
    // The size of this struct.
    size_t size;
    // The guest's descriptor.
    uint32_t descriptor[4];
    // Any of `HOTSHADE_RESOURCE_*`.
    uint32_t flags;
    // Zero.
    uint32_t reserved;
} hotshade_sampler;

// Programs that are compiled together, with our copy of their code.
typedef struct hotshade_shader {
    // Zero is null.
    uint64_t id;
} hotshade_shader;

// One shader's part in a draw.
typedef struct hotshade_draw_shader {
    // The size of this struct.
    size_t size;
    // The shader.
    struct hotshade_shader shader;
    // Where its resources go.
    struct hotshade_layout layout;
    // Its user data registers, from the first. Missing ones are zero.
    const uint32_t *user_data;
    // How many there are.
    size_t user_data_count;
    // Takes the result, in place of what it held.
    struct hotshade_resolved resolved;
} hotshade_draw_shader;

// Copies `count` bytes from the guest `address` to `bytes`, and says whether it could. It runs on the thread that
// asked, with no lock of ours held, so it may wait for the GPU or call hotshade.
typedef bool (*hotshade_read_fn)(void *user, uint64_t address, void *bytes, size_t count);

// A draw or a dispatch.
typedef struct hotshade_draw {
    // The size of this struct.
    size_t size;
    // One shader that has all the stages, or the vertex shader and then the pixel shader.
    const struct hotshade_draw_shader *shaders;
    // How many there are.
    size_t shader_count;
    // One of `HOTSHADE_COLOR_*` for each colour export. Those past the end are dropped.
    const uint32_t *color_targets;
    // How many there are, up to 8.
    size_t color_target_count;
    // Reads descriptors and constants. A read that fails counts as zeros.
    hotshade_read_fn read;
    // Passed to it.
    void *user;
    // Any of `HOTSHADE_DRAW_*`.
    uint32_t flags;
    // Zero.
    uint32_t reserved;
} hotshade_draw;

// Where a program lies in guest memory.
typedef struct hotshade_program {
    // The size of this struct.
    size_t size;
    // Its entry point, a multiple of 4.
    uint64_t address;
    // A bound on the code that can run, up to 16 MiB. With zero, the end is found by following the code.
    uint32_t code_bytes;
    // One of `HOTSHADE_ROLE_*`, or from 0x10000 up any number that your frontend knows.
    uint32_t role;
} hotshade_program;

// A hardware register.
typedef struct hotshade_register {
    // Its gfx10 byte address, such as 0xB84C for `COMPUTE_PGM_RSRC2`.
    uint32_t id;
    // Its value.
    uint32_t value;
} hotshade_register;

// Describes a shader.
typedef struct hotshade_shader_config {
    // The size of this struct.
    size_t size;
    // One for each stage. The built-in frontend takes one stage in a shader, and `hotshade_resolve` links two.
    const struct hotshade_program *programs;
    // How many there are, up to 64.
    size_t program_count;
    // In place of `programs`, a shader whose copy of the code is taken: for final state that arrives late, or for
    // another device. That shader stays as it is.
    struct hotshade_shader code_of;
    // A missing register is zero, and bits that do not matter are in no key. Give the user data registers too if the
    // code may call through a pointer in them.
    const struct hotshade_register *registers;
    // How many there are.
    size_t register_count;
    // What to compile for.
    struct hotshade_target target;
    // Reads the code of `programs`, and whatever that calls.
    hotshade_read_fn read;
    // Passed to it.
    void *user;
    // One of `HOTSHADE_SCHEDULE_*`.
    uint32_t schedule;
    // Zero.
    uint32_t reserved;
} hotshade_shader_config;

// A feature or a limit of a target.
typedef struct hotshade_feature {
    // As `hotshade doctor` prints it, such as `exact-floats`, `bound-buffers` or `shaderInt64`.
    const char *name;
    // A limit, or 1 for a feature. Zero takes it away.
    uint64_t value;
} hotshade_feature;

// Describes a target.
typedef struct hotshade_target_config {
    // The size of this struct.
    size_t size;
    // The device that the shaders will run on, with Vulkan 1.2 or later. With none, only `features` count.
    const struct hotshade_device *device;
    // Values that take the place of the device's.
    const struct hotshade_feature *features;
    // How many there are.
    size_t feature_count;
} hotshade_target_config;

// Runs first on each thread that we start, on several at once, and must not call hotshade. The thread's name says what
// it is for. One thread has no hook: it only waits for changes to the plugin directory.
typedef void (*hotshade_thread_fn)(void *user);

// How to start a runtime.
typedef struct hotshade_runtime_config {
    // The size of this struct.
    size_t size;
    // Where entries are stored. With none, an evicted entry is built again.
    const char *cache_dir;
    // Where modules and `hotshade.toml` lie. It is made if it is missing. With none, the built-in plugins serve.
    const char *plugin_dir;
    // A file to which the session is added as a trace, or none.
    const char *trace_file;
    // The `hotshade` program, in which each module is tried before it enters your process. By default it is looked for
    // beside this library, and in `../bin` from there. Without it a module is loaded untried, and the log says so.
    const char *helper_file;
    // Cache folders that are only read, such as packs shipped with a title. The first that has a key serves it.
    const char *const *layer_dirs;
    // How many there are.
    size_t layer_count;
    // The most bytes of entries in memory. Zero is no limit. It yields to entries that you hold.
    uint64_t memory_budget;
    // The most bytes in `cache_dir`. Zero is no limit.
    uint64_t disk_budget;
    // Threads that compile, up to 256. The default is half of the cores, from 2 to 8.
    uint32_t workers;
    // Any of `HOTSHADE_RUNTIME_*`.
    uint32_t flags;
    // How long one call into a plugin may take before the plugin is set aside. The default is 5,000.
    uint32_t plugin_timeout_ms;
    // How long a call waits for a policy's advice before it goes on without. The default is 20.
    uint32_t policy_wait_ms;
    // A hook for each of our threads, or none.
    hotshade_thread_fn on_thread_start;
    // Passed to the hook.
    void *user;
} hotshade_runtime_config;

// Totals since the runtime started. A use of an entry ends as a hit, a reload or a build.
typedef struct hotshade_runtime_counters {
    // The size of this struct.
    size_t size;
    // Frames ended.
    uint64_t frames;
    // Uses that found their entry in memory.
    uint64_t hits;
    // Uses that read it from disk.
    uint64_t reloads;
    // Uses that built it.
    uint64_t builds;
    // Entries read from disk ahead of any use.
    uint64_t loads_ahead;
    // Builds that ran ahead of any use.
    uint64_t builds_ahead;
    // The time that uses spent in reloads and builds.
    uint64_t stall_us;
    // Entries that left memory.
    uint64_t evictions;
    // The size of the entries in memory now.
    uint64_t resident_bytes;
    // The most that it has been.
    uint64_t peak_bytes;
    // The size of the packs in `cache_dir` now.
    uint64_t disk_bytes;
    // Shaders that our recompiler has compiled.
    uint64_t compiles;
    // Its tasks that are queued or running now.
    uint64_t pending;
    // How often the active plugins have changed.
    uint64_t swaps;
} hotshade_runtime_counters;

// How to open a trace.
typedef struct hotshade_trace_config {
    // The size of this struct.
    size_t size;
    // The file, to which one session is added. A new one that ends in `.zst` is compressed. The salt of its ids is
    // kept beside it, with `.salt` added to the name: pass the trace on without that.
    const char *file;
} hotshade_trace_config;

// A trace that is being written, for an emulator that keeps a cache of its own. `hotshade replay` plays it under any
// policy. A runtime needs none: it records its own to `trace_file`.
typedef struct hotshade_trace {
    // Zero is null.
    uint64_t id;
} hotshade_trace;

// Something that has just happened. Give each size and cost on whichever event first knows it.
typedef struct hotshade_event {
    // The size of this struct.
    size_t size;
    // One of `HOTSHADE_EVENT_*`.
    uint32_t what;
    // For a use, how many it stands for. Zero is one.
    uint32_t count;
    // The entry's kind, such as `plan` or `spirv`: 1 to 32 letters, digits, `-`, `_` and `.`. For a mark, any text.
    const char *name;
    // Any bytes that name the entry within its kind, in every session. Only a salted hash of them is written.
    struct hotshade_bytes key;
    // Likewise for the shader that it belongs to, or empty.
    struct hotshade_bytes group;
    // Its size in memory.
    uint64_t bytes;
    // Its stored size.
    uint64_t disk_bytes;
    // What it costs to build.
    uint64_t build_us;
    // What it costs to load.
    uint64_t load_us;
    // For a use, how long the title has just waited for it.
    uint64_t stall_us;
} hotshade_event;

// How the buffer of `HOTSHADE_BINDING_RANGE_TABLE` begins. A `hotshade_mapping` follows for each range of guest
// memory.
typedef struct hotshade_range_table {
    // A shader sets it to 1 when it drops an access that lies in no range.
    uint32_t faulted;
    // How many ranges follow.
    uint32_t count;
    // The guest address of one dropped access.
    uint64_t fault_address;
} hotshade_range_table;

// Guest memory on your device. Ranges are sorted and disjoint, and those that touch are joined.
typedef struct hotshade_mapping {
    // Its first guest address.
    uint64_t start;
    // The one past its end. The device's memory is padded to whole words.
    uint64_t end;
    // The buffer device address of `start`, which has the same low four bits.
    uint64_t device_address;
} hotshade_mapping;

// It did what was asked.
#define HOTSHADE_OK 0

// The cache has no such entry.
#define HOTSHADE_MISS 1

// A swap or an eviction wants the holder to let go, and to ask again.
#define HOTSHADE_OUTDATED 2

// The work goes on in the background. Ask again later.
#define HOTSHADE_PENDING 3

// The recompiler cannot take this shader, or the store this pipeline. Fall back to your own way for it.
#define HOTSHADE_UNSUPPORTED 4

// The shader needs the code at the error's `address`, which could not be read. Register it again once it can be.
#define HOTSHADE_NEEDS_CODE 5

// The shader's code is wrong or past a stated limit, or its programs or its layout do not fit it.
#define HOTSHADE_MALFORMED 6

// An argument is null, out of range or at odds with another.
#define HOTSHADE_INVALID -1

// A handle is null, has been released, or is of another type or another runtime.
#define HOTSHADE_BAD_HANDLE -2

// The system refused a file, a folder or a thread.
#define HOTSHADE_SYSTEM -3

// The time ran out, or the disk refused a write. The call may be repeated.
#define HOTSHADE_UNFINISHED -4

// Your build callback failed, or did not put the entry that it was called for.
#define HOTSHADE_NOT_BUILT -5

// There is no frontend or no backend, or one failed and nothing can replace it.
#define HOTSHADE_NO_PLUGIN -6

// The Vulkan driver refused a call, with the error's `vk_result`.
#define HOTSHADE_DRIVER -7

// The runtime or the store has been shut down.
#define HOTSHADE_SHUT_DOWN -8

// A bug in hotshade.
#define HOTSHADE_INTERNAL -9

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The `HOTSHADE_API_VERSION` that the library was built with.
//
// Thread: any.
uint32_t hotshade_get_api_version(void);

// Sends lines up to `level`, one of `HOTSHADE_LOG_*`, to `callback`, for the whole process. Until then, and with a
// null callback, nothing is logged. Once this returns, the previous callback is not running and will not run again.
//
// Thread: any. `user` stays yours, and must live until the next call of this.
hotshade_status hotshade_set_log(hotshade_log_fn callback, void *user, uint32_t level);

// Uses an entry: from memory, from disk, or from a build. A missing or damaged one is a miss, and never a failure.
//
// Thread: any. The hold is yours to release, and nothing is kept of `fetch`.
hotshade_status hotshade_cache_get(struct hotshade_runtime runtime,
                                   const struct hotshade_fetch *fetch,
                                   struct hotshade_entry *entry,
                                   struct hotshade_error *error);

// Announces the entries of one shader, and sets each member of `when` to the `prepare` policy's advice, one of
// `HOTSHADE_WHEN_*`. The work is yours: get them with `HOTSHADE_FETCH_AHEAD` then.
//
// Thread: any. Both arrays are yours, and have `count` members.
hotshade_status hotshade_cache_register(struct hotshade_runtime runtime,
                                        const struct hotshade_key *keys,
                                        size_t count,
                                        uint32_t *when);

// Gives an entry's size if it is in memory or stored, and else `HOTSHADE_MISS`. It loads nothing, and is no use.
//
// Thread: any. Both pointers are yours.
hotshade_status hotshade_cache_get_size(struct hotshade_runtime runtime,
                                        const struct hotshade_key *key,
                                        uint64_t *bytes);

// Withdraws an entry, as when a driver rejects it, so that another value can be put. Holders keep the old one. If none
// is put, a later session may find the old one again.
//
// Thread: any. Nothing is kept of `key`.
hotshade_status hotshade_cache_remove(struct hotshade_runtime runtime, const struct hotshade_key *key);

// Makes every hold that was taken so far outdated, as when you have swapped your compiler and keys have changed.
//
// Thread: any.
hotshade_status hotshade_cache_outdate(struct hotshade_runtime runtime);

// Changes the memory budget, as when the system is short of memory, and evicts down to it. Zero is no limit.
//
// Thread: any.
hotshade_status hotshade_cache_set_memory_budget(struct hotshade_runtime runtime, uint64_t bytes);

// Says whether you are building ahead in bulk. Policies are told, and meanwhile the cache makes no timed flush.
//
// Thread: any.
hotshade_status hotshade_cache_set_prewarming(struct hotshade_runtime runtime, bool is_prewarming);

// Says what an entry holds.
//
// Thread: any. What `info` points to is ours, may be read from any thread, and lives until the hold is released.
hotshade_status hotshade_entry_get_info(struct hotshade_entry entry, struct hotshade_entry_info *info);

// Counts a use of an entry that you hold. On `HOTSHADE_OUTDATED`, release it and whatever you made from it, and get it
// again when it is needed.
//
// Thread: any.
hotshade_status hotshade_entry_touch(struct hotshade_entry entry);

// Ends a hold.
//
// Thread: any.
hotshade_status hotshade_entry_release(struct hotshade_entry entry);

// Adds a kind of entry. A runtime has room for 48 of yours.
//
// Thread: any. The name is copied. The callbacks may run until the runtime has been shut down and released, and the
// holds on its entries released. By then every object has been dropped.
hotshade_status hotshade_cache_define(struct hotshade_runtime runtime,
                                      const struct hotshade_kind_config *config,
                                      struct hotshade_kind *kind,
                                      struct hotshade_error *error);

// Hashes everything that shapes an entry into its key, in a group of its own. Where each part ends counts too.
//
// Thread: any. Nothing is kept of `parts`, and `key` is yours.
hotshade_status hotshade_cache_make_key(struct hotshade_runtime runtime,
                                        struct hotshade_kind kind,
                                        const struct hotshade_bytes *parts,
                                        size_t part_count,
                                        struct hotshade_key *key);

// Begins a transaction, for entries that were built outside a build callback.
//
// Thread: any. The transaction is yours to commit or to release.
hotshade_status hotshade_transaction_create(struct hotshade_runtime runtime, struct hotshade_transaction *transaction);

// Adds an entry. If this fails, so does the whole transaction.
//
// Thread: any. The bytes are copied. The object is the cache's if this succeeds, and otherwise stays yours.
hotshade_status hotshade_transaction_put(struct hotshade_transaction transaction, const struct hotshade_item *item);

// Publishes the entries, and releases the transaction whether or not it could.
//
// Thread: any.
hotshade_status hotshade_transaction_commit(struct hotshade_transaction transaction);

// Gives the transaction up. Nothing is published, and its objects are dropped.
//
// Thread: any.
hotshade_status hotshade_transaction_release(struct hotshade_transaction transaction);

// Opens the store for a device. It reads no pipeline yet, however many are stored.
//
// Thread: any. The store is yours to shut down and release, and nothing is kept of `config`. The `VkDevice` must live
// until the store, or its runtime, has been shut down with `HOTSHADE_OK` and its pipelines have been released.
hotshade_status hotshade_store_create(struct hotshade_runtime runtime,
                                      const struct hotshade_store_config *config,
                                      struct hotshade_store *store,
                                      struct hotshade_error *error);

// Gives a pipeline: one that is on the device, one that the driver restores, or else one that it compiles. A request
// hashes its description and your own code, so keep the result in a table of your own.
//
// Thread: any. The hold is yours to release once the GPU is done with it, and nothing is kept of `config`.
hotshade_status hotshade_store_get(struct hotshade_store store,
                                   const struct hotshade_pipeline_config *config,
                                   struct hotshade_pipeline *pipeline,
                                   struct hotshade_error *error);

// Starts to make the pipelines that the title has used, in that order, in place of any prewarm that is running. It
// does not wait. `target` is what shaders are now registered for, or null if our recompiler is not used.
//
// Thread: any.
hotshade_status hotshade_store_prewarm(struct hotshade_store store, struct hotshade_target target);

// Has the prewarm end after the pipelines in hand. What it has built stays.
//
// Thread: any.
hotshade_status hotshade_store_cancel_prewarm(struct hotshade_store store);

// Says what has happened so far.
//
// Thread: any. `counters` is yours.
hotshade_status hotshade_store_get_counters(struct hotshade_store store, struct hotshade_store_counters *counters);

// Ends the prewarm, drops the builds that have not begun, saves the history and lets go of the pipelines that you do
// not hold. It is needed only if the device goes before the runtime, whose own shutdown covers the store.
//
// Thread: any of yours.
hotshade_status hotshade_store_shutdown(struct hotshade_store store, uint32_t timeout_ms);

// Lets go of a store, and waits for nothing. Shut it down first, or our threads may still be using the device.
//
// Thread: any.
hotshade_status hotshade_store_release(struct hotshade_store store);

// Gives a pipeline's Vulkan objects.
//
// Thread: any. They, and what `info` points to, live until the hold is released.
hotshade_status hotshade_pipeline_get_info(struct hotshade_pipeline pipeline, struct hotshade_pipeline_info *info);

// Ends a hold. The last one destroys the pipeline, so the GPU must be done with it.
//
// Thread: any.
hotshade_status hotshade_pipeline_release(struct hotshade_pipeline pipeline);

// Makes a layout. The stages of one draw need layouts that share no binding and no push constant.
//
// Thread: any. The layout is yours to release, and nothing is kept of `config`.
hotshade_status hotshade_layout_create(const struct hotshade_layout_config *config,
                                       struct hotshade_layout *layout,
                                       struct hotshade_error *error);

// Lets go of a layout. What was resolved with it stays valid.
//
// Thread: any.
hotshade_status hotshade_layout_release(struct hotshade_layout layout);

// Says what a result holds.
//
// Thread: any. What `info` points to is ours, and lives until the result is resolved again, cleared or released.
hotshade_status hotshade_resolved_get_info(struct hotshade_resolved resolved, struct hotshade_resolved_info *info);

// Gives one of a result's modules, in the order of the shader's programs.
//
// Thread: any. What `out` points to is ours, and lives until the result is resolved again, cleared or released.
hotshade_status hotshade_resolved_get_module(struct hotshade_resolved resolved,
                                             uint32_t index,
                                             struct hotshade_module *out);

// Gives one of a result's buffers. `index` is its element.
//
// Thread: any. `out` is yours.
hotshade_status hotshade_resolved_get_buffer(struct hotshade_resolved resolved,
                                             uint32_t index,
                                             struct hotshade_buffer *out);

// Gives one of a result's images.
//
// Thread: any. `out` is yours.
hotshade_status hotshade_resolved_get_image(struct hotshade_resolved resolved,
                                            uint32_t index,
                                            struct hotshade_image *out);

// Gives one of a result's samplers. `index` is its element.
//
// Thread: any. `out` is yours.
hotshade_status hotshade_resolved_get_sampler(struct hotshade_resolved resolved,
                                              uint32_t index,
                                              struct hotshade_sampler *out);

// Makes a place for results, which is empty at first. It suits any runtime.
//
// Thread: any. The handle is yours to release.
hotshade_status hotshade_resolved_create(struct hotshade_resolved *resolved);

// Finds each shader's resources, and the modules that fit them and each other. If something is missing, it waits for
// the build, which goes ahead of all background work. After a swap, old modules serve until their successors are
// ready. A shader that is refused leaves all of the draw's results empty.
//
// Thread: any. Nothing is kept of `draw`.
hotshade_status hotshade_resolve(struct hotshade_runtime runtime,
                                 const struct hotshade_draw *draw,
                                 struct hotshade_error *error);

// Counts a draw that reuses this result. On `HOTSHADE_OUTDATED`, resolve again.
//
// Thread: any.
hotshade_status hotshade_resolved_touch(struct hotshade_resolved resolved);

// Lets go of the result's modules, so that they can be evicted, and keeps the handle for another draw.
//
// Thread: any.
hotshade_status hotshade_resolved_clear(struct hotshade_resolved resolved);

// Lets go of the handle and its result.
//
// Thread: any.
hotshade_status hotshade_resolved_release(struct hotshade_resolved resolved);

// Copies a shader's code, so that the guest may replace it once this returns, and builds it as its schedule says. A
// refusal that only a build can find comes from `hotshade_resolve` if the build is put off.
//
// Thread: any. The shader is yours to release, and nothing is kept of `config`.
hotshade_status hotshade_shader_create(struct hotshade_runtime runtime,
                                       const struct hotshade_shader_config *config,
                                       struct hotshade_shader *shader,
                                       struct hotshade_error *error);

// Starts to build a deferred or queued shader ahead of all background work. It does not wait.
//
// Thread: any.
hotshade_status hotshade_shader_hurry(struct hotshade_shader shader);

// Lets go of a shader. What was resolved from it stays valid, and what was built stays in the cache.
//
// Thread: any.
hotshade_status hotshade_shader_release(struct hotshade_shader shader);

// Makes a target.
//
// Thread: any. The target is yours to release, and nothing is kept of `config`.
hotshade_status hotshade_target_create(const struct hotshade_target_config *config,
                                       struct hotshade_target *target,
                                       struct hotshade_error *error);

// Gives the value of a feature, by its name.
//
// Thread: any. Both pointers are yours.
hotshade_status hotshade_target_get_feature(struct hotshade_target target, const char *name, uint64_t *value);

// Lets go of a target. Shaders and prewarms have copies of their own.
//
// Thread: any.
hotshade_status hotshade_target_release(struct hotshade_target target);

// Loads the plugins, opens the cache and starts our threads. It returns before the cache's folder has been read.
//
// Thread: any. The runtime is yours to shut down and release. Strings are copied; `user` must live until the shutdown.
hotshade_status hotshade_runtime_create(const struct hotshade_runtime_config *config,
                                        struct hotshade_runtime *runtime,
                                        struct hotshade_error *error);

// Says that a frame was presented. Policies and experiments count time in frames.
//
// Thread: any.
hotshade_status hotshade_runtime_end_frame(struct hotshade_runtime runtime);

// Names this point of play, such as "boss arena", in the trace and in reports.
//
// Thread: any. `name` is copied.
hotshade_status hotshade_runtime_mark(struct hotshade_runtime runtime, const char *name);

// Gives reports a fact about the session, such as the emulator's `commit`, the `title` or the `gpu`. Reports are
// passed on, so give nothing of the game or the user.
//
// Thread: any. Both strings are copied.
hotshade_status hotshade_runtime_set_context(struct hotshade_runtime runtime, const char *key, const char *value);

// Adds time that the GPU spent on the title's work, for the `gpu-time` metric. It may come frames late.
//
// Thread: any.
hotshade_status hotshade_runtime_add_gpu_time(struct hotshade_runtime runtime, uint64_t nanoseconds);

// Adds to what the title has produced, such as a frame's checksum, so that `hotshade ab --method restart` can compare
// the arms' outputs. It does nothing outside such an experiment.
//
// Thread: any. Nothing is kept of `data`.
hotshade_status hotshade_runtime_add_output(struct hotshade_runtime runtime, const void *data, size_t count);

// Says what has happened so far.
//
// Thread: any. `counters` is yours.
hotshade_status hotshade_runtime_get_counters(struct hotshade_runtime runtime,
                                              struct hotshade_runtime_counters *counters);

// Waits for the compiles that are queued, and until all that was built is safe on disk.
//
// Thread: any of yours.
hotshade_status hotshade_runtime_flush(struct hotshade_runtime runtime, uint32_t timeout_ms);

// Drops the compiles that have not begun, shuts its stores down, stores what was built and ends our threads. Call it
// before the process ends, and not from an exit handler. The cache then still serves and builds, but stores nothing.
//
// Thread: any of yours.
hotshade_status hotshade_runtime_shutdown(struct hotshade_runtime runtime, uint32_t timeout_ms);

// Lets go of the runtime and its kinds, and waits for nothing. Without a shutdown, the last writes may be lost.
// Entries and results that you hold stay readable until you release them.
//
// Thread: any.
hotshade_status hotshade_runtime_release(struct hotshade_runtime runtime);

// Begins a session in a trace. It starts no thread.
//
// Thread: any. The trace is yours to release.
hotshade_status hotshade_trace_create(const struct hotshade_trace_config *config,
                                      struct hotshade_trace *trace,
                                      struct hotshade_error *error);

// Records an event at the present time. Four times a second, the call also writes the lines so far to the file. A
// write that fails ends the session.
//
// Thread: any. Nothing is kept of `event`.
hotshade_status hotshade_trace_record(struct hotshade_trace trace, const struct hotshade_event *event);

// Writes the lines so far to the file.
//
// Thread: any.
hotshade_status hotshade_trace_flush(struct hotshade_trace trace);

// Writes the lines so far, and closes the file whether or not it could.
//
// Thread: any.
hotshade_status hotshade_trace_release(struct hotshade_trace trace);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HOTSHADE_H */
