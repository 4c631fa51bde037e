#include "sink/apply/binding.h"

#include "sink/apply/wire.h"
#include "state/description.h"

enum { JSON_ID = 114, JSONB_ID = 3802 };
enum {
    NAME,
    QUOTED_NAME,
    TYPE,
    BASE_ID,
    BASE_TYPE,
    IS_ENUM,
    GENERATED,
    IDENTITY_ALWAYS,
    EQUALS,
    SEQUENCE,
    ASCENDS
};

static const char columns_query[] =
    "SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod), base, "
    " format_type(base, -1), (SELECT typtype = 'e' FROM pg_type WHERE oid = base), "
    " attgenerated <> '', attidentity = 'a', "
    " coalesce((SELECT format('OPERATOR(%s.=)', opcnamespace::regnamespace) "
    "  FROM pg_index, unnest(indkey::int2[], indclass::oid[]) AS k (number, class), "
    "   pg_opclass AS o "
    "  WHERE indrelid = attrelid AND indisunique AND number = attnum AND o.oid = class "
    "  AND base >= 16384 LIMIT 1), '='), "
    " feeds, (SELECT seqincrement > 0 FROM pg_sequence WHERE seqrelid = feeds "
    "  AND has_sequence_privilege(feeds, 'SELECT') AND has_sequence_privilege(feeds, 'UPDATE')) "
    "FROM pg_attribute, "
    " LATERAL (WITH RECURSIVE way (base, beneath) AS (SELECT 0::oid, atttypid UNION ALL "
    "  SELECT beneath, (SELECT typbasetype FROM pg_type WHERE oid = beneath) FROM way "
    "  WHERE beneath <> 0) SELECT base FROM way WHERE beneath = 0) AS b, "
    " LATERAL (SELECT CASE WHEN base IN (20, 21, 23) THEN coalesce("
    "  (SELECT refobjid FROM pg_attrdef AS d JOIN pg_depend ON classid = 'pg_attrdef'::regclass "
    "   AND objid = d.oid AND refclassid = 'pg_class'::regclass AND refobjid <> adrelid "
    "   WHERE adrelid = attrelid AND adnum = attnum "
    "   AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)' LIMIT 1)::regclass, "
    "  pg_get_serial_sequence(coalesce(pg_partition_root(attrelid), attrelid::regclass)::text, "
    "   attname)::regclass) END OFFSET 0) AS s (feeds) "
    "WHERE attnum > 0 AND NOT attisdropped AND attrelid = ";

static const char *keep(binding *bound, const char *text)
{
    return allocated(cl_arena_string(&bound->strings, cl_span_of(text)));
}

static bound_column column_at(binding *bound, const PGresult *found, int row,
                              const changelog_table *shape)
{
    uint32_t base = result_id(found, row, BASE_ID);
    bound_column column = {
        .name = keep(bound, PQgetvalue(found, row, QUOTED_NAME)),
        .type = keep(bound, PQgetvalue(found, row, TYPE)),
        .base_type = keep(bound, PQgetvalue(found, row, BASE_TYPE)),
        .equals = keep(bound, PQgetvalue(found, row, EQUALS)),
        .source = changelog_table_find_column(shape, PQgetvalue(found, row, NAME)),
        .is_generated = result_flag(found, row, GENERATED),
        .is_identity_always = result_flag(found, row, IDENTITY_ALWAYS),
        .is_jsonb = base == JSONB_ID,
        .ascends = result_flag(found, row, ASCENDS),
    };

    if (column.source == CHANGELOG_NO_COLUMN)
        return column;

    changelog_kind kind = changelog_column_kind(changelog_table_column(shape, column.source));
    bool is_text = wire_type_of(kind).id == wire_type_of(CHANGELOG_KIND_TEXT).id;
    column.fits = wire_fits(kind, base);
    column.can_copy =
        column.fits ||
        (is_text && (base == JSON_ID || column.is_jsonb || result_flag(found, row, IS_ENUM)));
    if (column.fits && !PQgetisnull(found, row, ASCENDS))
        column.sequence = keep(bound, PQgetvalue(found, row, SEQUENCE));
    return column;
}

static changelog_status bind_columns(binding *bound, session *db, const char *literal,
                                     const changelog_table *shape, changelog_error *error)
{
    size_t width = changelog_table_column_count(shape);
    AUTO_RESULT *found = NULL;

    CL_TRY(
        server_query(db, &found, error, "%s%s::regclass ORDER BY attnum", columns_query, literal));
    bound->count = (size_t)PQntuples(found);
    bound->columns =
        allocated(cl_arena_alloc(&bound->strings, bound->count * sizeof(bound_column)));
    bound->by_source = allocated(cl_arena_zeroed(&bound->strings, width * sizeof(bound_column *)));
    for (size_t i = 0; i < bound->count; i++) {
        bound->columns[i] = column_at(bound, found, (int)i, shape);
        if (bound->columns[i].source == CHANGELOG_NO_COLUMN)
            continue;
        bound->by_source[bound->columns[i].source] = &bound->columns[i];
        bound->has_generated |= bound->columns[i].is_generated;
    }
    for (size_t i = 0; i < width; i++)
        if (bound->by_source[i] == NULL)
            return cl_refuse(error, "%s has no column \"%s\"", bound->table,
                             table_column_name(shape, i));
    return CHANGELOG_OK;
}

/* A partition may have indexes that its table lacks. */
static changelog_status bind_indexes(binding *bound, session *db, const char *literal,
                                     const changelog_table *shape, changelog_error *error)
{
    CL_AUTO(cl_buffer) key = {0};
    AUTO_RESULT *found = NULL;

    for (size_t i = 0; i < changelog_table_column_count(shape); i++) {
        if (!table_key_has(shape, i))
            continue;
        text_add(&key, key.size > 0 ? ", " : "");
        sql_add_literal(&key, table_column_name(shape, i));
    }
    CL_TRY(server_query(
        db, &found, error,
        "SELECT relkind = 'r', i.* FROM pg_class AS c, LATERAL (SELECT bool_or(NOT indimmediate), "
        " count(*) > 0, bool_or(indisexclusion OR NOT ARRAY[%s]::name[] <@ ARRAY(SELECT attname "
        "  FROM pg_attribute WHERE attrelid = indrelid "
        "  AND attnum = ANY (indkey[0:indnkeyatts - 1]))) "
        " FROM pg_index WHERE (indisunique OR indisexclusion) AND indrelid = "
        "  ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))) AS i "
        "WHERE c.oid = %s::regclass",
        text_string(&key), literal));
    bound->only = result_flag(found, 0, 0) ? "ONLY " : "";
    bound->has_deferrable_key = result_flag(found, 0, 1);
    bound->has_unique_index = result_flag(found, 0, 2);
    bound->has_other_unique_index = result_flag(found, 0, 3);
    return CHANGELOG_OK;
}

changelog_status binding_open(binding *bound, session *db, const char *table,
                              const changelog_table *shape, changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(table);

    binding_free(bound);
    bound->table = keep(bound, table);
    CL_TRY(bind_indexes(bound, db, literal.text, shape, error));
    return bind_columns(bound, db, literal.text, shape, error);
}

void binding_free(binding *bound)
{
    cl_arena_free(&bound->strings);
    *bound = (binding){0};
}
