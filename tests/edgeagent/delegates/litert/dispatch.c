/* Stands in for an NPU vendor's dispatch library. Whatever its bytecode, it triples four floats. */
#include <stddef.h>
#include <stdint.h>

enum { HOST_MEMORY = 1, READ = 0, WRITE = 1, COUNT = 4, BASIC_CAPABILITIES = 1, UNSUPPORTED = 5 };

int LiteRtCreateTensorBufferRequirements(int, const int *, size_t, int, const uint32_t *, void **);
int LiteRtLockTensorBuffer(void *, void **, int);
int LiteRtUnlockTensorBuffer(void *);

static void *input, *output;

static int succeed(void) { return 0; }
static int decline(void) { return UNSUPPORTED; }

static int get_name(const char **name) {
    *name = "stand-in";
    return 0;
}

static int get_capabilities(int *capabilities) {
    *capabilities = BASIC_CAPABILITIES;
    return 0;
}

static int create_device(void *runtime, void *options, void **device) {
    *device = &input;
    return 0;
}

static int get_requirements(void *invocation, int index, void *type, void **requirements) {
    const int kind = HOST_MEMORY;
    return LiteRtCreateTensorBufferRequirements(1, &kind, COUNT * sizeof(float), 0, NULL, requirements);
}

static int register_buffer(void *device, void *buffer, uint64_t *handle) {
    *handle = (uintptr_t)buffer;
    return 0;
}

static int create_invocation(void *runtime, void *device, int kind, void *bytecode, const char *name,
                             int inputs, int outputs, void **invocation) {
    *invocation = &output;
    return 0;
}

static int attach_input(void *invocation, int index, uint64_t handle) {
    input = (void *)handle;
    return 0;
}

static int attach_output(void *invocation, int index, uint64_t handle) {
    output = (void *)handle;
    return 0;
}

static int invoke(void *invocation) {
    float *from, *to;
    if (LiteRtLockTensorBuffer(input, (void **)&from, READ) ||
        LiteRtLockTensorBuffer(output, (void **)&to, WRITE)) {
        return UNSUPPORTED;
    }
    for (int index = 0; index < COUNT; index++) {
        to[index] = 3 * from[index];
    }
    return LiteRtUnlockTensorBuffer(input) || LiteRtUnlockTensorBuffer(output);
}

/* In the order of LiteRtDispatchInterface. */
static void *functions[] = {
    succeed,          get_name,         get_name,        get_capabilities, create_device,     succeed,
    get_requirements, get_requirements, register_buffer, succeed,          create_invocation, succeed,
    succeed,          attach_input,     attach_output,   succeed,          succeed,           invoke,
    decline,          decline,          decline,         decline,          decline,           succeed,
    succeed,          decline,          decline,
};

struct api {
    uint16_t size, abi_version[3];
    int version[3];
    void *functions, *unused[3];
};

int LiteRtDispatchGetApi(struct api *api) {
    *api = (struct api){sizeof *api, {1}, {0, 1, 0}, functions};
    return 0;
}
