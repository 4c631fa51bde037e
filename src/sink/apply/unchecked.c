#include "sink/apply/unchecked.h"

static const char query[] =
    "above (id) AS (TABLE own UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = "
    "id), "
    "types (id) AS (SELECT atttypid FROM own JOIN pg_attribute ON attrelid = id UNION "
    " SELECT greatest(typbasetype, typelem) FROM types JOIN pg_type ON oid = id) "
    "SELECT string_agg(format('ALTER %s %s DROP CONSTRAINT %I', kind, owner, conname), '; '), "
    " string_agg(format('ALTER %s %s ADD CONSTRAINT %I %s; COMMENT ON CONSTRAINT %3$I ON %5$s %2$s "
    "  IS %6$L', kind, owner, conname, pg_get_constraintdef(oid), nullif(kind, 'TABLE'), "
    "  obj_description(oid, 'pg_constraint')), '; ') "
    "FROM pg_constraint, LATERAL (SELECT 'TABLE', conrelid::regclass::text WHERE contypid = 0 "
    " UNION ALL SELECT 'DOMAIN', contypid::regtype::text WHERE contypid <> 0) AS o (kind, owner) "
    "WHERE NOT convalidated AND contype IN ('c', 'n') AND coninhcount = 0 "
    " AND (conrelid IN (TABLE above) OR nullif(contypid, 0) IN (TABLE types))";

changelog_status unchecked_lift(target *copy, const char *table, cl_buffer *restore,
                                changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(table);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "WITH RECURSIVE own (id) AS (SELECT %s::regclass::oid), %s", literal.text,
                        query));
    if (PQgetisnull(found, 0, 0))
        return CHANGELOG_OK;
    text_add(restore, PQgetvalue(found, 0, 1));
    return target_alter(copy, NULL, error, "%s", PQgetvalue(found, 0, 0));
}
