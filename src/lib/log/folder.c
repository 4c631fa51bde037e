#include "lib/log/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define LARGEST_FILE ((size_t)1 << 28)

changelog_status cl_folder_open(cl_folder *folder, const char *path, changelog_error *error)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    folder->path = strndup(path, length);
    if (!folder->path)
        return cl_fail_memory(error);
    folder->fd = open(path, FOLDER_FLAGS);
    if (folder->fd < 0)
        return cl_fail_errno(error, "Name the folder that changelog capture writes, as its owner.",
                             "could not open log \"%s\"", path);
    return CHANGELOG_OK;
}

/* What root leaves in a log must stay usable for the account that runs capture. */
static bool give_to_owner(const cl_folder *folder, int fd)
{
    struct stat status;

    if (geteuid() != 0 || fstat(folder->fd, &status) != 0 || status.st_uid == 0)
        return true;
    return fchown(fd, status.st_uid, status.st_gid) == 0;
}

changelog_status cl_folder_open_child(cl_folder *child, const cl_folder *parent, const char *name,
                                      changelog_error *error)
{
    bool made = mkdirat(parent->fd, name, 0700) == 0;

    if (asprintf(&child->path, "%s/%s", parent->path, name) < 0) {
        child->path = NULL;
        return cl_fail_memory(error);
    }
    child->fd = openat(parent->fd, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (child->fd < 0 || (made && !give_to_owner(parent, child->fd)))
        return cl_folder_fail(parent, "open", name, error);
    return made ? cl_folder_sync(parent, error) : CHANGELOG_OK;
}

void cl_folder_close(cl_folder *folder)
{
    if (folder->path)
        cl_close(&folder->fd);
    free(folder->path);
    folder->path = NULL;
}

changelog_status cl_folder_fail(const cl_folder *folder, const char *verb, const char *name,
                                changelog_error *error)
{
    if (errno == ENOMEM)
        return cl_fail_memory(error);
    return cl_fail_errno(error, CL_SPACE_HINT, "could not %s \"%s/%s\"", verb, folder->path, name);
}

int cl_folder_create(const cl_folder *folder, const char *name, int flags)
{
    int fd = openat(folder->fd, name, flags | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 && errno == EEXIST)
        return openat(folder->fd, name, flags | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && !give_to_owner(folder, fd))
        cl_close(&fd);
    return fd;
}

changelog_status cl_folder_read(const cl_folder *folder, const char *name, cl_buffer *bytes,
                                changelog_error *error)
{
    int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool done;

    if (fd < 0)
        return errno == ENOENT ? CHANGELOG_END : cl_folder_fail(folder, "open", name, error);
    bytes->size = 0;
    done = fstat(fd, &status) == 0 &&
           cl_read_at(fd, bytes, CL_MIN((size_t)status.st_size, LARGEST_FILE), 0);
    cl_close(&fd);
    return done ? CHANGELOG_OK : cl_folder_fail(folder, "read", name, error);
}

/* No file system allocates less, so a file can grow to a multiple of this without free space. */
#define SMALLEST_BLOCK 1024
/* What the contents of a file that is written in place may grow by. */
#define GROWTH 32

static bool write_and_sync(int fd, cl_span bytes, uint64_t offset)
{
    return cl_write_at(fd, bytes, offset) && fdatasync(fd) == 0;
}

/* The second half comes first, so that one half is always whole. */
static bool write_both_halves(const cl_folder *folder, const char *name, cl_span bytes)
{
    int fd = openat(folder->fd, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    bool done = fd >= 0 && fstat(fd, &file) == 0;

    if (done) {
        size_t size = ((size_t)file.st_size + SMALLEST_BLOCK - 1) / SMALLEST_BLOCK * SMALLEST_BLOCK;

        done = bytes.size <= size / 2 && ftruncate(fd, (off_t)size) == 0 &&
               write_and_sync(fd, bytes, size / 2) && write_and_sync(fd, bytes, 0);
    }
    cl_close(&fd);
    return done;
}

static bool allocate_both_halves(int fd, size_t size)
{
    size_t wanted = 2 * (size + GROWTH);

    if (wanted <= SMALLEST_BLOCK)
        return true;
    errno = posix_fallocate(fd, 0, (off_t)wanted);
    return errno == 0;
}

changelog_status cl_folder_replace(const cl_folder *folder, const char *name, cl_span bytes,
                                   bool or_overwrite, changelog_error *error)
{
    char temporary[CL_FILE_NAME_SIZE];
    changelog_status status;
    bool done, is_full;
    int fd;

    (void)snprintf(temporary, sizeof(temporary), "%s.new", name);
    fd = cl_folder_create(folder, temporary, O_WRONLY | O_TRUNC);
    done = fd >= 0 && (!or_overwrite || allocate_both_halves(fd, bytes.size)) &&
           write_and_sync(fd, bytes, 0);
    cl_close(&fd);
    if (done && renameat(folder->fd, temporary, folder->fd, name) == 0)
        return cl_folder_sync(folder, error);
    is_full = errno == ENOSPC || errno == EDQUOT;
    status = cl_folder_fail(folder, "write", name, error);
    if (or_overwrite && is_full && write_both_halves(folder, name, bytes))
        return CHANGELOG_OK;
    return status;
}

changelog_status cl_folder_sync(const cl_folder *folder, changelog_error *error)
{
    return fsync(folder->fd) == 0 ? CHANGELOG_OK : cl_folder_fail(folder, "sync", "", error);
}

changelog_status cl_folder_each(const cl_folder *folder, cl_folder_visitor *visit, void *context,
                                changelog_error *error)
{
    int fd = openat(folder->fd, ".", FOLDER_FLAGS);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    changelog_status status = CHANGELOG_OK;

    if (!entries) {
        cl_close(&fd);
        return cl_folder_fail(folder, "list", "", error);
    }
    while (status == CHANGELOG_OK) {
        const struct dirent *entry;

        errno = 0;
        entry = readdir(entries);
        if (!entry && errno)
            status = cl_folder_fail(folder, "list", "", error);
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(folder, entry->d_name, context, error);
    }
    closedir(entries);
    return status;
}

/* These locks belong to the open file, so two handles in one process exclude each other too. */
changelog_status cl_folder_lock(const cl_folder *folder, const char *name, int *fd,
                                changelog_error *error)
{
    for (;;) {
        struct flock lock = {.l_type = F_WRLCK};
        struct stat status;

        *fd = cl_folder_create(folder, name, O_RDWR);
        if (*fd < 0)
            return cl_folder_fail(folder, "open", name, error);
        if (fcntl(*fd, F_OFD_SETLK, &lock) != 0 || fstat(*fd, &status) != 0) {
            cl_close(fd);
            return errno == EAGAIN ? CHANGELOG_AGAIN : cl_folder_fail(folder, "lock", name, error);
        }
        /* The last holder may have deleted the file after it was opened here. */
        if (status.st_nlink > 0)
            return CHANGELOG_OK;
        cl_close(fd);
    }
}

bool cl_folder_is_locked(const cl_folder *folder, const char *name)
{
    int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    cl_close(&fd);
    return locked;
}

bool cl_write_at(int fd, cl_span bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));

        if (size < 0 && errno != EINTR)
            return false;
        done += size > 0 ? (size_t)size : 0;
    }
    return true;
}

bool cl_read_at(int fd, cl_buffer *bytes, size_t size, uint64_t offset)
{
    uint8_t *room = cl_buffer_reserve(bytes, size);

    if (!room) {
        errno = ENOMEM;
        return false;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, room + done, size - done, (off_t)(offset + done));

        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        done += (size_t)got;
        bytes->size += (size_t)got;
    }
    return true;
}

void cl_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}
