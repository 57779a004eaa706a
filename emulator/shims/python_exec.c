/* Stands in for libpython where the host's Python has none, since glibc cannot dlopen an executable.
 *
 * Py_BytesMain becomes the executable named `python` that lies beside this library. The arguments stay as
 * they are, so sys.executable is the runner, as it is on a phone.
 */

enum { PATH_MAX = 4096, EXIT_CANNOT_EXECUTE = 126 };

struct symbol_info {
    const char *library_path;
    void *other_fields[3];
};

int dladdr(const void *address, struct symbol_info *info);
int execv(const char *path, char **argv);
void perror(const char *prefix);
int snprintf(char *buffer, unsigned long size, const char *format, ...);
char *strrchr(const char *text, int character);

int Py_BytesMain(int argc, char **argv) {
    (void)argc;
    static char interpreter[PATH_MAX];
    struct symbol_info self;
    dladdr(interpreter, &self);
    int folder_length = (int)(strrchr(self.library_path, '/') - self.library_path);
    snprintf(interpreter, sizeof interpreter, "%.*s/python", folder_length, self.library_path);
    execv(interpreter, argv);
    perror(interpreter);
    return EXIT_CANNOT_EXECUTE;
}
