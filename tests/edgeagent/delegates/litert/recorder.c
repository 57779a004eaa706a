/* Stands in for libLiteRt: writes down the options that it is given, then hands them to the real library.
   It is linked to that library, where every other function is found. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

struct option {
    int tag;
    struct {
        int type;
        union {
            int64_t integer;
            const char *text;
        };
    } value;
};

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define RECORD(...)                                                                                          \
    do {                                                                                                     \
        FILE *file = fopen(RECORD_PATH, "a");                                                                \
        fprintf(file, __VA_ARGS__);                                                                          \
        fclose(file);                                                                                        \
    } while (0)

int LiteRtCreateEnvironment(int count, const struct option *options, void **environment) {
    for (const struct option *option = options; option < options + count; option++) {
        if (option->value.type == 8) {
            RECORD("tag %d: text %s\n", option->tag, option->value.text);
        } else if (option->value.type == 2) {
            RECORD("tag %d: integer %lld\n", option->tag, (long long)option->value.integer);
        }
    }
    return REAL(LiteRtCreateEnvironment)(count, options, environment);
}

int LiteRtSetOptionsHardwareAccelerators(void *options, int mask) {
    RECORD("hardware %d\n", mask);
    return REAL(LiteRtSetOptionsHardwareAccelerators)(options, mask);
}

int LiteRtCreateOpaqueOptions(const char *identifier, void *text, void (*destroy)(void *), void **options) {
    RECORD("[%s]\n%s", identifier, (const char *)text);
    return REAL(LiteRtCreateOpaqueOptions)(identifier, text, destroy, options);
}
