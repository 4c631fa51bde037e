#include <inttypes.h>

#include "sink/apply/columns.h"
#include "state/description.h"

/* Whether the columns of an index, or of a constraint, are those in `names`. */
#define HAS_COLUMNS(table, numbers)                                                                \
    "ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = " table " AND attnum = ANY (" numbers \
    ") ORDER BY 1) = ARRAY(SELECT unnest(%s) ORDER BY 1)"

typedef const size_t *key_reader(const changelog_table *shape, size_t *count);

/* The column that one of the former description has become, or NULL. */
static const changelog_column *heir_of(const target *copy, const changelog_table *shape,
                                       size_t index)
{
    const changelog_table *former = copy->former.shape;
    const changelog_column *column = changelog_table_column(former, index);

    if (!copy->former.is_of_another_table && changelog_table_id(former, CHANGELOG_REPORTED) ==
                                                 changelog_table_id(shape, CHANGELOG_REPORTED))
        return table_column_with_id(shape, changelog_column_id(column));
    return changelog_table_column(
        shape, changelog_table_find_column(shape, changelog_column_name(column)));
}

/* A key's columns under their present names: an array in SQL, and a list. Both are empty for none.
 */
typedef struct key_names {
    cl_buffer array, list;
} key_names;

static void key_names_free(key_names *names)
{
    cl_buffer_free(&names->array);
    cl_buffer_free(&names->list);
}

/* A former key that has lost a column has gone with it. */
static key_names names_of(const target *copy, const changelog_table *shape, key_reader *read,
                          bool is_former)
{
    key_names names = {0};
    size_t count = 0;
    const changelog_table *owner = is_former ? copy->former.shape : shape;
    const size_t *key = owner ? read(owner, &count) : NULL;

    for (size_t i = 0; i < count; i++) {
        const changelog_column *column =
            is_former ? heir_of(copy, shape, key[i]) : changelog_table_column(shape, key[i]);

        if (column == NULL) {
            names.array.size = names.list.size = 0;
            break;
        }
        text_add(&names.array, i > 0 ? ", " : "ARRAY[");
        sql_add_literal(&names.array, changelog_column_name(column));
        text_add(&names.array, i + 1 == count ? "]::name[]" : "");
        text_add(&names.list, i > 0 ? ", " : "");
        sql_add_quoted(&names.list, changelog_column_name(column), '"', "\"");
    }
    text_string(&names.array);
    text_string(&names.list);
    return names;
}

static bool is_same(const key_names *a, const key_names *b)
{
    return strcmp(a->list.text, b->list.text) == 0;
}

/* A primary key that is no replica identity is deferrable, unless an index has taken its place. */
static bool may_be_deferrable(const changelog_table *shape)
{
    size_t count;

    changelog_table_key(shape, &count);
    return count == 0;
}

/* A partition may have its key from a table above it, which then loses that. */
static changelog_status drop_primary_key(target *copy, copied_table *leaf, const char *literal,
                                         const key_names *names, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(
        server_query(copy->db, &found, error,
                     "SELECT conrelid::regclass, quote_ident(conname) FROM pg_constraint "
                     "WHERE contype = 'p' AND conparentid = 0 AND conrelid = ANY (%s::regclass || "
                     " ARRAY(SELECT pg_partition_ancestors(%s::regclass))) AND " //
                     HAS_COLUMNS("conrelid", "conkey"),
                     literal, literal, names->array.text));
    if (PQntuples(found) == 0)
        return CHANGELOG_OK;
    return target_alter(copy, table_of(leaf), error, "ALTER TABLE %s DROP CONSTRAINT %s",
                        PQgetvalue(found, 0, 0), PQgetvalue(found, 0, 1));
}

static changelog_status ensure_key(target *copy, copied_table *leaf, const char *literal,
                                   const key_names *names, bool is_primary, changelog_error *error)
{
    CL_AUTO(cl_buffer) table = name_in_sql(leaf->place.schema, leaf->place.name);
    bool is_deferrable = may_be_deferrable(leaf->base.layout.shape);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT bool_or(indisprimary), bool_or(indisvalid AND indpred IS NULL "
                        " AND indexprs IS NULL AND "                                   //
                        HAS_COLUMNS("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]") //
                        ") FROM pg_index WHERE indrelid = %s::regclass AND indisunique",
                        names->array.text, literal));
    if (result_flag(found, 0, 1))
        return CHANGELOG_OK;
    if (is_primary && !result_flag(found, 0, 0))
        return target_alter(copy, leaf, error, "ALTER TABLE %s ADD PRIMARY KEY (%s)%s", table.text,
                            names->list.text,
                            is_deferrable ? " DEFERRABLE INITIALLY DEFERRED" : "");
    if (is_primary)
        return CHANGELOG_OK;
    return target_alter(copy, leaf, error,
                        "CREATE UNIQUE INDEX changelog_key_%" PRIu32 " ON %s (%s)", leaf->base.id,
                        table.text, names->list.text);
}

/* pgoutput may not have shown the NOT NULL that came with a key. */
static changelog_status allow_nulls(target *copy, copied_table *leaf, changelog_error *error)
{
    const changelog_table *former = copy->former.shape;
    size_t count;
    const size_t *key = changelog_table_primary_key(former, &count);

    for (size_t i = 0; i < changelog_table_column_count(former); i++) {
        const changelog_column *heir = heir_of(copy, leaf->base.layout.shape, i);
        bool was_not_null =
            columns_include(key, count, i) ||
            changelog_column_flags(changelog_table_column(former, i)) & CHANGELOG_COLUMN_NOT_NULL;

        if (heir != NULL && was_not_null &&
            !(changelog_column_flags(heir) & CHANGELOG_COLUMN_NOT_NULL))
            CL_TRY(target_allow_nulls(copy, leaf, changelog_column_name(heir), error));
    }
    return CHANGELOG_OK;
}

changelog_status keys_follow(target *copy, copied_table *leaf, changelog_error *error)
{
    const changelog_table *shape = leaf->base.layout.shape, *former = copy->former.shape;
    CL_AUTO(cl_buffer) literal = name_as_literal(leaf->place.schema, leaf->place.name);
    CL_AUTO(key_names) primary = names_of(copy, shape, changelog_table_primary_key, false);
    CL_AUTO(key_names) key = names_of(copy, shape, changelog_table_key, false);
    CL_AUTO(key_names) old_primary = names_of(copy, shape, changelog_table_primary_key, true);
    CL_AUTO(key_names) old_key = names_of(copy, shape, changelog_table_key, true);
    bool has_changed = former != NULL && (!is_same(&primary, &old_primary) ||
                                          (may_be_deferrable(shape) && !may_be_deferrable(former)));

    if (has_changed && old_primary.list.size > 0)
        CL_TRY(drop_primary_key(copy, leaf, literal.text, &old_primary, error));
    if (old_key.list.size > 0 && !is_same(&key, &old_key)) {
        CL_AUTO(cl_buffer) schema = name_in_sql(NULL, leaf->place.schema);

        CL_TRY(target_alter(copy, leaf, error, "DROP INDEX IF EXISTS %s.changelog_key_%" PRIu32,
                            schema.text, leaf->base.id));
    }
    if (former != NULL)
        CL_TRY(allow_nulls(copy, leaf, error));
    /* Someone who has partitioned a table knows best which keys that allows. */
    if (leaf->is_partitioned ? !has_changed : table_stores_nothing(shape))
        return CHANGELOG_OK;
    if (primary.list.size > 0)
        CL_TRY(ensure_key(copy, leaf, literal.text, &primary, true, error));
    return key.list.size > 0 ? ensure_key(copy, leaf, literal.text, &key, false, error)
                             : CHANGELOG_OK;
}
