/* The virtual phone's libdl.so. Programs for Android need the name; glibc's libc.so.6 has the functions. */
