#include "sink/apply/export.h"

#include <stdlib.h>

#include "sink/apply/admission.h"
#include "sink/apply/follow.h"
#include "state/description.h"

enum { ROWS_PER_FETCH = 1000 };

static changelog_status visit_fetched(const PGresult *rows, const changelog_table *shape,
                                      const copy_visitor *visitor, changelog_error *error)
{
    cl_span *texts = allocated(calloc((size_t)PQnfields(rows) + 1, sizeof(cl_span)));
    changelog_status status = CHANGELOG_OK;

    for (int row = 0; row < PQntuples(rows) && status == CHANGELOG_OK; row++) {
        for (int i = 0; i < PQnfields(rows); i++)
            texts[i] = PQgetisnull(rows, row, i)
                           ? (cl_span){0}
                           : (cl_span){(const uint8_t *)PQgetvalue(rows, row, i),
                                       (size_t)PQgetlength(rows, row, i)};
        status = visitor->row(visitor->context, shape, texts, error);
    }
    free(texts);
    return status;
}

static changelog_status read_rows(session *db, const copied_table *leaf,
                                  const copy_visitor *visitor, changelog_error *error)
{
    const changelog_table *shape = leaf->base.layout.shape;
    CL_AUTO(cl_buffer) name = name_in_sql(leaf->place.schema, leaf->place.name);
    CL_AUTO(cl_buffer) columns = {0};
    CL_AUTO(binding) bound = {0};
    AUTO_RESULT *rows = NULL;

    CL_TRY(binding_open(&bound, db, name.text, shape, error));
    for (size_t i = 0; i < leaf->base.layout.width; i++)
        text_format(&columns, "%s%s", i > 0 ? ", " : "", bound.by_source[i]->name);
    CL_TRY(server_run(db, error, "DECLARE reading CURSOR FOR SELECT %s FROM %s%s",
                      text_string(&columns), bound.only, bound.table));
    do {
        CL_TRY(server_query(db, &rows, error, "FETCH %d FROM reading", ROWS_PER_FETCH));
        CL_TRY(visit_fetched(rows, shape, visitor, error));
    } while (PQntuples(rows) == ROWS_PER_FETCH);
    return CHANGELOG_OK;
}

/* Rolling back closes the cursor, and releases the table's lock. */
static changelog_status read_leaf(session *db, const copied_table *leaf,
                                  const sink_position *position, const copy_visitor *visitor,
                                  changelog_error *error)
{
    const changelog_table *shape = leaf->base.layout.shape;

    if (position_find(position, leaf->base.table->id) != NULL)
        return visitor->leaf(visitor->context, shape, "apply has set it aside, and it is behind",
                             error);
    CL_TRY(visitor->leaf(visitor->context, shape, NULL, error));
    if (leaf->place.name == NULL)
        return CHANGELOG_OK;

    changelog_status status = read_rows(db, leaf, visitor, error);
    if (status == CL_ERROR_REFUSED)
        status = visitor->leaf(
            visitor->context, shape,
            "its table in the target is missing, lacks a column, or cannot be read", error);
    CL_TRY(status);
    return server_run(db, error, "ROLLBACK TO reading");
}

static changelog_status read_all(target *copy, const char *log, const copy_visitor *visitor,
                                 changelog_error *error)
{
    CL_AUTO(followed_log) followed = {0};
    __attribute__((cleanup(position_free))) sink_position position = {0};
    AUTO_RESULT *subscriber = NULL;
    sink_counts counts;

    CL_TRY(admission_read_log(log, &followed, error));
    CL_TRY(follow_begin(copy, &followed.options, error));
    CL_TRY(admission_begin(copy, READ_SNAPSHOT, error));

    changelog_status status =
        server_query(copy->db, &subscriber, error,
                     "SAVEPOINT reading; SELECT subscriber FROM changelog.position");
    if (session_failed_with(copy->db, UNDEFINED_TABLE))
        return cl_refuse(error, "apply has never written to it");
    CL_TRY(status);
    CL_TRY(store_load(copy, &followed, &position, &counts, error));
    CL_TRY(visitor->begin(visitor->context, position.lsn, PQgetvalue(subscriber, 0, 0), error));
    for (size_t i = 0; i < copy->rules.leaves.count; i++) {
        const copied_table *leaf = target_entry(copy, i);

        if (leaf->base.layout.shape != NULL && !table_stores_nothing(leaf->base.layout.shape))
            CL_TRY(read_leaf(copy->db, leaf, &position, visitor, error));
    }
    return CHANGELOG_OK;
}

static changelog_status read_target(void *address, const char *log, const copy_visitor *visitor,
                                    changelog_error *error)
{
    target copy = {0};
    changelog_status status = server_connect(address, SERVER_SQL, &copy.db, error);

    if (status == CHANGELOG_OK)
        status = read_all(&copy, log, visitor, error);
    target_forget(&copy);
    session_close(&copy.db);
    return status == CHANGELOG_OK ? status : cl_prefix(error, "could not read the target");
}

held_copy target_as_copy(server_address *address)
{
    return (held_copy){address, read_target};
}
