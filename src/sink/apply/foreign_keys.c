#include "sink/apply/foreign_keys.h"

#include "common/program/notice.h"

enum { OWN_SCHEMA, OWN_NAME, REFERENCED_SCHEMA, REFERENCED_NAME, STATEMENTS, KEY_NAME };

/* These are SQL about `k`, which has the columns of changelog.foreign_keys. */
#define NAMES_OF(table, numbers)                                                                   \
    "(SELECT string_agg(quote_ident(attname), ', ' ORDER BY place) FROM unnest(" numbers ") "      \
    " WITH ORDINALITY AS n (number, place) JOIN pg_attribute ON (attrelid, attnum) = (" table      \
    ", number))"
#define HEAD                                                                                       \
    "format('FOREIGN KEY (%s) REFERENCES %s(%s)', " NAMES_OF(                                      \
        "relation", "columns") ", "                                                                \
                               "referenced, " NAMES_OF("referenced", "referenced_columns") ")"
#define WITH_TABLES                                                                                \
    "JOIN pg_class AS o ON o.oid = relation JOIN pg_namespace AS os ON os.oid = o.relnamespace "   \
    "JOIN pg_class AS r ON r.oid = referenced JOIN pg_namespace AS rs ON rs.oid = r.relnamespace "

/* Columns are kept by their numbers, since they may be renamed before the key is back. */
static const char lifting[] =
    "SELECT os.nspname, o.relname, rs.nspname, r.relname, format('INSERT INTO "
    " changelog.foreign_keys VALUES (%L, %L, %L, %L, %L, %L, %L); ALTER TABLE %1$s DROP "
    " CONSTRAINT %2$I', relation, name, columns, referenced, referenced_columns, "
    " substr(definition, length(head) + 1), comment) "
    "FROM (SELECT conrelid::regclass, conname, conkey, confrelid::regclass, confkey, "
    "  pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint') FROM pg_constraint "
    "  WHERE contype = 'f' AND conparentid = 0) "
    " AS k (relation, name, columns, referenced, referenced_columns, definition, comment) " //
    WITH_TABLES "CROSS JOIN " HEAD " AS head WHERE starts_with(definition, head) "
    " AND EXISTS (SELECT FROM retyped WHERE attrelid = relation AND attnum = ANY (columns) "
    "  OR attrelid = referenced AND attnum = ANY (referenced_columns))";

/* A key goes with its table or column, and is not needed if someone has added it again. */
static const char restoring[] =
    "DELETE FROM changelog.foreign_keys WHERE cardinality(columns || referenced_columns) > "
    " (SELECT count(*) FILTER (WHERE attrelid = relation AND attnum = ANY (columns)) + count(*) "
    "  FILTER (WHERE attrelid = referenced AND attnum = ANY (referenced_columns)) FROM "
    "  pg_attribute WHERE attrelid IN (relation, referenced) AND NOT attisdropped) "
    " OR EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (relation, name)); "
    "SELECT os.nspname, o.relname, rs.nspname, r.relname, format('ALTER TABLE %s ADD CONSTRAINT "
    " %I %s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L; DELETE FROM changelog.foreign_keys "
    " WHERE relation = %1$L::regclass AND name = %2$L', relation, name, head || options, comment), "
    " format('%I of table %s', name, relation) "
    "FROM changelog.foreign_keys AS k " WITH_TABLES "CROSS JOIN " HEAD " AS head";

static copied_table *table_at(const target *copy, const PGresult *keys, int row, int schema)
{
    return target_holder(copy, PQgetvalue(keys, row, schema), PQgetvalue(keys, row, schema + 1));
}

changelog_status foreign_keys_lift(target *copy, const copied_table *table, const char *column,
                                   changelog_error *error)
{
    CL_AUTO(cl_buffer) relation = name_as_literal(table->place.schema, table->place.name);
    CL_AUTO(cl_buffer) name = sql_literal(column);
    AUTO_RESULT *keys = NULL;

    CL_TRY(server_query(copy->db, &keys, error,
                        "WITH retyped AS (SELECT attrelid, attnum FROM pg_attribute "
                        " WHERE attname = %s AND attrelid = ANY (%s::regclass || "
                        " ARRAY(SELECT relid FROM pg_partition_tree(%s)))) %s",
                        name.text, relation.text, relation.text, lifting));
    for (int row = 0; row < PQntuples(keys); row++) {
        if (!table_at(copy, keys, row, OWN_SCHEMA) || !table_at(copy, keys, row, REFERENCED_SCHEMA))
            continue;
        CL_TRY(target_alter(copy, NULL, error, "%s", PQgetvalue(keys, row, STATEMENTS)));
        copy->foreign_keys = FOREIGN_KEYS_UNTRIED;
    }
    return CHANGELOG_OK;
}

static bool is_behind(const copied_table *entry, const sink_position *position)
{
    return entry != NULL && position_find(position, table_of(entry)->base.id) != NULL;
}

/* Whether this transaction has described or emptied the table, or a leaf of it. */
static bool is_renewed(const copied_table *entry)
{
    const leaf_entry *top = entry ? &entry->base : NULL;

    for (const leaf_entry *part = top; part != NULL; part = leaf_after(top, part))
        if (((const copied_table *)part)->is_unsaved)
            return true;
    return false;
}

/* A try reads both tables, so one that has failed is repeated only when there is new hope. */
changelog_status foreign_keys_restore(target *copy, const sink_position *position, bool is_current,
                                      changelog_error *error)
{
    bool tries_all = copy->foreign_keys == FOREIGN_KEYS_UNTRIED;
    AUTO_RESULT *keys = NULL;

    if (copy->foreign_keys == FOREIGN_KEYS_IN_PLACE)
        return CHANGELOG_OK;
    CL_TRY(server_query(copy->db, &keys, error, "%s", restoring));
    copy->foreign_keys = FOREIGN_KEYS_IN_PLACE;
    for (int row = 0; row < PQntuples(keys); row++) {
        const copied_table *own = table_at(copy, keys, row, OWN_SCHEMA);
        const copied_table *referenced = table_at(copy, keys, row, REFERENCED_SCHEMA);
        bool tries = (tries_all || is_renewed(own) || is_renewed(referenced)) &&
                     !is_behind(own, position) && !is_behind(referenced, position);
        bool is_done = false;

        if (tries)
            CL_TRY(target_try(copy, PQgetvalue(keys, row, STATEMENTS), &is_done, error));
        if (!is_done)
            copy->foreign_keys = FOREIGN_KEYS_OWED;
        if (tries && !is_done && is_current)
            notice_warning("the target lacks the foreign key %s until both tables fit it again: %s",
                           PQgetvalue(keys, row, KEY_NAME), error->message);
    }
    return CHANGELOG_OK;
}
