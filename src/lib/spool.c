#include "lib/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/settings.h"

#define SPOOL_HINT                                                                                 \
    "Large transactions wait there for their commit. Free some space, or set TMPDIR to another "   \
    "directory."

/* Each is followed by its body. */
typedef struct record {
    uint64_t previous;
    uint64_t size;
    uint64_t plain_size;
    uint64_t offset;
    uint64_t count;
    uint64_t kept;
    uint32_t flags;
    uint32_t compressed;
} record;

void cl_spool_init(cl_spool *spool, cl_spool_budget *budget)
{
    *spool = (cl_spool){.budget = budget, .fd = -1};
}

static void release_memory(cl_spool *spool)
{
    spool->budget->used -= spool->memory.size;
    cl_buffer_free(&spool->memory);
}

void cl_spool_clear(cl_spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    release_memory(spool);
    cl_spool_init(spool, spool->budget);
}

static const char *directory(const cl_spool *spool)
{
    return spool->budget->directory ? spool->budget->directory : cl_temporary_folder();
}

static changelog_status write_file(cl_spool *spool, uint64_t at, cl_span bytes,
                                   changelog_error *error)
{
    while (bytes.size) {
        ssize_t written = pwrite(spool->fd, bytes.data, bytes.size, (off_t)at);

        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return cl_fail_errno(error, SPOOL_HINT, "could not write a temporary file in \"%s\"",
                                 directory(spool));
        bytes = (cl_span){bytes.data + written, bytes.size - (size_t)written};
        at += (uint64_t)written;
    }
    return CHANGELOG_OK;
}

static changelog_status move_to_file(cl_spool *spool, changelog_error *error)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof(path), "%s/changelog-spool-XXXXXX", directory(spool));

    errno = ENAMETOOLONG;
    if ((size_t)length < sizeof(path))
        spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd < 0)
        return cl_fail_errno(error, SPOOL_HINT, "could not create a temporary file in \"%s\"",
                             directory(spool));
    unlink(path);
    CL_TRY(write_file(spool, 0, cl_buffer_span(&spool->memory), error));
    release_memory(spool);
    return CHANGELOG_OK;
}

static changelog_status write_at(cl_spool *spool, uint64_t at, cl_span bytes,
                                 changelog_error *error)
{
    size_t end = (size_t)at + bytes.size;

    if (spool->fd >= 0)
        return write_file(spool, at, bytes, error);
    if (end > spool->memory.size) {
        if (!cl_buffer_reserve(&spool->memory, end - spool->memory.size))
            return cl_fail_memory(error);
        spool->budget->used += end - spool->memory.size;
        spool->memory.size = end;
    }
    memcpy(spool->memory.data + at, bytes.data, bytes.size);
    return CHANGELOG_OK;
}

static changelog_status read_at(const cl_spool *spool, uint64_t at, void *into, size_t size,
                                changelog_error *error)
{
    if (spool->fd < 0) {
        memcpy(into, spool->memory.data + at, size);
        return CHANGELOG_OK;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(spool->fd, (uint8_t *)into + done, size - done, (off_t)(at + done));

        if (got < 0 && errno == EINTR)
            continue;
        if (got == 0)
            errno = EIO;
        if (got <= 0)
            return cl_fail_errno(error, NULL, "could not read a temporary file in \"%s\"",
                                 directory(spool));
        done += (size_t)got;
    }
    return CHANGELOG_OK;
}

static cl_span bytes_of(const record *header)
{
    return (cl_span){(const uint8_t *)header, sizeof(*header)};
}

changelog_status cl_spool_append(cl_spool *spool, const cl_part *part, changelog_error *error)
{
    record header = {spool->last,  part->body.bytes.size, part->body.plain_size,
                     part->offset, part->count,           part->kept,
                     part->flags,  part->body.compressed};

    if (spool->fd < 0 && spool->budget->used + sizeof(header) + header.size > spool->budget->limit)
        CL_TRY(move_to_file(spool, error));
    CL_TRY(write_at(spool, spool->size, bytes_of(&header), error));
    CL_TRY(write_at(spool, spool->size + sizeof(header), part->body.bytes, error));
    spool->last = spool->size;
    spool->size += sizeof(header) + header.size;
    return CHANGELOG_OK;
}

changelog_status cl_spool_withdraw(cl_spool *spool, uint64_t changes, changelog_error *error)
{
    while (changes && spool->size) {
        record header;

        CL_TRY(read_at(spool, spool->last, &header, sizeof(header), error));
        if (header.kept > changes) {
            header.kept -= changes;
            return write_at(spool, spool->last, bytes_of(&header), error);
        }
        changes -= header.kept;
        spool->size = spool->last;
        spool->last = header.previous;
    }
    return CHANGELOG_OK;
}

changelog_status cl_spool_read(const cl_spool *spool, uint64_t *at, cl_buffer *storage,
                               cl_part *part, changelog_error *error)
{
    const uint8_t *body;
    record header;

    if (*at >= spool->size)
        return CHANGELOG_END;
    CL_TRY(read_at(spool, *at, &header, sizeof(header), error));
    *at += sizeof(header);
    if (spool->fd < 0) {
        body = spool->memory.data + *at;
    } else {
        cl_buffer_reset(storage, CL_MAX(2 * header.size, spool->budget->limit));
        body = cl_buffer_reserve(storage, header.size);
        if (!body)
            return cl_fail_memory(error);
        CL_TRY(read_at(spool, *at, storage->data, header.size, error));
    }
    *at += header.size;
    *part = (cl_part){{{body, header.size}, header.plain_size, header.compressed},
                      true,
                      header.flags,
                      header.offset,
                      header.count,
                      header.kept};
    return CHANGELOG_OK;
}
