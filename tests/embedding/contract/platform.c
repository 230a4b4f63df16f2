// Files, threads and fibers, on Linux and on Windows with MinGW.

#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support.h"

#ifdef _WIN32
#include <windows.h>
#define MODULE_FILE "%s/policy_%s.dll"
#else
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <ucontext.h>
#define MODULE_FILE "%s/libpolicy_%s.so"
#endif

#define FIBER_BYTES (64 << 10)

int nap(void) {
    usleep(10000);
    return 10;
}

void make_folder(const char *path) {
#ifdef _WIN32
    mkdir(path);
#else
    mkdir(path, 0700);
#endif
}

// A host that watches never sees half a file.
static void write_whole(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen("unfinished", "wb");
    CHECK(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
#ifdef _WIN32
    CHECK(MoveFileExA("unfinished", path, MOVEFILE_REPLACE_EXISTING));
#else
    CHECK(rename("unfinished", path) == 0);
#endif
}

void write_file(const char *path, const char *text) { write_whole(path, text, strlen(text)); }

int count_files(const char *folder, const char *part_of_name) {
    int count = 0;
    DIR *listing = opendir(folder);
    CHECK(listing);
    for (struct dirent *file; (file = readdir(listing));) {
        count += file->d_name[0] != '.' && strstr(file->d_name, part_of_name);
    }
    closedir(listing);
    return count;
}

void install_policy(const char *name, const char *folder) {
    char path[4096];
    struct stat facts;
    snprintf(path, sizeof path, MODULE_FILE, DIST_PLUGINS, name);
    FILE *file = fopen(path, "rb");
    CHECK(file && stat(path, &facts) == 0);
    void *bytes = malloc(facts.st_size);
    CHECK(fread(bytes, facts.st_size, 1, file) == 1 && fclose(file) == 0);
    snprintf(path, sizeof path, MODULE_FILE, folder, name);
    write_whole(path, bytes, facts.st_size);
    free(bytes);
}

typedef struct {
    void (*body)(void *);
    void *argument;
} Work;

static void *run_work(void *work) {
    ((Work *)work)->body(((Work *)work)->argument);
    return NULL;
}

void on_threads(int count, void (*body)(void *), void *argument) {
    pthread_t threads[8];
    Work work = {body, argument};
    for (int index = 0; index < count; index++) {
        EQUAL(pthread_create(&threads[index], NULL, run_work, &work), 0);
    }
    for (int index = 0; index < count; index++) {
        EQUAL(pthread_join(threads[index], NULL), 0);
    }
}

// Null unless a fiber is under way.
static void (*fiber_body)(void);

#ifdef _WIN32

static void *fiber, *carrier;

static void leave_fiber(void) { SwitchToFiber(carrier); }

static void WINAPI fiber_main(void *unused) {
    (void)unused;
    fiber_body();
    fiber_body = NULL;
    leave_fiber();
}

static void create_fiber(void) { CHECK(fiber = CreateFiberEx(0, FIBER_BYTES, 0, fiber_main, NULL)); }

static void carry_fiber(void *unused) {
    (void)unused;
    carrier = ConvertThreadToFiber(NULL);
    SwitchToFiber(fiber);
    ConvertFiberToThread();
}

#else

static ucontext_t fiber, carrier;
static char *fiber_stack;
static const void *carrier_stack;
static size_t carrier_bytes;

// The sanitizer's own swapcontext prints a warning, even when it is told of each switch.
static void swap(ucontext_t *from, ucontext_t *to, const void *stack, size_t bytes) {
    volatile bool has_left = false;
    getcontext(from);
    if (!has_left) {
        has_left = true;
        __sanitizer_start_switch_fiber(NULL, stack, bytes);
        setcontext(to);
    }
}

static void leave_fiber(void) {
    swap(&fiber, &carrier, carrier_stack, carrier_bytes);
    __sanitizer_finish_switch_fiber(NULL, &carrier_stack, &carrier_bytes);
}

static void fiber_main(void) {
    __sanitizer_finish_switch_fiber(NULL, &carrier_stack, &carrier_bytes);
    fiber_body();
    fiber_body = NULL;
    leave_fiber();
}

static void create_fiber(void) {
    // A frame that overflows the stack lands in the megabyte below it, which cannot be touched.
    char *memory = mmap(NULL, (1 << 20) + FIBER_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fiber_stack = memory + (1 << 20);
    CHECK(memory != MAP_FAILED && mprotect(fiber_stack, FIBER_BYTES, PROT_READ | PROT_WRITE) == 0);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = FIBER_BYTES};
    makecontext(&fiber, fiber_main, 0);
}

static void carry_fiber(void *unused) {
    (void)unused;
    swap(&carrier, &fiber, fiber_stack, FIBER_BYTES);
    __sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

#endif

void on_fiber(void (*body)(void)) {
    fiber_body = body;
    create_fiber();
    while (fiber_body) {
        on_threads(1, carry_fiber, NULL);
    }
}

void migrate(void) {
    if (fiber_body) {
        leave_fiber();
    }
}
