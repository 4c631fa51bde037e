#include "capture/catalog/rows.h"

#include <inttypes.h>

#include "capture/catalog/value_text.h"
#include "capture/visibility.h"
#include "format/crc32c.h"
#include "server/slot.h"

/* Smaller OIDs are the server's own. */
#define FIRST_OID "16384"
#define IS_TABLE "c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= " FIRST_OID
#define COLUMNS                                                                                    \
    "pg_attribute AS a JOIN pg_class AS c ON c.oid = attrelid AND " IS_TABLE                       \
    " AND attnum > 0 AND NOT attisdropped"

/* A rename or a move updates a table's row type, which little else does. */
static const char relations[] =
    "SELECT c.oid, nspname, relname, relnamespace, relkind = 'p', relpersistence = 'u', "
    " relispartition, relfilenode, relreplident, relpages, relowner, t.xmin, c.xmin, relnatts "
    "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace "
    "JOIN pg_type AS t ON t.oid = reltype WHERE " IS_TABLE " ORDER BY 1";

static const char parents[] =
    "SELECT inhrelid, inhparent, xmin FROM pg_inherits WHERE NOT inhdetachpending "
    "ORDER BY 1, inhseqno";

/* The value of older rows is an array of one element. */
static const char attributes[] =
    "SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull, attgenerated, "
    " attidentity = 'a', CASE WHEN atthasmissing THEN array_to_string(attmissingval, '') END, "
    " CASE WHEN atthasmissing THEN CASE WHEN EXISTS (SELECT FROM pg_type AS t "
    "  WHERE t.oid = atttypid AND typsend::oid BETWEEN 1 AND " FIRST_OID
    "  AND typcategory = 'N') THEN array_send(attmissingval) END END, a.xmin "
    "FROM " COLUMNS " ORDER BY 1, 2";

static const char indexes[] =
    "SELECT indrelid, array_to_string((indkey::int2[])[0:indnkeyatts - 1], ' '), indisprimary, "
    " indisreplident, indisvalid AND indimmediate, indexrelid, xmin "
    "FROM pg_index WHERE (indisprimary OR indisreplident) AND indislive ORDER BY 1";

/* `seed` gives a type and a modifier, a 0, and both again. */
#define TYPES_OF(seed)                                                                             \
    "WITH RECURSIVE way (id, modifier, depth, beneath, its_modifier) AS (" seed                    \
    " UNION ALL SELECT id, modifier, depth + (typtype <> 'd')::int, "                              \
    "  CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, "                                  \
    "  CASE typtype WHEN 'd' THEN typtypmod ELSE its_modifier END "                                \
    " FROM way JOIN pg_type AS t ON t.oid = beneath WHERE typtype = 'd' OR "                       \
    "  depth = 0 AND t.oid = (SELECT e.typarray FROM pg_type AS e WHERE e.oid = t.typelem)) "      \
    "SELECT id, modifier, format_type(id, modifier), beneath, its_modifier, "                      \
    " format_type(beneath, its_modifier) "                                                         \
    "FROM way JOIN pg_type AS t ON t.oid = beneath WHERE typtype <> 'd' ORDER BY 1, 2, depth"

static const char types[] =
    TYPES_OF("SELECT DISTINCT atttypid, atttypmod, 0, atttypid, atttypmod FROM " COLUMNS);

static const char type_parts[] =
    "WITH RECURSIVE inside (top, id) AS ("
    " SELECT atttypid, atttypid FROM " COLUMNS " AND atttypid >= " FIRST_OID
    " UNION SELECT top, held FROM inside JOIN pg_type AS t ON t.oid = id, LATERAL ("
    "  SELECT typbasetype UNION ALL SELECT typelem "
    "  UNION ALL SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid) "
    "  UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) AS h (held) "
    " WHERE held >= " FIRST_OID ") "
    "SELECT top, e.oid, enumlabel::text, e.xmin, id FROM inside JOIN pg_enum AS e ON enumtypid = "
    "id "
    "UNION ALL SELECT top, 0, concat_ws(' ', attrelid, attnum, atttypid), a.xmin, id "
    "FROM inside JOIN pg_type AS t ON t.oid = id "
    "JOIN pg_attribute AS a ON attrelid = typrelid AND attnum > 0 ORDER BY 1, 2, 3";

static const char publications[] =
    "SELECT oid, pubname, xmin, puballtables, pubviaroot, "
    " pubinsert::int + 2 * pubupdate::int + 4 * pubdelete::int + 8 * pubtruncate::int, "
    " to_jsonb(p) ->> 'pubgencols' = 's' FROM pg_publication AS p ORDER BY 1";

static const char members[] =
    "SELECT prrelid, prpubid, oid, false, prqual IS NOT NULL, prattrs::text FROM "
    "pg_publication_rel "
    "UNION ALL SELECT pnnspid, pnpubid, oid, true, false, NULL FROM pg_publication_namespace "
    "ORDER BY 1, 2";
static const char members_before_15[] =
    "SELECT prrelid, prpubid, oid, false, false, NULL FROM pg_publication_rel ORDER BY 1, 2";

static bool publishes_schemas(const session *db)
{
    return PQserverVersion(db->connection) >= 150000;
}

/* Compiling these, or sharing them out, would cost far more than it saves. The rest is for text. */
static const char settings[] =
    "SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0; " TEXT_SETTINGS(
        "SET LOCAL");

changelog_status catalog_send(session *db, catalog_query query, changelog_error *error)
{
    const char *const queries[CATALOG_QUERIES] = {
        relations, parents,    attributes,   indexes,
        types,     type_parts, publications, publishes_schemas(db) ? members : members_before_15};

    return server_send(db, error, "%s%s", settings, queries[query]);
}

changelog_status catalog_read(session *db, catalog_rows *rows, changelog_error *error)
{
    for (int query = 0; query < CATALOG_QUERIES; query++) {
        CL_TRY(catalog_send(db, (catalog_query)query, error));
        CL_TRY(server_await(db, &rows->of[query], error));
    }
    return CHANGELOG_OK;
}

changelog_status catalog_read_type(session *db, uint32_t id, int32_t modifier, const char *builtin,
                                   PGresult **rows, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = sql_literal(builtin);

    return server_query(
        db, rows, error,
        "%s" TYPES_OF(
            "SELECT id, modifier, 0, coalesce((SELECT oid FROM pg_type WHERE oid = id), "
            " (SELECT oid FROM pg_type WHERE typname = %s AND oid < " FIRST_OID ")), modifier "
            "FROM (VALUES ('%" PRIu32 "'::oid, '%" PRId32 "'::int4)) AS v (id, modifier)"),
        settings, name.text, id, modifier);
}

void catalog_rows_free(catalog_rows *rows)
{
    for (int i = 0; i < CATALOG_QUERIES; i++)
        result_free(&rows->of[i]);
}

/* A count shows that rows have gone, and the xids that are newer than the anchor show the rest. */
#define IS_NEW "age(xmin) <= (SELECT age(id) FROM anchor)"
#define DIGEST(rows)                                                                               \
    "(SELECT (count(*), sum(xmin::text::int8) FILTER (WHERE " IS_NEW ")) FROM " rows "), "
/* For the large catalogs, whose rows go only with those of another. */
#define NEW_DIGEST(table, condition)                                                               \
    "(SELECT sum(xmin::text::int8) FROM " table " WHERE " IS_NEW " AND " condition "), "
#define IS_OF_KIND(id, kinds)                                                                      \
    "(SELECT relpersistence <> 't' AND relkind IN (" kinds ") FROM pg_class WHERE oid = " id ")"

changelog_status catalog_send_probe(session *db, uint32_t anchor, changelog_error *error)
{
    return server_send(
        db, error,
        "%sWITH anchor (id) AS (SELECT coalesce(nullif('%" PRIu32 "'::xid, '0'), "
        " pg_snapshot_xmin(pg_current_snapshot())::xid)), "
        "tables AS (SELECT oid, xmin FROM pg_class AS c WHERE " IS_TABLE ") SELECT concat(" //
        DIGEST("tables")                                                                    //
        DIGEST("pg_index WHERE (indisprimary OR indisreplident) "
               "AND indrelid IN (SELECT oid FROM tables)")                      //
        DIGEST("pg_inherits") DIGEST("pg_enum")                                 //
        DIGEST("pg_namespace WHERE nspname !~ '^pg_'")                          //
        DIGEST("pg_publication") DIGEST("pg_publication_rel")                   //
        NEW_DIGEST("pg_attribute", IS_OF_KIND("attrelid", "'r', 'p', 'c'"))     //
        NEW_DIGEST("pg_type", "typnamespace::regnamespace::text !~ '^pg_temp'") //
        "%s''), id, " SNAPSHOT_SQL ", " CLOCK_SQL ", "
        "(extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000000)::int8 "
        "FROM anchor",
        settings, anchor, publishes_schemas(db) ? DIGEST("pg_publication_namespace") : "");
}

static int first_not_below(const PGresult *result, uint64_t id)
{
    int low = 0;
    int high = PQntuples(result);

    while (low < high) {
        int middle = low + (high - low) / 2;

        if (result_id(result, middle, 0) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

row_range rows_of(const PGresult *result, uint32_t id)
{
    return (row_range){first_not_below(result, id), first_not_below(result, (uint64_t)id + 1)};
}

uint32_t hash_field(uint32_t hash, const PGresult *result, int row, int column)
{
    return cl_crc32c(hash, (cl_span){(const uint8_t *)PQgetvalue(result, row, column),
                                     (size_t)PQgetlength(result, row, column) + 1});
}
