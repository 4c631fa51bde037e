#include "capture/catalog/definitions.h"

#include <inttypes.h>

#define IS_USERS(id) id " >= 16384"
#define QUALIFIED(schema, name) "format('%s.%I', " schema "::regnamespace, " name ")"

/* Every table has two types of its own, so those that nobody declares count only if in use. */
static const char types[] =
    "WITH used (id) AS (SELECT atttypid FROM pg_attribute WHERE " IS_USERS("atttypid") //
    " UNION SELECT typbasetype FROM pg_type UNION SELECT rngsubtype FROM pg_range), "
    "types AS (SELECT t.oid, t.typname, t.typtype, t.typelem, t.typbasetype, t.typtypmod, "
    "  t.typrelid, nspname, extname, CASE WHEN t.oid = e.typarray THEN 'a' "
    "  WHEN extname IS NOT NULL OR t.typtype = 'b' OR relkind <> 'c' THEN 'x' "
    "  ELSE t.typtype::text END AS kind "
    " FROM pg_type AS t JOIN pg_namespace AS n ON n.oid = t.typnamespace "
    " LEFT JOIN pg_type AS e ON e.oid = t.typelem LEFT JOIN pg_class AS c ON c.oid = t.typrelid "
    " LEFT JOIN pg_depend AS d ON classid = 'pg_type'::regclass AND objid = t.oid "
    "  AND deptype = 'e' LEFT JOIN pg_extension AS x ON x.oid = refobjid "
    " WHERE " IS_USERS("t.oid") " AND nspname !~ '^pg_temp' AND t.typisdefined "
                                "  AND (t.typtype IN ('d', 'e', 'r', 'm') OR relkind = 'c' OR "
                                "t.oid IN (TABLE used) "
                                "   OR t.typarray IN (TABLE used))) "
                                "SELECT kind, t.oid, nspname, typname, "
                                " CASE kind WHEN 'a' THEN typelem WHEN 'd' THEN typbasetype WHEN "
                                "'r' THEN rngsubtype "
                                "  WHEN 'm' THEN (SELECT rngtypid FROM pg_range WHERE "
                                "rngmultitypid = t.oid) END, 0, "
                                " CASE kind WHEN 'd' THEN format_type(typbasetype, typtypmod) WHEN "
                                "'x' THEN extname::text "
                                "  WHEN 'r' THEN format_type(rngsubtype, -1) END, "
                                " CASE kind WHEN 'r' THEN concat('multirange_type_name = ', "
                                "format_type(rngmultitypid, -1), "
                                "  (SELECT ', collation = ' || " QUALIFIED("collnamespace",
                                                                           "collname") //
    "   FROM pg_collation WHERE oid = rngcollation AND collname <> 'default'), "
    "  (SELECT ', subtype_opclass = ' || " QUALIFIED("opcnamespace", "opcname") //
    "   FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault)) END, '-infinity'::real "
    "FROM types AS t LEFT JOIN pg_range ON rngtypid = t.oid "
    "UNION ALL SELECT '+', t.oid, '', enumlabel, 0, e.oid::int8, '', '', enumsortorder "
    "FROM types AS t JOIN pg_enum AS e ON enumtypid = t.oid AND kind = 'e' "
    "UNION ALL SELECT '+', t.oid, '', attname, atttypid, attnum, "
    " format_type(atttypid, atttypmod), '', attnum "
    "FROM types AS t JOIN pg_attribute ON attrelid = typrelid AND kind = 'c' AND NOT attisdropped "
    "ORDER BY 2, 9";

/* The server's own function for a partition key would lock the table. */
static const char tables[] =
    "SELECT 't', c.oid, nspname, relname, inhparent, 0, pg_get_expr(relpartbound, 0), "
    " coalesce((SELECT format('%s (%s)', CASE partstrat WHEN 'h' THEN 'HASH' WHEN 'l' THEN 'LIST' "
    "   ELSE 'RANGE' END, string_agg(quote_ident(attname), ', ' ORDER BY place)) "
    "  FROM pg_partitioned_table, unnest(partattrs::int2[]) WITH ORDINALITY AS k (number, place), "
    "   pg_attribute WHERE partrelid = c.oid AND partexprs IS NULL AND relkind = 'p' "
    "   AND attrelid = c.oid AND attnum = number GROUP BY partstrat), "
    "  CASE relkind WHEN 'p' THEN '" KEY_WITH_EXPRESSION "' END), 0 "
    "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace "
    "LEFT JOIN pg_inherits ON inhrelid = c.oid AND relispartition "
    "WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND " IS_USERS("c.oid") //
    " UNION ALL SELECT '+', oid, '', '', inhparent, 0, '', '', inhseqno "
    "FROM pg_inherits JOIN pg_class ON oid = inhrelid "
    "WHERE relkind = 'r' AND NOT relispartition ORDER BY 2, 9";

changelog_status definitions_send(session *db, definition_query query, changelog_error *error)
{
    return server_send(db, error, "%s", query == TYPE_DEFINITIONS ? types : tables);
}

changelog_status sequences_send(session *db, uint32_t after, int patience_ms,
                                changelog_error *error)
{
    return server_send(
        db, error,
        "SET LOCAL lock_timeout = %d; SET LOCAL jit = off; "
        "SELECT 's', s.oid, nspname, relname, refobjid, refobjsubid, "
        " concat('INCREMENT ', seqincrement, ' MINVALUE ', seqmin, ' MAXVALUE ', seqmax, "
        "  ' START ', seqstart, CASE WHEN seqcycle THEN ' CYCLE' ELSE ' NO CYCLE' END), "
        " CASE WHEN has_sequence_privilege(s.oid, 'SELECT, USAGE') "
        "  THEN pg_sequence_last_value(s.oid) END "
        "FROM (SELECT c.oid, relname, relnamespace, q.* FROM pg_sequence AS q "
        " JOIN pg_class AS c ON c.oid = seqrelid AND relpersistence = 'p' "
        " WHERE seqrelid > %" PRIu32 "::oid ORDER BY seqrelid LIMIT %d) AS s "
        "JOIN pg_namespace AS n ON n.oid = relnamespace "
        "LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = s.oid "
        " AND refclassid = classid AND deptype IN ('a', 'i') ORDER BY 2",
        patience_ms, after, SEQUENCES_PER_QUERY);
}

definition definition_at(const PGresult *result, int row)
{
    return (definition){(definition_kind)PQgetvalue(result, row, 0)[0],
                        result_id(result, row, 1),
                        PQgetvalue(result, row, 2),
                        PQgetvalue(result, row, 3),
                        result_id(result, row, 4),
                        result_number(result, row, 5),
                        PQgetvalue(result, row, 6),
                        PQgetvalue(result, row, 7)};
}
