/* The public face of writing a log. */
#include "common/settings.h"
#include "format/start.h"
#include "lib/log/repack.h"
#include "lib/log/retention.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_SEGMENT_SIZE ((uint64_t)16 << 20)

struct changelog_writer {
    cl_intake intake;
    cl_retention retention;
    cl_repack *repack;
    /*
     * The first failure is final. After a failed fsync, above all, a second one could succeed
     * although the data is gone.
     */
    changelog_error failure;
};

static changelog_status outcome(const changelog_writer *writer, changelog_error *error)
{
    if (writer->failure.code && error)
        *error = writer->failure;
    return writer->failure.code;
}

changelog_status changelog_writer_open(const char *path, changelog_writer **writer,
                                       changelog_error *error)
{
    changelog_writer *opened = calloc(1, sizeof(*opened));
    changelog_status status;

    *writer = NULL;
    if (!opened)
        return cl_fail_memory(error);
    status = cl_store_open(&opened->intake.store, path, error);
    if (status != CHANGELOG_OK) {
        changelog_writer_close(opened);
        return status;
    }
    opened->retention = (cl_retention){CL_UNLIMITED, CL_UNLIMITED, CL_UNLIMITED};
    opened->intake.segment_size = DEFAULT_SEGMENT_SIZE;
    /* How an earlier writer filled the last segment is not known. */
    opened->intake.loose_bytes = opened->intake.store.next.size;
    (void)unlinkat(opened->intake.store.log.fd, CL_REPACK_FILE, 0);
    *writer = opened;
    return CHANGELOG_OK;
}

void changelog_writer_close(changelog_writer *writer)
{
    if (!writer)
        return;
    cl_repack_close(writer->repack);
    cl_store_close(&writer->intake.store);
    cl_intake_free(&writer->intake);
    free(writer);
}

changelog_status changelog_writer_set(changelog_writer *writer, const char *name, const char *value,
                                      changelog_error *error)
{
    changelog_error cause;
    changelog_status status = cl_retention_set(&writer->retention, name, value, &cause);

    if (strcmp(name, "segment-size") == 0)
        status = cl_size_parse(value, &writer->intake.segment_size, &cause);
    if (strcmp(name, "pack") == 0)
        status = cl_bool_parse(value, &writer->intake.packs, &cause);
    if (status == CHANGELOG_END)
        return cl_fail(error, CHANGELOG_ERROR_USAGE,
                       "The options are segment-size, pack, retain-age, retain-size and max-size.",
                       "unknown log option \"%s\"", name);
    return status == CHANGELOG_OK ? status : cl_fail_setting(error, name, value, &cause);
}

changelog_status changelog_writer_append(changelog_writer *writer, const void *frame, size_t size,
                                         changelog_error *error)
{
    if (!writer->failure.code)
        cl_intake_frame(&writer->intake, (cl_span){frame, size}, &writer->failure);
    return outcome(writer, error);
}

changelog_status changelog_writer_start(changelog_writer *writer, const char *system,
                                        const char *database, const char *slot,
                                        const char *server_version, const char *encoding,
                                        changelog_error *error)
{
    cl_start source = {system, database, slot, server_version, encoding, NULL, 0};
    cl_buffer body = {0};
    cl_buffer out = {0};
    changelog_status status;
    cl_span frame;

    if (!system || !database || !slot || !server_version || !encoding)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "a field of a start frame is NULL");
    cl_start_write(&body, &source);
    frame =
        cl_frame_write(&out, &(cl_head){.kind = CL_FRAME_START}, 0, cl_buffer_span(&body), NULL);
    status = body.failed || out.failed
                 ? cl_fail_memory(error)
                 : changelog_writer_append(writer, frame.data, frame.size, error);
    cl_buffer_free(&body);
    cl_buffer_free(&out);
    return status;
}

changelog_status changelog_writer_commit(changelog_writer *writer, uint64_t lsn, int64_t micros,
                                         changelog_error *error)
{
    if (!writer->failure.code)
        cl_intake_commit_reload(&writer->intake, lsn, micros, &writer->failure);
    return outcome(writer, error);
}

const char *changelog_writer_note(const changelog_writer *writer, const char *name)
{
    return cl_pairs_get(&writer->intake.store.notes, name);
}

changelog_status changelog_writer_set_note(changelog_writer *writer, const char *name,
                                           const char *value, changelog_error *error)
{
    cl_store *store = &writer->intake.store;

    if (!writer->failure.code && !cl_pairs_hold(&store->notes, name, value)) {
        store->notes_changed = true;
        if (!cl_pairs_set(&store->notes, name, value))
            cl_fail_memory(&writer->failure);
    }
    return outcome(writer, error);
}

changelog_status changelog_writer_sync(changelog_writer *writer, uint64_t complete,
                                       changelog_error *error)
{
    cl_intake *intake = &writer->intake;

    if (!writer->failure.code &&
        cl_intake_release(intake, true, &writer->failure) == CHANGELOG_OK) {
        intake->store.next.complete = CL_MAX(intake->store.next.complete, complete);
        cl_store_sync(&intake->store, &writer->failure);
    }
    return outcome(writer, error);
}

uint64_t changelog_writer_position(const changelog_writer *writer)
{
    return writer->intake.store.next.last_lsn;
}

uint64_t changelog_writer_durable(const changelog_writer *writer)
{
    return writer->intake.store.durable.complete;
}

changelog_status changelog_writer_trim(changelog_writer *writer, changelog_error *error)
{
    cl_store *store = &writer->intake.store;
    bool quiet;

    CL_TRY(outcome(writer, error));
    CL_TRY(cl_retention_apply(&writer->retention, &store->log, &store->durable, error));
    if (!cl_retention_has_expired(&writer->retention, store->label.created))
        return CHANGELOG_OK;
    /* The last segment is never removed, so in a quiet log it has to end before it can expire. */
    quiet = cl_store_is_synced(store);
    if (cl_intake_roll(&writer->intake, &writer->failure) == CHANGELOG_OK && quiet)
        cl_store_sync(store, &writer->failure);
    return outcome(writer, error);
}

changelog_status changelog_writer_pack(changelog_writer *writer, changelog_error *error)
{
    const cl_store *store = &writer->intake.store;
    cl_buffer *ids = &writer->intake.loose_ids;
    changelog_status status;
    uint64_t id;

    CL_TRY(outcome(writer, error));
    if (ids->size == 0)
        return CHANGELOG_END;
    memcpy(&id, ids->data, sizeof(id));
    /* Until a sync has recorded its end, the durable end lies in this very file. */
    if (id >= store->durable.segment)
        return CHANGELOG_END;
    status = cl_repack_step(&writer->repack, &store->log, id, error);
    if (status == CHANGELOG_AGAIN)
        return CHANGELOG_OK;
    ids->size -= sizeof(id);
    memmove(ids->data, ids->data + sizeof(id), ids->size);
    return status;
}
