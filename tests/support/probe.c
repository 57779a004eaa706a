/* Entry points for the runner that show what a process on a phone finds. */

int dprintf(int fd, const char *format, ...);
int atoi(const char *text);
int execv(const char *path, char **argv);
int sigprocmask(int how, const void *set, void *old_set);
int socket(int family, int type, int protocol);
int bind(int fd, const void *address, unsigned address_bytes);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);

#define ENTRY(name) int name(__attribute__((unused)) int argc, __attribute__((unused)) char **argv)

ENTRY(echo) {
    for (int i = 0; argv[i]; i++) dprintf(1, "%s\n", argv[i]);
    return 40 + argc;
}

ENTRY(has_blocked_signals) {
    static unsigned long blocked[16];
    sigprocmask(0, 0, blocked);
    /* Only the standard ones: bionic keeps a real-time signal blocked for its timers. */
    return (blocked[0] & 0x7fffffff) != 0;
}

ENTRY(execute_with_blocked_signal) {
    static const unsigned long hang_up[16] = {1};
    sigprocmask(0, hang_up, 0);
    return execv(argv[1], argv + 1);
}

ENTRY(open_socket) { return socket(atoi(argv[1]), 1, 0) < 0; }

ENTRY(bind_socket_file) {
    static const struct {
        unsigned short family;
        char path[108];
    } address = {1, "/data/local/tmp/socket"};
    return bind(socket(1, 1, 0), &address, sizeof address) < 0;
}

ENTRY(name_gpu) {
    void *vulkan = dlopen("libvulkan.so.1", 2);
    int (*create)(void *, void *, void **) = dlsym(vulkan, "vkCreateInstance");
    int (*enumerate)(void *, unsigned *, void **) = dlsym(vulkan, "vkEnumeratePhysicalDevices");
    void (*describe)(void *, void *) = dlsym(vulkan, "vkGetPhysicalDeviceProperties");
    static long create_info[8] = {1};
    static char properties[4096] __attribute__((aligned(8)));
    void *instance, *device;
    unsigned count = 1;
    if (create(create_info, 0, &instance) || enumerate(instance, &count, &device) || !count) return 1;
    describe(device, properties);
    dprintf(1, "%s\n", properties + 20);
    return 0;
}
