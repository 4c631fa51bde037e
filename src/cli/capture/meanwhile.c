#include "capture/meanwhile.h"

#include "capture/copy.h"
#include "capture/notes.h"
#include "capture/staging.h"
#include "capture/stream.h"
#include "common/program/wait.h"
#include "server/query.h"

typedef struct guard {
    request tables; /* those to copy, and the roots of their partition trees */
    cl_buffer names;
    changelog_reader *reader;
} guard;

static bool list_guarded(PGconn *control, const request *wish, guard *kept, problem *failure)
{
    cl_buffer ids = {0};

    for (size_t i = 0; i < wish->count; i++)
        text_format(&ids, "%s%u", i ? "," : "", wish->tables[i]);

    PGresult *found =
        server_query(control, failure,
                     "SELECT id, id::regclass::text FROM unnest('{%s}'::oid[]) AS asked, "
                     "unnest(ARRAY[asked, coalesce(pg_partition_root(asked), asked)]::oid[]) AS id",
                     text_string(&ids));
    cl_buffer_free(&ids);
    if (found == NULL)
        return false;
    for (int row = 0; row < PQntuples(found); row++) {
        request_add(&kept->tables, (uint32_t)result_number(found, row, 0));
        text_format(&kept->names, "%s %s,", PQgetvalue(found, row, 0), PQgetvalue(found, row, 1));
    }
    PQclear(found);
    return true;
}

static void guard_free(guard *kept)
{
    request_free(&kept->tables);
    cl_buffer_free(&kept->names);
    changelog_reader_free(kept->reader);
}

static bool touches_guarded(const guard *kept, const changelog_batch *batch)
{
    const changelog_table *table = changelog_batch_table(batch);

    if (table != NULL)
        return request_has(&kept->tables, changelog_table_id(table, CHANGELOG_LEAF)) ||
               request_has(&kept->tables, changelog_table_id(table, CHANGELOG_ROOT));
    return changelog_batch_op(batch) == CHANGELOG_DDL &&
           (request_has(&kept->tables, changelog_batch_ddl_id(batch, CHANGELOG_LEAF)) ||
            request_has(&kept->tables, changelog_batch_ddl_id(batch, CHANGELOG_REPORTED)));
}

/* The reader yields a transaction at its last frame. If it fails, the stream waits. */
static bool admits(void *context, const char *frame, size_t size)
{
    guard *kept = context;
    changelog_status status = changelog_reader_feed(kept->reader, frame, size, NULL);
    const changelog_transaction *txn;
    const changelog_batch *batch;

    while (status == CHANGELOG_OK &&
           (status = changelog_reader_next(kept->reader, &txn, NULL)) == CHANGELOG_OK)
        while (changelog_reader_next_batch(kept->reader, &batch, NULL) == CHANGELOG_OK)
            if (touches_guarded(kept, batch))
                return false;
    return status == CHANGELOG_AGAIN;
}

/* Dropping, renaming or attaching a table need not show in the stream. */
static bool check_same_tables(capture *run, PGconn *control, const request *wish, guard *before)
{
    guard now = {0};
    bool same = list_guarded(control, wish, &now, &run->failure);

    if (same && strcmp(text_string(&now.names), text_string(&before->names)) != 0) {
        same = problem_set(&run->failure, "a table was renamed, moved or dropped during its copy");
        run->failure.transient = true;
    }
    guard_free(&now);
    return same;
}

static void keep_following(void *flow)
{
    stream_poll(flow);
}

/* Whatever goes wrong with this stream comes up again, and is reported, with the next one. */
static bool copy_beside_stream(capture *run, PGconn *control, request *wish, guard *kept)
{
    capture follower = *run;
    plugin_options options = options_in_force(run);

    plugin_options_add_tables(&options, text_string(&wish->added));
    stream *flow = stream_open(&follower, control, &options, admits, kept);
    plugin_options_free(&options);

    wait_set_task(keep_following, flow);
    bool copied = copy_tables(run, wish);
    wait_set_task(NULL, NULL);
    stream_close(flow);
    return copied;
}

bool copy_while_following(capture *run, PGconn *control, request *wish)
{
    guard kept = {.reader = allocated(changelog_reader_new())};
    bool copied = list_guarded(control, wish, &kept, &run->failure) &&
                  copy_beside_stream(run, control, wish, &kept) && log_sync(run, 0) &&
                  check_same_tables(run, control, wish, &kept) && staging_postpone(run);

    guard_free(&kept);
    return copied;
}
