/* The virtual phone's /system/bin/linker64. It answers as Android's does, and leaves the loading to glibc's.
 *
 * The kernel starts it either as a program's interpreter (direct execution) or as a program (the trampoline).
 * Nothing relocates it, so it uses no library and keeps no pointer in static data.
 */

#define GLIBC_LOADER "/system/bin/bootstrap/linker64"
#define MODE_FILE "/system/etc/linker.mode"
#define LAUNCH_LOG "/metadata/launches.log"

/* The first letter of MODE_FILE. */
enum { MODE_IGNORES_ARGUMENTS = 'i', MODE_DENIES = 'd' };

enum { SYS_READ = 0, SYS_OPEN = 2, SYS_CLOSE = 3, SYS_WRITEV = 20, SYS_EXECVE = 59, SYS_EXIT = 231 };
enum { O_RDONLY = 0, O_WRONLY = 1, O_APPEND = 02000, AT_BASE = 7, AT_EXECFN = 31, STDOUT = 1, STDERR = 2 };

static long call(long number, long first, long second, long third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

static long length(const char *text) {
    long count = 0;
    while (text[count]) count++;
    return count;
}

/* One system call, so that the lines of several processes never mix. */
static void print(long fd, const char *before, const char *path, const char *after) {
    long parts[] = {(long)before, length(before), (long)path, length(path), (long)after, length(after)};
    call(SYS_WRITEV, fd, (long)parts, 3);
}

static _Noreturn void leave(long status) {
    call(SYS_EXIT, status, 0, 0);
    __builtin_unreachable();
}

static _Noreturn void fail(const char *before, const char *path, const char *after) {
    print(STDERR, before, path, after);
    leave(1);
}

/* Negative if the file cannot be read. */
static int first_byte(const char *path) {
    unsigned char byte = 0;
    long fd = call(SYS_OPEN, (long)path, O_RDONLY, 0);
    if (fd < 0) return -1;
    call(SYS_READ, fd, (long)&byte, 1);
    call(SYS_CLOSE, fd, 0, 0);
    return byte;
}

static void log_launch(const char *way, const char *program) {
    long fd = call(SYS_OPEN, (long)LAUNCH_LOG, O_WRONLY | O_APPEND, 0);
    print(fd, way, program, "\n");
    call(SYS_CLOSE, fd, 0, 0);
}

static long auxiliary_value(char **environment, long key) {
    while (*environment) environment++;
    for (long *entry = (long *)(environment + 1); entry[0]; entry += 2) {
        if (entry[0] == key) return entry[1];
    }
    return 0;
}

static _Noreturn void load(char *program, long argc, char **argv, char **environment) {
    char *command[argc + 4];
    command[0] = GLIBC_LOADER;
    command[1] = "--argv0";
    command[2] = argv[0];
    command[3] = program;
    for (long i = 1; i <= argc; i++) command[i + 3] = argv[i];
    call(SYS_EXECVE, (long)GLIBC_LOADER, (long)command, (long)environment);
    fail("CANNOT LINK EXECUTABLE \"", program, "\": the loader did not start\n");
}

__attribute__((used)) static void start(long *stack) {
    long argc = stack[0];
    char **argv = (char **)(stack + 1);
    char **environment = argv + argc + 1;

    if (auxiliary_value(environment, AT_BASE)) {
        char *program = (char *)auxiliary_value(environment, AT_EXECFN);
        log_launch("direct ", program);
        load(program, argc, argv, environment);
    }

    int mode = first_byte(MODE_FILE);
    if (mode == MODE_IGNORES_ARGUMENTS || argc < 2) {
        log_launch("refused ", argc < 2 ? "" : argv[1]);
        print(STDOUT, "This is ", argv[0], ", the helper program for dynamic executables.\n");
        leave(0);
    }
    if (argv[1][0] != '/') fail("error: expected absolute path: \"", argv[1], "\"\n");
    if (mode == MODE_DENIES || first_byte(argv[1]) < 0) {
        log_launch("refused ", argv[1]);
        fail("error: unable to open file \"", argv[1], "\"\n");
    }
    log_launch("trampoline ", argv[1]);
    load(argv[1], argc - 1, argv + 1, environment);
}

__asm__(".text\n.globl _start\n_start:\n"
        "mov %rsp, %rdi\n"
        "and $-16, %rsp\n"
        "call start\n");
