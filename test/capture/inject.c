/*
 * A library for LD_PRELOAD that makes writing to files fail. It counts the calls that write, sync
 * or rename, from 1.
 *
 * FAULT_AT    the call that fails with EIO; a write first stores half of its bytes
 * FAULT_FULL  if set, the error is ENOSPC, and every later write fails too
 * FAULT_FILES if set, syncs of folders and of empty files are not counted
 * FAULT_MARK  a file that is created when a call has failed
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static long calls;

static bool fails(bool needs_room)
{
    const char *at = getenv("FAULT_AT");
    const char *mark = getenv("FAULT_MARK");
    bool full = getenv("FAULT_FULL") != NULL;
    long beyond = ++calls - (at ? strtol(at, NULL, 10) : 0);

    if (!at || !mark || !(beyond == 0 || (beyond > 0 && full && needs_room)))
        return false;
    close(open(mark, O_WRONLY | O_CREAT, 0600));
    errno = full ? ENOSPC : EIO;
    return true;
}

/* Sockets and standard error are left alone. */
static bool write_fails(int fd)
{
    struct stat file;

    return fd != STDERR_FILENO && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && fails(true);
}

static ssize_t failed(ssize_t written, int cause)
{
    errno = cause;
    return written < 0 ? written : -1;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    bool fail = write_fails(fd);
    int cause = errno;
    ssize_t written = REAL(write)(fd, bytes, fail ? size / 2 : size);

    return fail ? failed(written, cause) : written;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    bool fail = write_fails(fd);
    int cause = errno;
    ssize_t written = REAL(pwrite64)(fd, bytes, fail ? size / 2 : size, offset);

    return fail ? failed(written, cause) : written;
}

size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file)
{
    return write_fails(fileno(file)) ? 0 : REAL(fwrite)(bytes, size, count, file);
}

int fflush(FILE *file)
{
    return file && write_fails(fileno(file)) ? EOF : REAL(fflush)(file);
}

/* No power is cut in these tests, so a sync that succeeds has nothing to do. */
int fsync(int fd)
{
    struct stat file;

    if (fstat(fd, &file) != 0)
        return -1;
    if ((S_ISDIR(file.st_mode) || file.st_size == 0) && getenv("FAULT_FILES"))
        return 0;
    return fails(false) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return fails(false) ? -1 : REAL(renameat)(from_folder, from, to_folder, to);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
