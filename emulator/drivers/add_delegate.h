/* A TFLite delegate that runs float ADD, and as much of TFLite's C ABI (tflite/core/c/common.h) as that takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { TFLITE_OK = 0, TFLITE_ERROR = 1 };
enum { ALLOW_DYNAMIC_TENSORS = 1 };

typedef struct {
    int size;
    int data[];
} IntArray;

typedef struct {
    int type;
    float *data;
    IntArray *dims;
    char unused[88];
} Tensor;

typedef struct {
    IntArray *inputs, *outputs, *intermediates, *temporaries;
    void *user_data, *builtin_data;
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
    void *(*init)(Context *, const char *, size_t);
    void (*free)(Context *, void *);
    int (*prepare)(Context *, Node *);
    int (*invoke)(Context *, Node *);
    void *profiling_string;
    int32_t builtin_code;
    const char *custom_name;
    int version;
    void *registration_external, *async_kernel;
    uint64_t inplace_operator;
} Registration;

struct Context {
    size_t tensors_size;
    int (*GetExecutionPlan)(Context *, IntArray **);
    Tensor *tensors;
    void *impl, *ResizeTensor;
    void (*ReportError)(Context *, const char *, ...);
    void *AddTensors;
    int (*GetNodeAndRegistration)(Context *, int, Node **, Registration **);
    int (*ReplaceNodeSubsetsWithDelegateKernels)(Context *, Registration, const IntArray *, Delegate *);
};

struct Delegate {
    void *data;
    int (*Prepare)(Context *, Delegate *);
    void *CopyFromBufferHandle, *CopyToBufferHandle, *FreeBufferHandle;
    int64_t flags;
    void *opaque_delegate_builder;
    /* TFLite's part ends here. */
    const char *name;
    const char *custom_operator; /* The name under which it takes additions. NULL: the builtin ADD. */
    float offset; /* Added to each result, to make it wrong. */
};

/* The `Prepare` of such a delegate. */
int claim_additions(Context *context, Delegate *delegate);
