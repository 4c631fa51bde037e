#include "capture/stages/barrier.h"

static bool touches_guarded(const barrier *guard, const changelog_batch *batch)
{
    const changelog_table *table = changelog_batch_table(batch);

    if (table != NULL)
        return id_list_has(&guard->tables, changelog_table_id(table, CHANGELOG_LEAF)) ||
               id_list_has(&guard->tables, changelog_table_id(table, CHANGELOG_ROOT));
    return changelog_batch_op(batch) == CHANGELOG_DDL &&
           (id_list_has(&guard->tables, changelog_batch_ddl_id(batch, CHANGELOG_LEAF)) ||
            id_list_has(&guard->tables, changelog_batch_ddl_id(batch, CHANGELOG_REPORTED)));
}

/* The reader yields a transaction at its last frame. If it fails, the stream ends to be safe. */
static changelog_status take(stage *self, cl_span frame, changelog_error *error)
{
    barrier *guard = (barrier *)self;
    changelog_status status = changelog_reader_feed(guard->reader, frame.data, frame.size, NULL);
    const changelog_transaction *txn;
    const changelog_batch *batch;

    while (status == CHANGELOG_OK) {
        status = changelog_reader_next(guard->reader, &txn, NULL);
        if (status != CHANGELOG_OK)
            break;
        while (changelog_reader_next_batch(guard->reader, &batch, NULL) == CHANGELOG_OK)
            if (touches_guarded(guard, batch))
                return CHANGELOG_END;
    }
    return status == CHANGELOG_AGAIN ? stage_pass(self, frame, error) : CHANGELOG_END;
}

changelog_status barrier_open(barrier *guard, session *db, const request *asked,
                              changelog_error *error)
{
    CL_AUTO(cl_buffer) ids = id_list_text(&asked->tables, ',');
    AUTO_RESULT *found = NULL;

    guard->stage.take = take;
    guard->reader = allocated(changelog_reader_new());
    CL_TRY(
        server_query(db, &found, error,
                     "SELECT id, id::regclass::text FROM unnest('{%s}'::oid[]) AS asked, "
                     "unnest(ARRAY[asked, coalesce(pg_partition_root(asked), asked)]::oid[]) AS id",
                     ids.text));
    for (int row = 0; row < PQntuples(found); row++) {
        id_list_add(&guard->tables, result_id(found, row, 0));
        text_format(&guard->names, "%s %s,", PQgetvalue(found, row, 0), PQgetvalue(found, row, 1));
    }
    return CHANGELOG_OK;
}

changelog_status barrier_check_tables(barrier *guard, session *db, const request *asked,
                                      changelog_error *error)
{
    CL_AUTO(barrier) now = {0};

    CL_TRY(barrier_open(&now, db, asked, error));
    if (strcmp(text_string(&now.names), text_string(&guard->names)) != 0)
        return cl_fail_transient(error, "a table was renamed, moved or dropped during its copy");
    return CHANGELOG_OK;
}

void barrier_free(barrier *guard)
{
    id_list_free(&guard->tables);
    cl_buffer_free(&guard->names);
    changelog_reader_free(guard->reader);
}
