/* The devices, and how each behaves, as the .conf file beside this library lists them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnapi.h"

enum { MAX_DEVICES = 16, TYPE_CPU = 2, FEATURE_LEVEL = 30 };

static Device devices[MAX_DEVICES + 1];
static uint32_t device_count;

static bool read_device(FILE *file, Device *d) {
    return fscanf(file, "%127s %d %15s %d %lf %lf %u %lf %u %lf", d->name, &d->type, d->fault, &d->faulty_operator,
                  &d->wait_ms, &d->noise_ms, &d->warmup_runs, &d->warmup_factor, &d->throttle_after_runs,
                  &d->throttle_factor) == 10;
}

__attribute__((constructor)) static void read_devices(void) {
    Dl_info library;
    char path[PATH_MAX + sizeof ".conf"];
    FILE *file = NULL;
    if (dladdr(devices, &library) && realpath(library.dli_fname, path)) file = fopen(strcat(path, ".conf"), "r");
    if (file) {
        while (device_count < MAX_DEVICES && read_device(file, &devices[device_count])) device_count++;
        fclose(file);
    }
    devices[device_count++] = (Device){.name = "nnapi-reference", .type = TYPE_CPU};
}

bool has_fault(const Device *device, const char *fault, const Operation *operation) {
    bool applies = device->faulty_operator == ANY_OPERATOR || device->faulty_operator == operation->code;
    return applies && strcmp(device->fault, fault) == 0;
}

double latency_ms(const Device *device, unsigned run, unsigned *seed) {
    double ms = device->wait_ms + device->noise_ms * (2.0 * rand_r(seed) / RAND_MAX - 1.0);
    if (run < device->warmup_runs) ms *= device->warmup_factor;
    if (device->throttle_after_runs && run >= device->throttle_after_runs) ms *= device->throttle_factor;
    return ms;
}

EXPORT int ANeuralNetworks_getDeviceCount(uint32_t *count) {
    *count = device_count;
    return NO_ERROR;
}

EXPORT int ANeuralNetworks_getDevice(uint32_t index, const Device **device) {
    if (index >= device_count) return BAD_DATA;
    *device = &devices[index];
    return NO_ERROR;
}

EXPORT int ANeuralNetworksDevice_getName(const Device *device, const char **name) {
    *name = device->name;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksDevice_getType(const Device *device, int32_t *type) {
    *type = device->type;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksDevice_getVersion(const Device *device, const char **version) {
    *version = "stand-in 1";
    return NO_ERROR;
}

EXPORT int ANeuralNetworksDevice_getFeatureLevel(const Device *device, int64_t *level) {
    *level = FEATURE_LEVEL;
    return NO_ERROR;
}
