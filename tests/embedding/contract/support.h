// What the cases share. Each runs in a process and an empty working folder of its own.

#ifndef SUPPORT_H
#define SUPPORT_H

#include <hotshade.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// It is only ever reached by a failing case, so it allows for a very busy machine.
#define PATIENCE_MS 300000

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define SIZED(type, ...) ((type){.size = sizeof(type), __VA_ARGS__})

#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); }                               \
    static void name(void)

#define EQUAL(got, wanted) check_equal((int64_t)(got), (int64_t)(wanted), #got, __FILE__, __LINE__)
#define CHECK(condition) EQUAL(!!(condition), 1)
#define OK(call) EQUAL(call, HOTSHADE_OK)
#define EVENTUALLY(condition)                                                                                          \
    for (int waited_ms = 0; !(condition); waited_ms += nap())                                                          \
    check_equal(waited_ms < PATIENCE_MS, 1, #condition, __FILE__, __LINE__)

void add_case(const char *name, void (*run)(void));
void check_equal(int64_t got, int64_t wanted, const char *what, const char *file, int line);

// How many lines of the log so far have this text.
int logged(const char *text);

// The system, in platform.c.

// Sleeps a little, and says for how many milliseconds.
int nap(void);
// Only its owner can write it.
void make_folder(const char *path);
void write_file(const char *path, const char *text);
int count_files(const char *folder, const char *part_of_name);
// Copies the module of a policy from the dist folder.
void install_policy(const char *name, const char *folder);
// Runs `body` on `count` threads at once, and waits for them.
void on_threads(int count, void (*body)(void *), void *argument);
// Runs `body` on a fiber with 64 KiB of stack. At each `migrate`, its thread ends and it goes on in a new one.
void on_fiber(void (*body)(void));
// Does nothing outside a fiber.
void migrate(void);

// A host with a compiler of its own, in host.c. Entry N of a kind has ENTRY_WORDS words, which count up from N.

#define ENTRY_WORDS 250
#define ENTRY_BYTES (4 * ENTRY_WORDS)

// With `settings`, it has the plugin directory `plugins`, and those are its hotshade.toml.
hotshade_runtime start(hotshade_runtime_config config, const char *settings);
void stop(hotshade_runtime runtime);
hotshade_runtime_counters counters(hotshade_runtime runtime);
hotshade_kind define(hotshade_runtime runtime, const char *name, uint64_t version);
hotshade_key key_of(hotshade_runtime runtime, hotshade_kind kind, uint32_t number);
hotshade_status put(hotshade_transaction transaction, hotshade_key key, uint32_t number);
// Gets an entry, which is built if need be, and checks its words.
hotshade_entry hold(hotshade_runtime runtime, hotshade_kind kind, uint32_t number, uint32_t flags);
void use(hotshade_runtime runtime, hotshade_kind kind, uint32_t number, uint32_t flags);
void check_entry(hotshade_entry entry, uint32_t number);
// The status of a get that builds nothing.
hotshade_status look_up(hotshade_runtime runtime, hotshade_key key, uint32_t flags);

// A guest, in guest.c.

#define GUEST_BASE 0x100000
#define GUEST_BYTES 0x20000
#define CODE GUEST_BASE
#define TABLE (GUEST_BASE + 0x10000)
#define DATA (GUEST_BASE + 0x18000)
#define S_ENDPGM 0xBF810000
#define RAW_BUFFER(address, bytes) (address), 0, (bytes), 0x31016FAC
#define POKE(address, ...) poke(address, (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}))

enum {
    COMPUTE_NUM_THREAD_X = 0xB81C,
    COMPUTE_NUM_THREAD_Y = 0xB820,
    COMPUTE_NUM_THREAD_Z = 0xB824,
    COMPUTE_PGM_RSRC1 = 0xB848,
    COMPUTE_PGM_RSRC2 = 0xB84C,
    COMPUTE_USER_DATA_0 = 0xB900,
};

// A compute shader with 16 words of user data, and one thread.
#define COMPUTE_REGISTERS                                                                                              \
    {COMPUTE_PGM_RSRC2, 16 << 1}, {COMPUTE_NUM_THREAD_X, 1}, {COMPUTE_NUM_THREAD_Y, 1}, { COMPUTE_NUM_THREAD_Z, 1 }

// What a case needs to register and to resolve. The layout has each role in set 2, at 10 more than its number.
typedef struct {
    hotshade_runtime runtime;
    hotshade_target target;
    hotshade_layout layout;
    hotshade_resolved resolved;
    // Why the latest call failed.
    hotshade_error error;
} Bench;

void poke(uint64_t address, const uint32_t *words, size_t bytes);
// It calls `migrate`, and then `on_read` if a case has set that.
bool read_guest(void *user, uint64_t address, void *bytes, size_t count);
extern void (*on_read)(void);
// At CODE, a shader that copies from one buffer to another and adds to a third. Their descriptors lie at TABLE.
void poke_copier(void);
extern const uint32_t COPIER_USER_DATA[2];

Bench open_bench(hotshade_runtime runtime);
void close_bench(Bench *bench);
hotshade_layout layout_in(uint32_t set, uint32_t push_offset, uint32_t push_bytes);
// For the compute shader at CODE, of unknown length.
hotshade_shader_config compute_config(const Bench *bench, uint32_t schedule);
hotshade_shader create_shader(Bench *bench, hotshade_shader_config config);
hotshade_status dispatch(Bench *bench, hotshade_shader shader, const uint32_t *user_data, size_t count);
hotshade_resolved_info info_of(hotshade_resolved resolved);
hotshade_module module_of(hotshade_resolved resolved, uint32_t index);

#endif
