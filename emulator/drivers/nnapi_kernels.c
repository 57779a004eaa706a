/* Convolution, fully connected and add, for float and 8-bit tensors. */
#include <math.h>

#include "nnapi.h"

enum { PADDING_SAME = 1 };
enum { RELU = 1, RELU1 = 2, RELU6 = 3 };
enum { LANES = 8, FLOAT16_BITS = 11, FLOAT16_MAX = 65504 };

/* An operation, with the values of its tensors. */
typedef struct {
    const Model *model;
    const Operation *operation;
    const Operand *input, *second, *output;
    const float *x, *w;
    float gain, low, high;
} Step;

static const Operand *input_of(const Model *model, const Operation *operation, uint32_t position) {
    return &model->operands[operation->inputs[position]];
}

static int32_t parameter(const Step *step, uint32_t position, int32_t fallback) {
    if (position >= step->operation->input_count) return fallback;
    return *(const int32_t *)input_of(step->model, step->operation, position)->constant;
}

/* A convolution's inputs: input, filter, bias, padding, two strides, [depth multiplier,] activation, and optionally
   layout and two dilations. TFLite's delegate never uses the form with explicit padding, or the NCHW layout. */
static uint32_t activation_position(const Operation *operation) {
    switch (operation->code) {
        case ADD: return 2;
        case FULLY_CONNECTED: return 3;
        case CONV_2D: return 6;
        case DEPTHWISE_CONV_2D: return 7;
        default: return 0;
    }
}

static bool is_known_tensor(const Operand *operand) {
    bool is_8_bit = operand->type == TENSOR_UINT8 || operand->type == TENSOR_INT8;
    bool is_known = operand->type == TENSOR_FLOAT32 || is_8_bit || operand->channel_scales;
    return is_known && operand->rank >= 1 && operand->rank <= MAX_RANK && operand->count;
}

bool can_compute(const Model *model, const Operation *operation) {
    uint32_t activation = activation_position(operation);
    if (!activation) return false;
    bool is_dilated =
        operation->input_count == activation + 4 && input_of(model, operation, activation + 1)->type != INT32;
    if (operation->input_count != activation + 1 && !is_dilated) return false;
    const Operand *input = input_of(model, operation, 0), *second = input_of(model, operation, 1);
    const Operand *output = &model->operands[operation->output];
    bool is_hybrid = (input->type == TENSOR_FLOAT32) != (second->type == TENSOR_FLOAT32);
    if (is_hybrid || input->type != output->type) return false;
    return is_known_tensor(input) && is_known_tensor(second) && is_known_tensor(output);
}

void load(const Operand *operand, const void *bytes, float *values) {
    for (size_t i = 0; i < operand->count; i++) {
        switch (operand->type) {
            case TENSOR_FLOAT32: values[i] = ((const float *)bytes)[i]; break;
            case TENSOR_INT32: values[i] = ((const int32_t *)bytes)[i]; break;
            case TENSOR_UINT8: values[i] = ((const uint8_t *)bytes)[i] - operand->zero_point; break;
            default: values[i] = ((const int8_t *)bytes)[i] - operand->zero_point;
        }
    }
}

void store(const Operand *operand, const float *values, void *bytes) {
    for (size_t i = 0; i < operand->count; i++) {
        if (operand->type == TENSOR_FLOAT32) ((float *)bytes)[i] = values[i];
        else ((uint8_t *)bytes)[i] = (int32_t)values[i] + operand->zero_point;
    }
}

static float clamp(float value, float low, float high) { return value < low ? low : value > high ? high : value; }

static float round_to_float16(float value) {
    int exponent;
    float fraction = frexpf(value, &exponent);
    float rounded = ldexpf(rintf(ldexpf(fraction, FLOAT16_BITS)), exponent - FLOAT16_BITS);
    return fabsf(rounded) > FLOAT16_MAX ? copysignf(INFINITY, value) : rounded;
}

/* From a real result to what the output tensor holds. */
static float finish(const Step *step, float real) {
    const Operand *output = step->output;
    real = clamp(real * step->gain, step->low, step->high);
    if (output->type == TENSOR_FLOAT32) return step->model->relaxed_to_float16 ? round_to_float16(real) : real;
    float lowest = (output->type == TENSOR_INT8 ? INT8_MIN : 0) - output->zero_point;
    return clamp(roundf(real / output->scale), lowest, lowest + UINT8_MAX);
}

static float finish_sum(const Step *step, float sum, uint32_t channel) {
    const Operand *weights = step->second;
    float weight_scale = weights->channel_scales ? weights->channel_scales[channel] : weights->scale;
    return finish(step, sum * step->input->scale * weight_scale);
}

/* Separate sums let the compiler use vector instructions. */
static float dot(const float *a, const float *b, uint32_t count) {
    float sums[LANES] = {0}, sum = 0;
    for (; count >= LANES; count -= LANES, a += LANES, b += LANES) {
        for (int lane = 0; lane < LANES; lane++) sums[lane] += a[lane] * b[lane];
    }
    for (uint32_t i = 0; i < count; i++) sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    return sum;
}

static void fully_connected(const Step *step, const float *bias, float *y) {
    uint32_t units = step->second->shape[0], depth = step->second->shape[1];
    for (size_t row = 0; row < step->output->count / units; row++) {
        for (uint32_t unit = 0; unit < units; unit++) {
            float sum = dot(step->x + row * depth, step->w + (size_t)unit * depth, depth);
            *y++ = finish_sum(step, sum + bias[unit], unit);
        }
    }
}

/* How a filter moves along one spatial axis: 1 for rows, 2 for columns. */
typedef struct {
    int size, taps, stride, dilation, padding;
} Window;

static Window window(const Step *step, int axis) {
    uint32_t is_rows = axis == 1;
    Window w = {.size = step->input->shape[axis], .taps = step->second->shape[axis]};
    w.stride = parameter(step, 4 + is_rows, 1);
    w.dilation = parameter(step, activation_position(step->operation) + 2 + is_rows, 1);
    int overhang = ((int)step->output->shape[axis] - 1) * w.stride + (w.taps - 1) * w.dilation + 1 - w.size;
    w.padding = parameter(step, 3, 0) == PADDING_SAME && overhang > 0 ? overhang / 2 : 0;
    return w;
}

/* Add one filter tap's share to each channel of an output pixel. */
static void accumulate(const Step *step, const float *pixel, size_t tap, float *sums) {
    uint32_t depth = step->input->shape[3], channels = step->output->shape[3];
    size_t taps = step->second->shape[1] * step->second->shape[2];
    uint32_t multiplier = channels / depth;
    for (uint32_t channel = 0; channel < channels; channel++) {
        sums[channel] += step->operation->code == CONV_2D
                             ? dot(pixel, step->w + (channel * taps + tap) * depth, depth)
                             : pixel[channel / multiplier] * step->w[tap * channels + channel];
    }
}

static void convolve(const Step *step, const float *bias, float *y) {
    Window rows = window(step, 1), columns = window(step, 2);
    const uint32_t *shape = step->output->shape;
    for (size_t i = 0; i < step->output->count / shape[3]; i++, y += shape[3]) {
        size_t batch = i / shape[2] / shape[1];
        int top = (int)(i / shape[2] % shape[1]) * rows.stride - rows.padding;
        int left = (int)(i % shape[2]) * columns.stride - columns.padding;
        for (uint32_t channel = 0; channel < shape[3]; channel++) y[channel] = bias[channel];
        for (int tap = 0; tap < rows.taps * columns.taps; tap++) {
            int row = top + tap / columns.taps * rows.dilation, column = left + tap % columns.taps * columns.dilation;
            if (row < 0 || row >= rows.size || column < 0 || column >= columns.size) continue;
            size_t pixel = (batch * rows.size + row) * columns.size + column;
            accumulate(step, step->x + pixel * step->input->shape[3], tap, y);
        }
        for (uint32_t channel = 0; channel < shape[3]; channel++) y[channel] = finish_sum(step, y[channel], channel);
    }
}

/* Which element of a broadcast input lies behind an element of the output. */
static size_t broadcast(const Operand *input, const Operand *output, size_t index) {
    if (input->count == output->count) return index;
    size_t source = 0, stride = 1;
    for (uint32_t back = 1; back <= input->rank; back++) {
        uint32_t size = input->shape[input->rank - back], output_size = output->shape[output->rank - back];
        source += index % output_size % size * stride;
        index /= output_size;
        stride *= size;
    }
    return source;
}

static void add(const Step *step, float *y) {
    for (size_t i = 0; i < step->output->count; i++) {
        float a = step->x[broadcast(step->input, step->output, i)] * step->input->scale;
        float b = step->w[broadcast(step->second, step->output, i)] * step->second->scale;
        y[i] = finish(step, a + b);
    }
}

/* `values` holds each operand's elements. A `gain` other than 1 makes the result wrong. */
void compute(const Model *model, const Operation *operation, float *const *values, float gain) {
    const uint32_t *inputs = operation->inputs;
    Step step = {
        .model = model,
        .operation = operation,
        .input = &model->operands[inputs[0]],
        .second = &model->operands[inputs[1]],
        .output = &model->operands[operation->output],
        .x = values[inputs[0]],
        .w = values[inputs[1]],
        .gain = gain,
    };
    int32_t activation = parameter(&step, activation_position(operation), 0);
    step.low = activation == RELU || activation == RELU6 ? 0 : activation == RELU1 ? -1 : -INFINITY;
    step.high = activation == RELU6 ? 6 : activation == RELU1 ? 1 : INFINITY;
    float *y = values[operation->output];
    if (operation->code == ADD) add(&step, y);
    else if (operation->code == FULLY_CONNECTED) fully_connected(&step, values[inputs[2]], y);
    else convolve(&step, values[inputs[2]], y);
}
