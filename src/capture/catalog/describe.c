/* A table's description from the catalog's rows. It must equal the one of plugin/table.c. */
#include "capture/catalog/reading.h"

#include <stdlib.h>

#include "lib/objects.h"

typedef struct draft {
    reading *all;
    cl_description description;
    int64_t *stored; /* for each column, its number in the leaf */
} draft;

static changelog_status read_types(const reading *all, int attribute, cl_type *types,
                                   changelog_error *error)
{
    const PGresult *known = all->of[TYPES];
    uint32_t id = result_id(all->of[ATTRIBUTES], attribute, ATTRIBUTE_TYPE);
    int64_t modifier = result_number(all->of[ATTRIBUTES], attribute, ATTRIBUTE_MODIFIER);
    row_range rows = rows_of(known, id);
    int level = CHANGELOG_TYPE_BASE;

    for (int row = rows.first; row < rows.end && level <= CHANGELOG_TYPE_ELEMENT; row++) {
        if (result_number(known, row, TYPE_MODIFIER) != modifier)
            continue;
        types[CHANGELOG_TYPE_DECLARED] =
            (cl_type){id, PQgetvalue(known, row, TYPE_NAME), (int32_t)modifier};
        types[level++] = (cl_type){result_id(known, row, TYPE_BENEATH),
                                   PQgetvalue(known, row, TYPE_BENEATH_NAME),
                                   (int32_t)result_number(known, row, TYPE_BENEATH_MODIFIER)};
    }
    /* The server looks a type's name up as it is now, and not under the snapshot. */
    if (level == CHANGELOG_TYPE_BASE || strcmp(types[CHANGELOG_TYPE_DECLARED].name, "???") == 0)
        return cl_fail(error, CL_ERROR_BUSY, NULL, "a type was dropped while it was looked up");
    return CHANGELOG_OK;
}

static changelog_status add_column(draft *table, int reported, int stored, changelog_error *error)
{
    const PGresult *attributes = table->all->of[ATTRIBUTES];
    char generated = PQgetvalue(attributes, stored, ATTRIBUTE_GENERATED)[0];
    size_t index = table->description.column_count;
    cl_column *column = &table->description.columns[index];

    /* A virtual column is not in the WAL. */
    if (generated == 'v')
        return CHANGELOG_OK;
    column->id = (int32_t)result_number(attributes, reported, ATTRIBUTE_NUMBER);
    column->name = PQgetvalue(attributes, reported, ATTRIBUTE_NAME);
    CL_TRY(read_types(table->all, reported, column->types, error));
    column->kind = cl_kind_of_type(column->types[CHANGELOG_TYPE_BASE].oid);
    if (result_flag(attributes, reported, ATTRIBUTE_NOT_NULL))
        column->flags |= CHANGELOG_COLUMN_NOT_NULL;
    if (generated != '\0')
        column->flags |= CHANGELOG_COLUMN_GENERATED;
    if (result_flag(attributes, reported, ATTRIBUTE_IDENTITY_ALWAYS))
        column->flags |= CHANGELOG_COLUMN_IDENTITY_ALWAYS;
    column->fill = read_fill(table->all, stored, column->kind);
    table->stored[index] = result_number(attributes, stored, ATTRIBUTE_NUMBER);
    table->description.column_count++;
    return CHANGELOG_OK;
}

/* A partition may store its columns in another order than its root. */
static changelog_status add_columns(draft *table, changelog_error *error)
{
    reading *all = table->all;
    const cl_relation *relations = table->description.relations;
    row_range reported = rows_of(all->of[ATTRIBUTES], relations[CHANGELOG_REPORTED].id);
    row_range stored = rows_of(all->of[ATTRIBUTES], relations[CHANGELOG_LEAF].id);
    size_t count = (size_t)(reported.end - reported.first);

    table->description.columns = scratch_array(all, count, sizeof(cl_column));
    table->stored = scratch_array(all, count, sizeof(int64_t));
    for (int row = reported.first; row < reported.end; row++) {
        int own = attribute_named(all, stored, PQgetvalue(all->of[ATTRIBUTES], row, ATTRIBUTE_NAME),
                                  row - reported.first);

        if (own >= 0)
            CL_TRY(add_column(table, row, own, error));
    }
    return CHANGELOG_OK;
}

static cl_key read_key(const draft *table, const char *numbers)
{
    cl_key key = {0, scratch_array(table->all, CL_MAX_KEY_COLUMNS, sizeof(size_t))};
    char *end;

    for (const char *at = numbers; *at != '\0' && key.count < CL_MAX_KEY_COLUMNS; at = end) {
        int64_t number = strtol(at, &end, 10);

        for (size_t i = 0; i < table->description.column_count; i++)
            if (table->stored[i] == number)
                key.columns[key.count++] = i;
    }
    return key;
}

static void add_keys(draft *table)
{
    const PGresult *indexes = table->all->of[INDEXES];
    cl_description *description = &table->description;
    row_range rows = rows_of(indexes, description->relations[CHANGELOG_LEAF].id);
    int decisive =
        description->identity == CHANGELOG_IDENTITY_INDEX ? INDEX_IDENTITY : INDEX_PRIMARY;

    for (int row = rows.first; row < rows.end; row++) {
        cl_key key = read_key(table, PQgetvalue(indexes, row, INDEX_COLUMNS));

        if (result_flag(indexes, row, INDEX_PRIMARY))
            description->primary_key = key;
        if (result_flag(indexes, row, decisive) && result_flag(indexes, row, INDEX_USABLE))
            description->key = key;
    }
}

/* The table and all that it inherits from, since a parent's columns are its children's too. */
static cl_lineage with_all_parents(reading *all, uint32_t id)
{
    CL_AUTO(id_list) family = {0};

    id_list_add(&family, id);
    for (size_t i = 0; i < family.count; i++) {
        row_range links = rows_of(all->of[PARENTS], family.ids[i]);

        for (int row = links.first; row < links.end; row++) {
            uint32_t parent = result_id(all->of[PARENTS], row, PARENT_ID);

            if (relation_row(all, parent) >= 0 && !id_list_has(&family, parent))
                id_list_add(&family, parent);
        }
    }

    cl_relation *relations = scratch_array(all, family.count, sizeof(cl_relation));
    for (size_t i = 0; i < family.count; i++)
        relations[i] = relation_at(all, relation_row(all, family.ids[i]));
    return (cl_lineage){relations, family.count};
}

void find_absent_tables(reading *all)
{
    for (const cl_entry *entry = all->selection.exclude_columns; entry; entry = entry->next) {
        bool absent = cl_entry_is_literal(entry);

        for (int row = 0; absent && row < PQntuples(all->of[RELATIONS]); row++) {
            cl_relation table = relation_at(all, row);

            absent = !cl_entry_covers(entry, (cl_lineage){&table, 1});
        }
        text_add_char(&all->absent, (char)absent);
    }
}

/* Returns whether a column might leak, as plugin/exclusion.c judges it. */
static bool mark_excluded(const draft *table, bool *excluded)
{
    reading *all = table->all;
    const cl_description *description = &table->description;
    const cl_entry *entry = all->selection.exclude_columns;
    const char **names = allocated(cl_description_names(description, &all->scratch));
    cl_lineage family = with_all_parents(all, description->relations[CHANGELOG_LEAF].id);

    if (cl_list_mark_columns(entry, family, names, description->column_count, excluded) != NULL ||
        cl_description_marked_key(description, excluded) != NULL)
        return true;
    for (size_t i = 0; entry != NULL; entry = entry->next, i++)
        if (all->absent.data[i] &&
            cl_entry_unmarked_column(entry, names, description->column_count, excluded) != NULL)
            return true;
    return false;
}

static void drop_unsent(draft *made, column_list list, catalog_table *table)
{
    reading *all = made->all;
    cl_description *description = &made->description;
    size_t count = description->column_count;
    bool *dropped = scratch_array(all, count, sizeof(bool));

    table->may_leak = all->selection.exclude_columns != NULL && mark_excluded(made, dropped);
    for (size_t i = 0; i < count; i++) {
        const cl_column *column = &description->columns[i];

        if (dropped[i])
            id_list_add(&table->excluded, (uint32_t)column->id);
        dropped[i] |= !column_list_has(all, list, column->name);
        if (dropped[i])
            id_list_add(&table->unsent, (uint32_t)column->id);
    }
    if (table->unsent.count > 0)
        must_have_memory(cl_description_without(description, dropped, &all->scratch, description,
                                                scratch_array(all, count, sizeof(size_t))));
}

changelog_status describe_table(reading *all, cl_lineage ancestry, column_list list,
                                catalog_table *table, changelog_error *error)
{
    const PGresult *relations = all->of[RELATIONS];
    cl_relation leaf = ancestry.relations[0];
    cl_relation root = ancestry.relations[ancestry.count - 1];
    int row = relation_row(all, leaf.id);
    draft made = {.all = all};

    made.description = (cl_description){
        .relations = {all->under_roots ? root : leaf, leaf, root},
        .partitioned = table->partitioned || table->root_id != table->id,
        .storage = result_id(relations, row, RELATION_STORAGE),
        .identity = (changelog_identity)PQgetvalue(relations, row, RELATION_IDENTITY)[0]};
    CL_TRY(add_columns(&made, error));
    add_keys(&made);
    drop_unsent(&made, list, table);
    return cl_table_of(&made.description, &table->shape, error);
}
