/* The virtual phone's libc.so: what bionic has, or forbids, beyond glibc. Every process preloads it. */

enum { AF_UNIX = 1, EACCES = 13, SYS_BIND = 49 };

struct socket_address {
    unsigned short family;
    char path[];
};

_Noreturn void exit(int status);
long syscall(long number, ...);
int *__errno_location(void);

_Noreturn void __libc_init(long *stack, void *unused, int (*main)(int, char **), void *arrays) {
    (void)unused;
    (void)arrays;
    exit(main((int)stack[0], (char **)(stack + 1)));
}

/* Android's policy gives the shell no socket files. A seccomp filter cannot see the address. */
int bind(int fd, const struct socket_address *address, unsigned address_bytes) {
    if (address_bytes > sizeof *address && address->family == AF_UNIX && address->path[0]) {
        *__errno_location() = EACCES;
        return -1;
    }
    return (int)syscall(SYS_BIND, fd, address, address_bytes);
}

/* Python's `platform` module calls this on Android. Here every property reads as unset; `getprop` has them. */
int __system_property_get(const char *name, char *value) {
    (void)name;
    value[0] = 0;
    return 0;
}
