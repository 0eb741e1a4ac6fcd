/* Preloaded into the command, it makes each process a host with an NFS mount. A folder's lock stays
 * on its host, and a file's becomes a POSIX lock, which needs a descriptor that is open for writing. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

int flock(int file, int operation) {
    struct stat found;
    if (fstat(file, &found) == 0 && S_ISDIR(found.st_mode)) return 0;
    struct flock whole = {.l_type = operation & LOCK_EX ? F_WRLCK : operation & LOCK_SH ? F_RDLCK : F_UNLCK};
    int result = fcntl(file, operation & LOCK_NB ? F_SETLK : F_SETLKW, &whole);
    if (result < 0 && errno == EACCES) errno = EWOULDBLOCK;
    return result;
}
