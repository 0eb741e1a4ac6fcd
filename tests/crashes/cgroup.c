/* Preloaded into the command, it reads a process's "cgroup" and "mountinfo" from the folder PROC. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char mock[4096];
    const char *name = strrchr(path, '/');
    if (!strncmp(path, "/proc/", 6) && (!strcmp(name, "/cgroup") || !strcmp(name, "/mountinfo"))) {
        snprintf(mock, sizeof mock, "%s%s", getenv("PROC"), name);
        path = mock;
    }
    return openat(AT_FDCWD, path, flags, mode);
}
