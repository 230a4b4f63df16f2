// Runs the case that is named, or lists them all.

#include <pthread.h>

#include "support.h"

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static size_t case_count;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 20];

void add_case(const char *name, void (*run)(void)) {
    CHECK(case_count < COUNT(cases));
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void check_equal(int64_t got, int64_t wanted, const char *what, const char *file, int line) {
    if (got != wanted) {
        pthread_mutex_lock(&log_lock);
        fprintf(stderr, "%s%s:%d: %s is %lld, not %lld\n", log_text, file, line, what, (long long)got,
                (long long)wanted);
        _Exit(1);
    }
}

static void keep_line(void *user, uint32_t level, const char *message) {
    char *text = user;
    pthread_mutex_lock(&log_lock);
    size_t length = strlen(text);
    snprintf(text + length, sizeof log_text - length, "level %u: %s\n", level, message);
    pthread_mutex_unlock(&log_lock);
}

int logged(const char *text) {
    int count = 0;
    pthread_mutex_lock(&log_lock);
    for (const char *at = log_text; (at = strstr(at, text)); at++) {
        count++;
    }
    pthread_mutex_unlock(&log_lock);
    return count;
}

int main(int argc, char **argv) {
    for (size_t index = 0; index < case_count; index++) {
        if (argc == 1) {
            puts(cases[index].name);
        } else if (strcmp(argv[1], cases[index].name) == 0) {
            OK(hotshade_set_log(keep_line, log_text, HOTSHADE_LOG_INFO));
            cases[index].run();
            EQUAL(logged("panicked"), 0);
            return 0;
        }
    }
    return argc != 1;
}
