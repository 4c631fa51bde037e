#include "lib/log/store.h"

#include "lib/log/subscriber_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITE_SIZE ((size_t)256 << 10)
#define WRITEBACK_SIZE ((size_t)2 << 20)
/* More than the label of a first segment, and less than that with any transaction. */
#define EMPTY_SEGMENT_SIZE 48

static changelog_status fail_segment(const cl_store *store, const char *verb,
                                     changelog_error *error)
{
    return cl_folder_fail(&store->log, verb, cl_segment_name_of(store->label.id).text, error);
}

/* The new file and its name are durable before anything can refer to them. */
static changelog_status begin_segment(cl_store *store, const cl_label *label,
                                      changelog_error *error)
{
    cl_span record = cl_label_write(&store->waiting, label);

    if (!record.size)
        return cl_fail_memory(error);
    cl_close(&store->fd);
    store->label = *label;
    store->fd = cl_folder_create(&store->log, cl_segment_name_of(label->id).text, O_RDWR | O_TRUNC);
    if (store->fd < 0 || !cl_write_at(store->fd, record, 0) || fdatasync(store->fd) != 0)
        return fail_segment(store, "write", error);
    store->waiting.size = 0;
    store->next.segment = label->id;
    store->next.size = store->written = record.size;
    store->last_offset = 0;
    return cl_folder_sync(&store->log, error);
}

/* Accepts only what an interrupted creation, or a new file system, leaves in a folder. */
static changelog_status refuse_contents(const cl_folder *log, const char *name, void *context,
                                        changelog_error *error)
{
    static const char harmless[][16] = {CL_WRITER_LOCK_FILE, CL_SUBSCRIBER_FOLDER,
                                        CL_DURABLE_FILE ".new", "lost+found"};
    struct stat file;
    uint64_t id;

    (void)context;
    for (size_t i = 0; i < CL_LENGTH(harmless); i++)
        if (strcmp(name, harmless[i]) == 0)
            return CHANGELOG_OK;
    if (!cl_segment_id_of(name, &id))
        return cl_fail(error, CHANGELOG_ERROR_FOREIGN, "Name a new or empty folder.",
                       "\"%s\" is neither a log nor empty: it holds \"%s\", and no \"%s\"",
                       log->path, name, CL_DURABLE_FILE);
    if (id == 0 && fstatat(log->fd, name, &file, 0) == 0 && file.st_size <= EMPTY_SEGMENT_SIZE)
        return CHANGELOG_OK;
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                   "log \"%s\" is damaged: its file \"%s\" is missing", log->path, CL_DURABLE_FILE);
}

static changelog_status sync_parent(const cl_folder *log, changelog_error *error)
{
    int fd = openat(log->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool done = fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL || errno == EROFS;

    cl_close(&fd);
    return done ? CHANGELOG_OK : cl_folder_fail(log, "sync", "..", error);
}

static changelog_status create(cl_store *store, changelog_error *error)
{
    cl_label label = {
        .created = cl_now(), .latest_time = CHANGELOG_NO_TIME, .last_time = CHANGELOG_NO_TIME};
    cl_folder subscribers = {0};
    changelog_status status;

    /* A folder that belongs to someone else keeps its mode; the files in it are private anyway. */
    if (fchmod(store->log.fd, 0700) != 0 && errno != EPERM)
        return cl_folder_fail(&store->log, "protect", "", error);
    CL_TRY(sync_parent(&store->log, error));
    status = cl_folder_open_child(&subscribers, &store->log, CL_SUBSCRIBER_FOLDER, error);
    cl_folder_close(&subscribers);
    CL_TRY(status);
    store->next.latest_time = CHANGELOG_NO_TIME;
    CL_TRY(begin_segment(store, &label, error));
    cl_close(&store->fd);
    return cl_durable_create(&store->log, &store->next, error);
}

static changelog_status remove_if_later(const cl_folder *log, const char *name, void *last,
                                        changelog_error *error)
{
    uint64_t id;

    if (cl_segment_id_of(name, &id) && id > *(uint64_t *)last && unlinkat(log->fd, name, 0) != 0)
        return cl_folder_fail(log, "remove", name, error);
    return CHANGELOG_OK;
}

/* Removes all that lies past the durable end. It needs no free space. */
static changelog_status recover(cl_store *store, changelog_error *error)
{
    cl_durable *durable = &store->durable;
    changelog_status status;
    struct stat file;

    CL_TRY(cl_durable_open(&store->log, O_RDWR, &store->durable_fd, error));
    CL_TRY(cl_durable_read(&store->log, store->durable_fd, durable, error));
    CL_TRY(cl_notes_read(&store->log, durable, &store->notes, error));
    status =
        cl_segment_open(&store->log, durable->segment, O_RDWR, &store->fd, &store->label, error);
    CL_TRY(status == CHANGELOG_END ? cl_fail_missing_segment(&store->log, durable->segment, error)
                                   : status);
    if (store->label.packed_size)
        return cl_fail_stale_durable(&store->log, error);
    if (fstat(store->fd, &file) != 0)
        return fail_segment(store, "read", error);
    if ((uint64_t)file.st_size < durable->size)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, CL_RESTORE_HINT,
                       "log \"%s\" is damaged: segment %s has lost %" PRIu64 " durable bytes",
                       store->log.path, cl_segment_name_of(durable->segment).text,
                       durable->size - (uint64_t)file.st_size);
    if ((uint64_t)file.st_size > durable->size && ftruncate(store->fd, (off_t)durable->size) != 0)
        return fail_segment(store, "truncate", error);
    CL_TRY(cl_folder_each(&store->log, remove_if_later, &durable->segment, error));
    CL_TRY(cl_folder_sync(&store->log, error));
    /* This mends a copy that is stale or damaged. */
    CL_TRY(cl_durable_write(&store->log, store->durable_fd, durable, error));
    store->next = *durable;
    store->written = durable->size;
    return CHANGELOG_OK;
}

static bool is_new(const cl_folder *log)
{
    return faccessat(log->fd, CL_DURABLE_FILE, F_OK, 0) != 0 && errno == ENOENT;
}

changelog_status cl_store_open(cl_store *store, const char *path, changelog_error *error)
{
    changelog_status status;

    *store = (cl_store){.lock_fd = -1, .durable_fd = -1, .fd = -1};
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return cl_fail_errno(error, "The folder above it must exist, and be writable.",
                             "could not create log \"%s\"", path);
    CL_TRY(cl_folder_open(&store->log, path, error));
    if (is_new(&store->log) && !cl_folder_is_locked(&store->log, CL_WRITER_LOCK_FILE))
        CL_TRY(cl_folder_each(&store->log, refuse_contents, NULL, error));
    status = cl_folder_lock(&store->log, CL_WRITER_LOCK_FILE, &store->lock_fd, error);
    if (status == CHANGELOG_AGAIN)
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "Stop the other capture first, or give this one a log of its own.",
                       "log \"%s\" is in use by another writer", path);
    CL_TRY(status);
    if (is_new(&store->log)) {
        CL_TRY(cl_folder_each(&store->log, refuse_contents, NULL, error));
        CL_TRY(create(store, error));
    }
    return recover(store, error);
}

void cl_store_close(cl_store *store)
{
    cl_close(&store->fd);
    cl_close(&store->durable_fd);
    cl_close(&store->lock_fd);
    cl_buffer_free(&store->waiting);
    cl_pairs_free(&store->notes);
    cl_folder_close(&store->log);
}

static changelog_status write_bytes(cl_store *store, cl_span bytes, changelog_error *error)
{
    uint64_t boundary = (store->written + bytes.size) / WRITEBACK_SIZE * WRITEBACK_SIZE;

    if (!cl_write_at(store->fd, bytes, store->written))
        return fail_segment(store, "write", error);
    /* The disk begins on a backlog now, so that the sync has less to wait for. */
    if (store->written < boundary)
        (void)sync_file_range(store->fd, 0, (off_t)boundary, SYNC_FILE_RANGE_WRITE);
    store->written += bytes.size;
    return CHANGELOG_OK;
}

changelog_status cl_store_flush(cl_store *store, changelog_error *error)
{
    CL_TRY(write_bytes(store, cl_buffer_span(&store->waiting), error));
    store->waiting.size = 0;
    return CHANGELOG_OK;
}

changelog_status cl_store_append(cl_store *store, cl_span bytes, changelog_error *error)
{
    if (store->waiting.size + bytes.size > WRITE_SIZE)
        CL_TRY(cl_store_flush(store, error));
    if (bytes.size > WRITE_SIZE)
        return write_bytes(store, bytes, error);
    cl_buffer_append(&store->waiting, bytes.data, bytes.size);
    return store->waiting.failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

void cl_store_promise(cl_store *store, uint64_t lsn, int64_t time)
{
    store->next.last_lsn = lsn;
    store->next.latest_time = CL_MAX(store->next.latest_time, time);
}

changelog_status cl_store_fulfil(cl_store *store, cl_span bytes, changelog_error *error)
{
    CL_TRY(cl_store_append(store, bytes, error));
    store->last_offset = 0;
    store->next.size = cl_store_size(store);
    return CHANGELOG_OK;
}

void cl_store_commit(cl_store *store, uint64_t lsn, int64_t time)
{
    store->last_offset = store->next.size;
    store->last_time = time;
    store->next.size = cl_store_size(store);
    cl_store_promise(store, lsn, time);
}

changelog_status cl_store_discard(cl_store *store, changelog_error *error)
{
    if (store->written > store->next.size) {
        if (ftruncate(store->fd, (off_t)store->next.size) != 0)
            return fail_segment(store, "truncate", error);
        store->written = store->next.size;
    }
    store->waiting.size = (size_t)(store->next.size - store->written);
    return CHANGELOG_OK;
}

static changelog_status sync_segment(cl_store *store, changelog_error *error)
{
    CL_TRY(cl_store_flush(store, error));
    return fdatasync(store->fd) == 0 ? CHANGELOG_OK : fail_segment(store, "sync", error);
}

changelog_status cl_store_roll(cl_store *store, changelog_error *error)
{
    cl_label label = {.id = store->next.last_lsn,
                      .created = cl_now(),
                      .latest_time = store->next.latest_time,
                      .previous_size = store->next.size,
                      .last_offset = store->last_offset,
                      .last_time = store->last_offset ? store->last_time : CHANGELOG_NO_TIME};

    CL_TRY(sync_segment(store, error));
    return begin_segment(store, &label, error);
}

bool cl_store_is_synced(const cl_store *store)
{
    const cl_durable *durable = &store->durable;
    const cl_durable *next = &store->next;

    return next->last_lsn == durable->last_lsn && next->segment == durable->segment &&
           next->complete == durable->complete && !store->notes_changed &&
           strcmp(next->system, durable->system) == 0;
}

changelog_status cl_store_sync(cl_store *store, changelog_error *error)
{
    cl_durable *next = &store->next;

    if (cl_store_is_synced(store))
        return CHANGELOG_OK;
    /* A segment that has ended was synced then. */
    if (next->last_lsn != store->durable.last_lsn && next->last_lsn != next->segment)
        CL_TRY(sync_segment(store, error));
    if (store->notes_changed)
        CL_TRY(cl_notes_write(&store->log, next, &store->notes, error));
    CL_TRY(cl_durable_write(&store->log, store->durable_fd, next, error));
    store->durable = *next;
    store->notes_changed = false;
    return CHANGELOG_OK;
}
