#include "sink/apply/first_load.h"

/*
 * The key must be one that its definition gives back whole, and that nothing else relies on. Nobody
 * may be using the table, and no slot of this database may be watching its keys.
 */
static const char plain_key_query[] =
    "SELECT quote_ident(conname), pg_get_constraintdef(k.oid) "
    "FROM pg_class AS t JOIN pg_constraint AS k ON conrelid = t.oid AND contype = 'p' "
    " JOIN pg_index ON indexrelid = conindid JOIN pg_class AS i ON i.oid = conindid "
    "WHERE t.relkind = 'r' AND NOT (t.relispartition OR t.relhastriggers OR t.relhassubclass) "
    " AND pg_relation_size(t.oid) = 0 "
    " AND pg_has_role(t.relowner, 'USAGE') AND has_schema_privilege(t.relnamespace, 'CREATE') "
    " AND NOT (condeferrable OR indisclustered OR indisreplident) AND i.reloptions IS NULL "
    " AND i.reltablespace = 0 AND current_setting('default_tablespace') = '' "
    " AND NOT EXISTS (SELECT FROM pg_description WHERE objoid IN (k.oid, i.oid)) "
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE objid <> i.oid AND (refclassid, refobjid) IN "
    "  (('pg_constraint'::regclass, k.oid), ('pg_class'::regclass, i.oid))) "
    " AND NOT EXISTS (SELECT FROM pg_locks WHERE relation = t.oid "
    "  AND pid IS DISTINCT FROM pg_backend_pid()) "
    " AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()) "
    " AND t.oid = ";

changelog_status first_load_drop_key(session *db, const char *table, cl_buffer *restore,
                                     changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(table);
    AUTO_RESULT *key = NULL;

    restore->size = 0;
    CL_TRY(server_query(db, &key, error, "%s%s::regclass", plain_key_query, literal.text));
    if (PQntuples(key) == 0)
        return CHANGELOG_OK;
    /* Workers sort through files, which makes them slower than one process for a smaller table. */
    text_add(restore, "SET LOCAL min_parallel_table_scan_size = '256MB'; ");
    text_format(restore, "ALTER TABLE %s ADD CONSTRAINT %s %s", table, PQgetvalue(key, 0, 0),
                PQgetvalue(key, 0, 1));
    return server_run(db, error, "ALTER TABLE %s DROP CONSTRAINT %s", table, PQgetvalue(key, 0, 0));
}
