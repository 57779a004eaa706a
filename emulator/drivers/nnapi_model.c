/* Building a model, and asking which of its operations a device supports. */
#include <stdlib.h>
#include <string.h>

#include "nnapi.h"

typedef struct {
    int32_t type;
    uint32_t rank;
    const uint32_t *shape;
    float scale;
    int32_t zero_point;
} OperandType;

typedef struct {
    uint32_t axis, count;
    const float *scales;
} ChannelScales;

static void *copy_of(const void *bytes, size_t size) { return size ? memcpy(malloc(size), bytes, size) : NULL; }

EXPORT int ANeuralNetworksModel_create(Model **model) {
    *model = calloc(1, sizeof(Model));
    return NO_ERROR;
}

EXPORT void ANeuralNetworksModel_free(Model *model) {
    if (!model) return;
    for (uint32_t i = 0; i < model->operand_count; i++) {
        free(model->operands[i].constant);
        free(model->operands[i].channel_scales);
    }
    free(model->operands);
    free(model->operations);
    free(model->inputs);
    free(model->outputs);
    free(model);
}

EXPORT int ANeuralNetworksModel_addOperand(Model *model, const OperandType *type) {
    Operand operand = {
        .type = type->type, .rank = type->rank, .count = 1, .scale = type->scale, .zero_point = type->zero_point};
    if (type->type == TENSOR_FLOAT32) operand.scale = 1;
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        if (axis < MAX_RANK) operand.shape[axis] = type->shape[axis];
        operand.count *= type->shape[axis];
    }
    model->operands = realloc(model->operands, (model->operand_count + 1) * sizeof operand);
    model->operands[model->operand_count++] = operand;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_setOperandValue(Model *model, int32_t index, const void *bytes, size_t size) {
    if ((uint32_t)index >= model->operand_count) return BAD_DATA;
    Operand *operand = &model->operands[index];
    free(operand->constant);
    operand->constant = copy_of(bytes, size);
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_setOperandValueFromMemory(Model *model, int32_t index, const Memory *memory,
                                                          size_t offset, size_t size) {
    if (offset + size > memory->size) return BAD_DATA;
    return ANeuralNetworksModel_setOperandValue(model, index, memory->bytes + offset, size);
}

EXPORT int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(Model *model, int32_t index,
                                                                    const ChannelScales *channels) {
    if ((uint32_t)index >= model->operand_count) return BAD_DATA;
    model->operands[index].channel_scales = copy_of(channels->scales, channels->count * sizeof(float));
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_addOperation(Model *model, int32_t code, uint32_t input_count, const uint32_t *inputs,
                                             uint32_t output_count, const uint32_t *outputs) {
    if (!output_count) return BAD_DATA;
    Operation operation = {.code = code, .input_count = input_count, .output = outputs[0]};
    for (uint32_t i = 0; i < input_count; i++) {
        if (inputs[i] >= model->operand_count) return BAD_DATA;
        if (i < MAX_OPERATION_INPUTS) operation.inputs[i] = inputs[i];
    }
    model->operations = realloc(model->operations, (model->operation_count + 1) * sizeof operation);
    model->operations[model->operation_count++] = operation;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_identifyInputsAndOutputs(Model *model, uint32_t input_count, const uint32_t *inputs,
                                                         uint32_t output_count, const uint32_t *outputs) {
    model->inputs = copy_of(inputs, input_count * sizeof *inputs);
    model->outputs = copy_of(outputs, output_count * sizeof *outputs);
    model->input_count = input_count;
    model->output_count = output_count;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model *model, bool allow) {
    model->relaxed_to_float16 = allow;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_finish(Model *model) { return NO_ERROR; }

/* The first of the devices that takes the operation, or NULL. */
const Device *device_for(const Model *model, const Operation *operation, const Device *const *devices, uint32_t count) {
    if (!can_compute(model, operation)) return NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!has_fault(devices[i], "refuse", operation)) return devices[i];
    }
    return NULL;
}

EXPORT int ANeuralNetworksModel_getSupportedOperationsForDevices(const Model *model, const Device *const *devices,
                                                                 uint32_t count, bool *supported) {
    for (uint32_t i = 0; i < model->operation_count; i++) {
        supported[i] = device_for(model, &model->operations[i], devices, count) != NULL;
    }
    return NO_ERROR;
}
