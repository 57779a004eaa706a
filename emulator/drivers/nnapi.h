/* A stand-in for Android's libneuralnetworks.so at feature level 30. Numbers are from the NDK's NeuralNetworks.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { NO_ERROR = 0, BAD_DATA = 4, OP_FAILED = 5 };
enum { ADD = 0, CONV_2D = 3, DEPTHWISE_CONV_2D = 4, FULLY_CONNECTED = 9, ANY_OPERATOR = -1 };
enum {
    INT32 = 1,
    TENSOR_FLOAT32 = 3,
    TENSOR_INT32 = 4,
    TENSOR_UINT8 = 5,
    TENSOR_INT8_PER_CHANNEL = 11,
    TENSOR_INT8 = 14,
};
enum { MAX_RANK = 4, MAX_OPERATION_INPUTS = 12 };

typedef struct {
    int32_t type;
    uint32_t rank; /* May exceed MAX_RANK, and then no operation on it is supported. */
    uint32_t shape[MAX_RANK];
    size_t count;
    float scale;
    int32_t zero_point;
    float *channel_scales;
    void *constant;
} Operand;

typedef struct {
    int32_t code;
    uint32_t input_count;
    uint32_t inputs[MAX_OPERATION_INPUTS];
    uint32_t output;
} Operation;

typedef struct {
    Operand *operands;
    Operation *operations;
    uint32_t *inputs, *outputs;
    uint32_t operand_count, operation_count, input_count, output_count;
    bool relaxed_to_float16;
} Model;

typedef struct {
    char name[128], fault[16];
    int32_t type, faulty_operator;
    double wait_ms, noise_ms, warmup_factor, throttle_factor;
    unsigned warmup_runs, throttle_after_runs;
} Device;

typedef struct {
    char *bytes;
    size_t size;
} Memory;

/* nnapi_devices.c */
bool has_fault(const Device *device, const char *fault, const Operation *operation);
double latency_ms(const Device *device, unsigned run, unsigned *seed);

/* nnapi_model.c */
const Device *device_for(const Model *model, const Operation *operation, const Device *const *devices, uint32_t count);

/* nnapi_kernels.c. Tensors of every type are held as floats: a quantized value less its zero point. */
bool can_compute(const Model *model, const Operation *operation);
void compute(const Model *model, const Operation *operation, float *const *values, float gain);
void load(const Operand *operand, const void *bytes, float *values);
void store(const Operand *operand, const float *values, void *bytes);
