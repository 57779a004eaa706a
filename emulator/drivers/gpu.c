/* A stand-in for libtensorflowlite_gpu_jni.so. It records its options, and runs float ADD on the CPU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "add_delegate.h"

enum { ENABLE_QUANT = 1, CL_ONLY = 2, GL_ONLY = 4, ENABLE_SERIALIZATION = 8 };

typedef struct {
    int32_t is_precision_loss_allowed, inference_preference, priorities[3];
    int64_t experimental_flags;
    int32_t max_delegated_partitions;
    const char *serialization_dir, *model_token;
} Options;

static char record[2 * PATH_MAX];

/* The options of the delegate that was created last, as JSON. */
EXPORT const char *StandInGpuRecord(void) { return record; }

static bool has_opencl(void) {
    Dl_info library;
    char path[PATH_MAX + sizeof ".no-opencl"];
    if (!dladdr(record, &library) || !realpath(library.dli_fname, path)) return false;
    return access(strcat(path, ".no-opencl"), F_OK) != 0;
}

static void serialize(const Options *options) {
    if (!options->serialization_dir || !options->model_token) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s_0.bin", options->serialization_dir, options->model_token);
    FILE *file = fopen(path, "wx");
    if (!file) return;
    fputs("programs", file);
    fclose(file);
}

/* Chooses the API as the real delegate does. */
static int prepare(Context *context, Delegate *delegate) {
    const Options *options = delegate->data;
    int64_t flags = options->experimental_flags;
    if (!(flags & GL_ONLY) && !has_opencl()) {
        context->ReportError(context, "Can not open OpenCL library on this device");
        if (flags & CL_ONLY) return TFLITE_ERROR;
        context->ReportError(context, "Falling back to OpenGL");
    } else if (!(flags & GL_ONLY) && flags & ENABLE_SERIALIZATION) {
        serialize(options);
    }
    return claim_additions(context, delegate);
}

EXPORT Options TfLiteGpuDelegateOptionsV2Default(void) {
    return (Options){
        .is_precision_loss_allowed = -1,
        .priorities = {1},
        .experimental_flags = ENABLE_QUANT,
        .max_delegated_partitions = 1,
    };
}

EXPORT Delegate *TfLiteGpuDelegateV2Create(const Options *o) {
    snprintf(record, sizeof record,
             "{\"is_precision_loss_allowed\": %d, \"inference_preference\": %d, \"priorities\": [%d, %d, %d], "
             "\"experimental_flags\": %lld, \"max_delegated_partitions\": %d, "
             "\"serialization_dir\": \"%s\", \"model_token\": \"%s\"}",
             o->is_precision_loss_allowed, o->inference_preference, o->priorities[0], o->priorities[1],
             o->priorities[2], (long long)o->experimental_flags, o->max_delegated_partitions,
             o->serialization_dir ? o->serialization_dir : "", o->model_token ? o->model_token : "");
    Delegate *delegate = malloc(sizeof(Delegate));
    *delegate = (Delegate){.data = memcpy(malloc(sizeof *o), o, sizeof *o), .Prepare = prepare, .name = "StandInGpu"};
    return delegate;
}

EXPORT void TfLiteGpuDelegateV2Delete(Delegate *delegate) {
    free(delegate->data);
    free(delegate);
}
