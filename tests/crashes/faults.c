/* Preloaded into the command. It counts the calls that change files, and lists them in FAULT_LOG.
 * At call number FAULT_AT it does as FAULT says: "kill" ends the process, "fail" reports a full disk
 * once, and "full" from then on. A write that meets the fault is torn in half. "signal" raises
 * FAULT_SIGNAL, and then lets the call go on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_long calls;

static int is_due(const char *call, const char *path, const char *other) {
    long number = ++calls, at = getenv("FAULT_AT") ? atol(getenv("FAULT_AT")) : 0;
    if (getenv("FAULT_LOG")) {
        char line[9000];
        int log = open(getenv("FAULT_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
        syscall(SYS_write, log, line, snprintf(line, sizeof line, "%s\t%s\t%s\n", call, path, other));
        close(log);
    }
    if (number == at && !strcmp(getenv("FAULT"), "signal")) return raise(atoi(getenv("FAULT_SIGNAL")));
    return at && (number == at || (number > at && !strcmp(getenv("FAULT"), "full")));
}

static int is_due_on(const char *call, int file) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return file > 2 && readlink(link, path, sizeof path - 1) > 0 && path[0] == '/'
        && is_due(call, path, "");
}

static int fault(void) {
    if (!strcmp(getenv("FAULT"), "kill")) raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t length) {
    if (!is_due_on("write", file)) return REAL(write)(file, bytes, length);
    REAL(write)(file, bytes, length / 2);
    return fault();
}

int fsync(int file) { return is_due_on("sync", file) ? fault() : REAL(fsync)(file); }

int rename(const char *from, const char *to) {
    return is_due("rename", from, to) ? fault() : REAL(rename)(from, to);
}

int unlink(const char *path) { return is_due("remove", path, "") ? fault() : REAL(unlink)(path); }
