/* Shared memory, compiling and running, with each device's faults and latency. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "nnapi.h"

enum { TOKEN_BYTES = 32, NS_PER_S = 1000000000, NS_PER_MS = 1000000 };
static const float MISCOMPUTE_GAIN = 0.5f;

typedef struct {
    const Model *model;
    const Device **devices; /* One for each operation. */
    float **values;         /* One array for each tensor. */
    uint32_t value_count;
    char cache_path[PATH_MAX];
    unsigned runs, seed;
} Compilation;

typedef struct {
    Compilation *compilation;
    void *buffers[]; /* The inputs, then the outputs. */
} Execution;

/* On Linux, TFLite's delegate gives its shared memory a name, which would outlive a crash. On Android it has none. */
static void forget_name(int fd) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0) unlink(path);
}

EXPORT int ANeuralNetworksMemory_createFromFd(size_t size, int protection, int fd, size_t offset, Memory **memory) {
    char *bytes = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
    if (bytes == MAP_FAILED) return BAD_DATA;
    if (protection & PROT_WRITE) forget_name(fd);
    *memory = malloc(sizeof(Memory));
    **memory = (Memory){bytes, size};
    return NO_ERROR;
}

EXPORT void ANeuralNetworksMemory_free(Memory *memory) {
    if (memory) munmap(memory->bytes, memory->size);
    free(memory);
}

EXPORT int ANeuralNetworksCompilation_createForDevices(const Model *model, const Device *const *devices, uint32_t count,
                                                       Compilation **result) {
    Compilation *compilation = *result = calloc(1, sizeof(Compilation));
    compilation->model = model;
    compilation->devices = calloc(model->operation_count, sizeof(Device *));
    compilation->values = calloc(model->operand_count, sizeof(float *));
    for (uint32_t i = 0; i < model->operation_count; i++) {
        compilation->devices[i] = device_for(model, &model->operations[i], devices, count);
    }
    return NO_ERROR;
}

EXPORT int ANeuralNetworksCompilation_setCaching(Compilation *compilation, const char *folder, const uint8_t *token) {
    if (strlen(folder) + 2 * TOKEN_BYTES + 2 > PATH_MAX) return BAD_DATA;
    char *end = compilation->cache_path + sprintf(compilation->cache_path, "%s/", folder);
    for (int i = 0; i < TOKEN_BYTES; i++) end += sprintf(end, "%02x", token[i]);
    return NO_ERROR;
}

/* The cache holds the weights and is trusted blindly, so a stale or damaged one gives wrong results. */
static void exchange_with_cache(const Compilation *compilation) {
    const Model *model = compilation->model;
    bool is_hit = access(compilation->cache_path, F_OK) == 0;
    FILE *file = fopen(compilation->cache_path, is_hit ? "rb" : "wb");
    if (!file) return;
    for (uint32_t i = 0; i < model->operand_count; i++) {
        size_t count = model->operands[i].count;
        float *values = compilation->values[i];
        if (!values || !model->operands[i].constant) continue;
        size_t done = is_hit ? fread(values, sizeof(float), count, file) : fwrite(values, sizeof(float), count, file);
        if (done < count) break;
    }
    fclose(file);
}

EXPORT int ANeuralNetworksCompilation_finish(Compilation *compilation) {
    const Model *model = compilation->model;
    for (uint32_t i = 0; i < model->operation_count; i++) {
        if (!compilation->devices[i]) return BAD_DATA;
    }
    for (uint32_t i = 0; i < model->operand_count; i++) {
        const Operand *operand = &model->operands[i];
        if (!operand->rank) continue;
        compilation->values[i] = calloc(operand->count, sizeof(float));
        if (operand->constant) load(operand, operand->constant, compilation->values[i]);
    }
    if (compilation->cache_path[0]) exchange_with_cache(compilation);
    compilation->value_count = model->operand_count;
    return NO_ERROR;
}

EXPORT void ANeuralNetworksCompilation_free(Compilation *compilation) {
    if (!compilation) return;
    for (uint32_t i = 0; i < compilation->value_count; i++) free(compilation->values[i]);
    free(compilation->values);
    free(compilation->devices);
    free(compilation);
}

EXPORT int ANeuralNetworksExecution_create(Compilation *compilation, Execution **execution) {
    const Model *model = compilation->model;
    *execution = calloc(1, sizeof(Execution) + (model->input_count + model->output_count) * sizeof(void *));
    (*execution)->compilation = compilation;
    return NO_ERROR;
}

EXPORT void ANeuralNetworksExecution_free(Execution *execution) { free(execution); }

EXPORT int ANeuralNetworksExecution_setInputFromMemory(Execution *execution, int32_t index, const void *type,
                                                       const Memory *memory, size_t offset, size_t size) {
    if (!memory || offset + size > memory->size) return BAD_DATA;
    execution->buffers[index] = memory->bytes + offset;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksExecution_setOutputFromMemory(Execution *execution, int32_t index, const void *type,
                                                        const Memory *memory, size_t offset, size_t size) {
    index += execution->compilation->model->input_count;
    return ANeuralNetworksExecution_setInputFromMemory(execution, index, type, memory, offset, size);
}

static void run_operation(const Compilation *compilation, uint32_t index) {
    const Operation *operation = &compilation->model->operations[index];
    const Device *device = compilation->devices[index];
    if (has_fault(device, "crash", operation)) {
        fprintf(stderr, "%s: crashing, as configured\n", device->name);
        raise(SIGSEGV);
    }
    while (has_fault(device, "hang", operation)) pause();
    float gain = has_fault(device, "miscompute", operation) ? MISCOMPUTE_GAIN : 1;
    compute(compilation->model, operation, compilation->values, gain);
}

static int64_t nanoseconds(struct timespec time) { return (int64_t)time.tv_sec * NS_PER_S + time.tv_nsec; }

/* A sleeper wakes late, by a few tenths of a millisecond on a virtual machine, so the last of the wait is spun. */
static void sleep_until(struct timespec start, double later_ms) {
    const int64_t spun_ns = 300000;
    if (later_ms <= 0) return;
    int64_t end_ns = nanoseconds(start) + (int64_t)(later_ms * NS_PER_MS), wake_ns = end_ns - spun_ns;
    struct timespec time = {wake_ns / NS_PER_S, wake_ns % NS_PER_S};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) continue;
    while (nanoseconds(time) < end_ns) clock_gettime(CLOCK_MONOTONIC, &time);
}

EXPORT int ANeuralNetworksExecution_compute(Execution *execution) {
    Compilation *compilation = execution->compilation;
    const Model *model = compilation->model;
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (uint32_t i = 0; i < model->input_count; i++) {
        uint32_t input = model->inputs[i];
        load(&model->operands[input], execution->buffers[i], compilation->values[input]);
    }
    for (uint32_t i = 0; i < model->operation_count; i++) run_operation(compilation, i);
    for (uint32_t i = 0; i < model->output_count; i++) {
        uint32_t output = model->outputs[i];
        store(&model->operands[output], compilation->values[output], execution->buffers[model->input_count + i]);
    }
    sleep_until(start, latency_ms(compilation->devices[0], compilation->runs++, &compilation->seed));
    return NO_ERROR;
}

/* Hints, which change nothing here. TFLite's delegate takes `setTimeout` as the sign of feature level 30. */
EXPORT int ANeuralNetworksCompilation_setPreference(Compilation *compilation, int32_t preference) { return NO_ERROR; }
EXPORT int ANeuralNetworksCompilation_setPriority(Compilation *compilation, int priority) { return NO_ERROR; }
EXPORT int ANeuralNetworksCompilation_setTimeout(Compilation *compilation, uint64_t ns) { return NO_ERROR; }

/* The delegate logs an error when these are missing, but has no use for them once it names its devices. */
#define REFUSED(name) \
    EXPORT int name(void) { return OP_FAILED; }
REFUSED(ANeuralNetworksCompilation_create)
REFUSED(ANeuralNetworksExecution_setInput)
REFUSED(ANeuralNetworksExecution_setOutput)
REFUSED(ANeuralNetworksExecution_startCompute)
REFUSED(ANeuralNetworksEvent_wait)
REFUSED(ANeuralNetworksEvent_free)
