// An emulator that has a compiler of its own, and takes only our cache and its policies.
//
//   own-compiler CACHE PLUGINS [FRAMES]
//
// It plays until Ctrl-C, or for so many frames. Meanwhile, try `hotshade use spirv-eviction --plugins PLUGINS`.

#include <hotshade.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>
static void wait_for_the_display(void) { Sleep(8); }
#else
#include <time.h>
static void wait_for_the_display(void) { nanosleep(&(struct timespec){.tv_nsec = 8000000}, NULL); }
#endif

#define SHADERS 200
#define INSTRUCTIONS 512
#define DRAWS_IN_A_FRAME 10
#define FRAMES_IN_A_SCENE 8

// The guest's machine has one register. Each instruction adds to it, or multiplies it.
typedef struct {
    uint8_t multiplies, operand;
} Instruction;

// The host's machine has only a multiply-add. Its code stands in for SPIR-V.
typedef struct {
    uint32_t factor, addend;
} Step;

// What a draw must know of a shader besides its code.
typedef struct {
    uint32_t steps;
} Plan;

typedef struct {
    Instruction code[INSTRUCTIONS];
    hotshade_key plan, spirv;
} Shader;

static Shader shaders[SHADERS];
static hotshade_runtime runtime;
static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal) { is_interrupted = signal; }

static void print_line(void *user, uint32_t level, const char *message) {
    fprintf(user, "%s: %s\n", level <= HOTSHADE_LOG_WARNING ? "warning" : "note", message);
}

// The log has said why.
static void check(hotshade_status status) {
    if (status != HOTSHADE_OK) {
        exit(1);
    }
}

// One compile makes both of a shader's entries, whichever was asked for.
static hotshade_status compile(void *user, const hotshade_key *wanted, hotshade_transaction transaction) {
    (void)wanted;
    const Shader *shader = user;
    Step steps[INSTRUCTIONS + 1] = {{1, 0}};
    Plan plan = {.steps = 1};
    for (const Instruction *at = shader->code; at < shader->code + INSTRUCTIONS; at++) {
        if (at->multiplies) {
            steps[plan.steps++] = (Step){at->operand, 0};
        } else {
            steps[plan.steps - 1].addend += at->operand;
        }
    }
    hotshade_item item = {.size = sizeof item, .key = shader->plan, .data = {&plan, sizeof plan}};
    hotshade_transaction_put(transaction, &item);
    item.key = shader->spirv, item.data = (hotshade_bytes){steps, plan.steps * sizeof(Step)};
    // If a put fails, nothing is published.
    return hotshade_transaction_put(transaction, &item);
}

static hotshade_entry get(Shader *shader, hotshade_key key, uint32_t flags) {
    hotshade_fetch fetch = {
        .size = sizeof fetch, .key = key, .lead = &shader->plan, .build = compile, .user = shader, .flags = flags};
    hotshade_entry entry;
    check(hotshade_cache_get(runtime, &fetch, &entry, NULL));
    return entry;
}

static const void *data_of(hotshade_entry entry) {
    hotshade_entry_info info = {.size = sizeof info};
    check(hotshade_entry_get_info(entry, &info));
    return info.data.data;
}

// The title creates a shader. The `prepare` policy says what to do about it now.
static void announce(Shader *shader, hotshade_kind plan, hotshade_kind spirv) {
    hotshade_bytes code = {shader->code, sizeof shader->code};
    check(hotshade_cache_make_key(runtime, plan, &code, 1, &shader->plan));
    check(hotshade_cache_make_key(runtime, spirv, &code, 1, &shader->spirv));
    shader->spirv.group = shader->plan.group;

    hotshade_key keys[] = {shader->plan, shader->spirv};
    uint32_t when[2];
    check(hotshade_cache_register(runtime, keys, 2, when));
    for (int index = 0; index < 2; index++) {
        // An emulator with workers gives them what is HOTSHADE_WHEN_BACKGROUND.
        if (when[index] != HOTSHADE_WHEN_ON_USE) {
            check(hotshade_entry_release(get(shader, keys[index], HOTSHADE_FETCH_AHEAD)));
        }
    }
}

static uint32_t draw(Shader *shader, uint32_t value) {
    hotshade_entry plan = get(shader, shader->plan, 0), spirv = get(shader, shader->spirv, 0);
    const Step *steps = data_of(spirv), *end = steps + ((const Plan *)data_of(plan))->steps;
    for (; steps < end; steps++) {
        value = value * steps->factor + steps->addend;
    }
    check(hotshade_entry_release(plan));
    check(hotshade_entry_release(spirv));
    return value;
}

// What the guest's own machine would give.
static uint32_t interpret(const Shader *shader, uint32_t value) {
    for (const Instruction *at = shader->code; at < shader->code + INSTRUCTIONS; at++) {
        value = at->multiplies ? value * at->operand : value + at->operand;
    }
    return value;
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        fputs("usage: own-compiler CACHE PLUGINS [FRAMES]\n", stderr);
        return 2;
    }
    signal(SIGINT, interrupt);
    hotshade_set_log(print_line, stderr, HOTSHADE_LOG_INFO);
    hotshade_runtime_config config = {.size = sizeof config, .cache_dir = argv[1], .plugin_dir = argv[2]};
    check(hotshade_runtime_create(&config, &runtime, NULL));
    check(hotshade_runtime_set_context(runtime, "title", "the example with its own compiler"));

    // Policies know these two names.
    hotshade_kind plan, spirv;
    hotshade_kind_config kind = {.size = sizeof kind, .name = "plan", .version = 1};
    check(hotshade_cache_define(runtime, &kind, &plan, NULL));
    kind.name = "spirv";
    check(hotshade_cache_define(runtime, &kind, &spirv, NULL));

    uint32_t seed = 1;
    for (Shader *shader = shaders; shader < shaders + SHADERS; shader++) {
        for (Instruction *at = shader->code; at < shader->code + INSTRUCTIONS; at++) {
            seed = seed * 1664525 + 1013904223;
            *at = (Instruction){seed >> 31, (uint8_t)(seed >> 16 | 1)};
        }
        announce(shader, plan, spirv);
    }

    unsigned long frames = 0, wrong = 0, limit = argc == 4 ? strtoul(argv[3], NULL, 10) : -1ul;
    for (; frames < limit && !is_interrupted; frames++) {
        for (uint32_t index = 0; index < DRAWS_IN_A_FRAME; index++) {
            Shader *shader = &shaders[(frames / FRAMES_IN_A_SCENE * DRAWS_IN_A_FRAME + index) % SHADERS];
            uint32_t value = draw(shader, (uint32_t)frames);
            wrong += value != interpret(shader, (uint32_t)frames);
            check(hotshade_runtime_add_output(runtime, &value, sizeof value));
        }
        check(hotshade_runtime_end_frame(runtime));
        wait_for_the_display();
    }

    hotshade_runtime_counters counters = {.size = sizeof counters};
    check(hotshade_runtime_get_counters(runtime, &counters));
    printf("{\"frames\": %lu, \"wrong\": %lu, \"compiles\": %lu, \"reloads\": %lu, \"swaps\": %lu}\n", frames, wrong,
           (unsigned long)(counters.builds + counters.builds_ahead), (unsigned long)counters.reloads,
           (unsigned long)counters.swaps);
    check(hotshade_runtime_shutdown(runtime, 60000));
    check(hotshade_runtime_release(runtime));
    return wrong != 0;
}
