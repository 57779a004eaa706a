#include "add_delegate.h"

#include <stdlib.h>
#include <string.h>

enum { BUILTIN_ADD = 0, FLOAT32 = 1, NO_ACTIVATION = 0 };

typedef struct {
    Delegate *delegate;
    IntArray *nodes;
} DelegateParams;

typedef struct {
    int a, b, sum;
} Addition;

typedef struct {
    float offset;
    int count;
    Addition additions[];
} Partition;

static size_t element_count(const Tensor *tensor) {
    size_t count = 1;
    for (int axis = 0; axis < tensor->dims->size; axis++) count *= tensor->dims->data[axis];
    return count;
}

static void *init(Context *context, const char *buffer, size_t length) {
    const DelegateParams *params = (const DelegateParams *)buffer;
    Partition *partition = malloc(sizeof(Partition) + params->nodes->size * sizeof(Addition));
    *partition = (Partition){params->delegate->offset, params->nodes->size};
    for (int i = 0; i < partition->count; i++) {
        Node *node;
        Registration *registration;
        context->GetNodeAndRegistration(context, params->nodes->data[i], &node, &registration);
        partition->additions[i] = (Addition){node->inputs->data[0], node->inputs->data[1], node->outputs->data[0]};
    }
    return partition;
}

static void release(Context *context, void *partition) { free(partition); }

/* TFLite gives memory only to the tensors at a partition's border, so the others get their own for one run. */
static int invoke(Context *context, Node *node) {
    const Partition *partition = node->user_data;
    float **inner = calloc(context->tensors_size, sizeof(float *));
    for (int i = 0; i < partition->count; i++) {
        Addition addition = partition->additions[i];
        size_t count = element_count(&context->tensors[addition.sum]);
        const float *a = inner[addition.a] ? inner[addition.a] : context->tensors[addition.a].data;
        const float *b = inner[addition.b] ? inner[addition.b] : context->tensors[addition.b].data;
        float *sum = inner[addition.sum] = malloc(count * sizeof(float));
        for (size_t j = 0; j < count; j++) sum[j] = a[j] + b[j] + partition->offset;
    }
    for (int i = 0; i < node->outputs->size; i++) {
        const Tensor *output = &context->tensors[node->outputs->data[i]];
        memcpy(output->data, inner[node->outputs->data[i]], element_count(output) * sizeof(float));
    }
    for (int i = 0; i < partition->count; i++) free(inner[partition->additions[i].sum]);
    free(inner);
    return TFLITE_OK;
}

static bool is_addition(const Delegate *delegate, const Node *node, const Registration *registration) {
    if (delegate->custom_operator) {
        return registration->custom_name && strcmp(registration->custom_name, delegate->custom_operator) == 0;
    }
    const int *activation = node->builtin_data;
    return registration->builtin_code == BUILTIN_ADD && *activation == NO_ACTIVATION;
}

static bool can_run(Context *context, const Delegate *delegate, int index) {
    Node *node;
    Registration *registration;
    context->GetNodeAndRegistration(context, index, &node, &registration);
    if (!is_addition(delegate, node, registration)) return false;
    const Tensor *a = &context->tensors[node->inputs->data[0]], *b = &context->tensors[node->inputs->data[1]];
    size_t count = element_count(&context->tensors[node->outputs->data[0]]);
    return a->type == FLOAT32 && element_count(a) == count && element_count(b) == count;
}

int claim_additions(Context *context, Delegate *delegate) {
    IntArray *plan;
    if (context->GetExecutionPlan(context, &plan) != TFLITE_OK) return TFLITE_ERROR;
    IntArray *claimed = calloc(plan->size + 1, sizeof(int));
    for (int i = 0; i < plan->size; i++) {
        if (can_run(context, delegate, plan->data[i])) claimed->data[claimed->size++] = plan->data[i];
    }
    Registration kernel = {
        .init = init, .free = release, .invoke = invoke, .custom_name = delegate->name, .version = 1};
    int status = context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, claimed, delegate);
    free(claimed);
    return status;
}
