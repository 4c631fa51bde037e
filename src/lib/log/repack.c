/* The segment's frames go through an intake of their own, whose store is the copy. */
#include "lib/log/repack.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define STEP_BYTES ((uint64_t)64 << 10)

struct cl_repack {
    int fd; /* of the segment */
    struct stat file;
    cl_input input;
    cl_intake copy; /* it borrows the log's folder */
};

void cl_repack_close(cl_repack *job)
{
    if (!job)
        return;
    if (job->copy.store.fd >= 0)
        (void)unlinkat(job->copy.store.log.fd, CL_REPACK_FILE, 0);
    cl_close(&job->fd);
    cl_close(&job->copy.store.fd);
    cl_buffer_free(&job->copy.store.waiting);
    cl_intake_free(&job->copy);
    cl_input_free(&job->input);
    free(job);
}

/* The copy must not take the room that the live segment needs. */
static bool has_room(const cl_repack *job)
{
    struct statvfs disk;

    return fstatvfs(job->fd, &disk) != 0 ||
           (uint64_t)disk.f_bavail * disk.f_frsize / 3 >= (uint64_t)job->file.st_size;
}

/* CHANGELOG_END if retention has removed the segment, or the disk is nearly full. */
static changelog_status begin(cl_repack *job, const cl_folder *log, uint64_t id,
                              changelog_error *error)
{
    cl_segment_name name = cl_segment_name_of(id);
    cl_store *store = &job->copy.store;
    CL_AUTO(cl_buffer) label = {0};

    job->copy = (cl_intake){.store = {.log = *log, .fd = -1, .next = {.last_lsn = id}},
                            .segment_size = INT64_MAX,
                            .packs = true};
    CL_TRY(cl_segment_open(log, id, O_RDONLY, &job->fd, &store->label, error));
    if (fstat(job->fd, &job->file) != 0)
        return cl_folder_fail(log, "read", name.text, error);
    if (!has_room(job))
        return CHANGELOG_END;
    CL_TRY(cl_input_attach(&job->input, log->path, name.text, job->fd, error));
    job->input.limit = store->label.former_size = (uint64_t)job->file.st_size;
    store->fd = cl_folder_create(log, CL_REPACK_FILE, O_RDWR | O_TRUNC);
    if (store->fd < 0)
        return cl_folder_fail(log, "create", CL_REPACK_FILE, error);
    /* The label is written last, when the size is known. */
    store->written = store->next.size = cl_label_write(&label, &store->label).size;
    return store->written ? CHANGELOG_OK : cl_fail_memory(error);
}

/* The copy must end with the transaction that the next segment is named after. */
static changelog_status check_whole(const cl_repack *job, changelog_error *error)
{
    const cl_store *store = &job->copy.store;
    cl_label next;

    if (cl_input_offset(&job->input) == job->input.limit && !job->copy.run.open &&
        cl_segment_label(&store->log, store->next.last_lsn, &next, NULL) == CHANGELOG_OK &&
        next.id != store->label.id && next.previous_size == store->label.former_size)
        return CHANGELOG_OK;
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                   "log \"%s\" is damaged: segment %s does not end where the next begins",
                   store->log.path, cl_segment_name_of(store->label.id).text);
}

/* The copy keeps the segment's time, by which retention tells its age. */
static changelog_status replace(cl_repack *job, changelog_error *error)
{
    cl_store *store = &job->copy.store;
    cl_segment_name name = cl_segment_name_of(store->label.id);
    const struct timespec times[] = {job->file.st_atim, job->file.st_mtim};
    CL_AUTO(cl_buffer) room = {0};
    cl_span label;

    CL_TRY(cl_intake_release(&job->copy, false, error));
    CL_TRY(cl_store_flush(store, error));
    if (faccessat(store->log.fd, name.text, F_OK, 0) != 0 ||
        store->written >= store->label.former_size)
        return CHANGELOG_OK;
    CL_TRY(check_whole(job, error));
    store->label.packed_size = store->written;
    label = cl_label_write(&room, &store->label);
    if (!label.size)
        return cl_fail_memory(error);
    if (!cl_write_at(store->fd, label, 0) || futimens(store->fd, times) != 0 ||
        fsync(store->fd) != 0 ||
        renameat(store->log.fd, CL_REPACK_FILE, store->log.fd, name.text) != 0)
        return cl_folder_fail(&store->log, "write", CL_REPACK_FILE, error);
    return cl_folder_sync(&store->log, error);
}

static changelog_status copy_some(cl_repack *job, changelog_error *error)
{
    uint64_t pause_at = cl_input_offset(&job->input) + STEP_BYTES;

    while (cl_input_offset(&job->input) < pause_at) {
        cl_input_frame frame;
        changelog_status status = cl_input_next(&job->input, &frame, error);

        if (status != CHANGELOG_OK)
            return status < 0 ? status : replace(job, error);
        CL_TRY(cl_intake_stored_frame(&job->copy, &frame, error));
    }
    return CHANGELOG_AGAIN;
}

changelog_status cl_repack_step(cl_repack **job, const cl_folder *log, uint64_t id,
                                changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;

    if (!*job) {
        if (!(*job = calloc(1, sizeof(cl_repack))))
            return cl_fail_memory(error);
        status = begin(*job, log, id, error);
    }
    if (status == CHANGELOG_OK)
        status = copy_some(*job, error);
    if (status == CHANGELOG_AGAIN)
        return status;
    cl_repack_close(*job);
    *job = NULL;
    return status == CHANGELOG_END ? CHANGELOG_OK : status;
}
