/* Usage: runner LIBRARY SYMBOL ARGS...
 *
 * Loads LIBRARY and returns SYMBOL(argc, argv), where argv is the runner's path followed by ARGS.
 * It is built without the NDK, so it declares what it needs of bionic and has its own entry point.
 * It has no thread-local variables, which the linker supports only from API 29.
 */

/* Mirrored in runner.py. Clear of Python's own codes (1, 2, 120), the shell's (126, 127) and signals. */
enum { EXIT_USAGE = 111, EXIT_LIBRARY = 112, EXIT_SYMBOL = 113 };

/* The values of 64-bit bionic, which glibc shares. 32-bit bionic has other RTLD values. */
enum { RTLD_NOW = 2, RTLD_GLOBAL = 0x100, SIG_SETMASK = 2, STDERR = 2 };

typedef int (*main_function)(int argc, char **argv);

void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);
int dprintf(int fd, const char *format, ...);
int sigprocmask(int how, const void *set, void *old_set);
_Noreturn void __libc_init(void *stack, void (*unused)(void), main_function main, const void *arrays);

static int run(int argc, char **argv) {
    if (argc < 3) {
        dprintf(STDERR, "usage: runner LIBRARY SYMBOL ARGS...\n");
        return EXIT_USAGE;
    }

    /* A blocked signal stays blocked across exec, and would keep a hang-up from ending the program. */
    static const unsigned long no_signals[16];
    sigprocmask(SIG_SETMASK, no_signals, 0);

    /* Under glibc, CPython's extension modules find libpython's symbols only if it is global. */
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
        dprintf(STDERR, "runner: cannot load %s: %s\n", argv[1], dlerror());
        return EXIT_LIBRARY;
    }
    main_function entry = (main_function)dlsym(library, argv[2]);
    if (!entry) {
        dprintf(STDERR, "runner: %s has no symbol %s\n", argv[1], argv[2]);
        return EXIT_SYMBOL;
    }
    argv[2] = argv[0];
    return entry(argc - 2, argv + 2);
}

/* bionic drops the linker's own arguments on the way to `run`, so argv must not be read from `stack`. */
__attribute__((used)) static void start(void *stack) {
    /* bionic's structors_array_t: three lists of constructors and destructors, and their lengths. */
    static const unsigned long no_constructors[6];
    __libc_init(stack, 0, run, no_constructors);
}

#if defined(__aarch64__)
__asm__(".text\n.globl _start\n_start:\n"
        "mov x29, #0\n"
        "mov x30, #0\n"
        "mov x0, sp\n"
        "b start\n");
#elif defined(__x86_64__)
__asm__(".text\n.globl _start\n_start:\n"
        "xor %ebp, %ebp\n"
        "mov %rsp, %rdi\n"
        "and $-16, %rsp\n"
        "call start\n");
#else
#error "The runner is for arm64 and x86_64."
#endif

/* Marks the file as Android's, and names the API level that it was built for. */
__attribute__((used, section(".note.android.ident"), aligned(4))) static const struct {
    int owner_bytes, description_bytes, type;
    char owner[8];
    int api;
} android_note = {8, 4, 1, "Android", 24};
