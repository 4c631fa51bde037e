/* A table's description from the catalog's rows. It must equal the one of plugin/table.c. */
#include "capture/catalog/reading.h"

#include <stdlib.h>

#include "lib/objects.h"

bool read_types(const PGresult *known, uint32_t id, int32_t modifier, cl_type *types)
{
    row_range rows = rows_of(known, id);
    int level = CHANGELOG_TYPE_BASE;

    for (int row = rows.first; row < rows.end && level <= CHANGELOG_TYPE_ELEMENT; row++) {
        if (result_number(known, row, TYPE_MODIFIER) != modifier)
            continue;
        types[CHANGELOG_TYPE_DECLARED] = (cl_type){id, PQgetvalue(known, row, TYPE_NAME), modifier};
        types[level++] = (cl_type){result_id(known, row, TYPE_BENEATH),
                                   PQgetvalue(known, row, TYPE_BENEATH_NAME),
                                   (int32_t)result_number(known, row, TYPE_BENEATH_MODIFIER)};
    }
    return level > CHANGELOG_TYPE_BASE;
}

static changelog_status add_column(reading *all, full_table *table, int reported, int stored,
                                   changelog_error *error)
{
    const PGresult *attributes = all->of[ATTRIBUTES];
    char generated = PQgetvalue(attributes, stored, ATTRIBUTE_GENERATED)[0];
    size_t index = table->description.column_count;
    cl_column *column = &table->description.columns[index];

    /* A virtual column is not in the WAL. */
    if (generated == 'v')
        return CHANGELOG_OK;
    column->id = (int32_t)result_number(attributes, reported, ATTRIBUTE_NUMBER);
    column->name = PQgetvalue(attributes, reported, ATTRIBUTE_NAME);
    /* The server looks a type's name up as it is now, and not under the snapshot. */
    if (!read_types(all->of[TYPES], result_id(attributes, reported, ATTRIBUTE_TYPE),
                    (int32_t)result_number(attributes, reported, ATTRIBUTE_MODIFIER),
                    column->types) ||
        strcmp(column->types[CHANGELOG_TYPE_DECLARED].name, "???") == 0)
        return cl_fail(error, CL_ERROR_BUSY, NULL, "a type was dropped while it was looked up");
    column->kind = cl_kind_of_type(column->types[CHANGELOG_TYPE_BASE].oid);
    if (result_flag(attributes, reported, ATTRIBUTE_NOT_NULL))
        column->flags |= CHANGELOG_COLUMN_NOT_NULL;
    if (generated != '\0')
        column->flags |= CHANGELOG_COLUMN_GENERATED;
    if (result_flag(attributes, reported, ATTRIBUTE_IDENTITY_ALWAYS))
        column->flags |= CHANGELOG_COLUMN_IDENTITY_ALWAYS;
    column->fill = read_fill(all, stored, column->kind);
    table->attributes[index] = stored;
    table->description.column_count++;
    return CHANGELOG_OK;
}

/* A partition may store its columns in another order than its root. */
static changelog_status add_columns(reading *all, full_table *table, changelog_error *error)
{
    const cl_relation *relations = table->description.relations;
    row_range reported = rows_of(all->of[ATTRIBUTES], relations[CHANGELOG_REPORTED].id);
    row_range stored = rows_of(all->of[ATTRIBUTES], relations[CHANGELOG_LEAF].id);
    size_t count = (size_t)(reported.end - reported.first);

    table->description.columns = scratch_array(all, count, sizeof(cl_column));
    table->attributes = scratch_array(all, count, sizeof(int));
    for (int row = reported.first; row < reported.end; row++) {
        int own = attribute_named(all, stored, PQgetvalue(all->of[ATTRIBUTES], row, ATTRIBUTE_NAME),
                                  row - reported.first);

        if (own >= 0)
            CL_TRY(add_column(all, table, row, own, error));
    }
    return CHANGELOG_OK;
}

static cl_key read_key(reading *all, full_table *table, const char *numbers)
{
    cl_key key = {0, scratch_array(all, CL_MAX_KEY_COLUMNS, sizeof(size_t))};
    char *end;

    for (const char *at = numbers; *at != '\0' && key.count < CL_MAX_KEY_COLUMNS; at = end) {
        int64_t number = strtol(at, &end, 10);

        for (size_t i = 0; i < table->description.column_count; i++)
            if (result_number(all->of[ATTRIBUTES], table->attributes[i], ATTRIBUTE_NUMBER) ==
                number)
                key.columns[key.count++] = i;
    }
    return key;
}

static void add_keys(reading *all, full_table *table)
{
    const PGresult *indexes = all->of[INDEXES];
    cl_description *description = &table->description;
    row_range rows = rows_of(indexes, description->relations[CHANGELOG_LEAF].id);
    int decisive =
        description->identity == CHANGELOG_IDENTITY_INDEX ? INDEX_IDENTITY : INDEX_PRIMARY;

    for (int row = rows.first; row < rows.end; row++) {
        cl_key key = read_key(all, table, PQgetvalue(indexes, row, INDEX_COLUMNS));

        if (result_flag(indexes, row, INDEX_PRIMARY)) {
            description->primary_key = key;
            table->table.primary_index = result_id(indexes, row, INDEX_ID);
        }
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

/* Fails if a column might leak, as plugin/exclusion.c judges it. */
static changelog_status mark_excluded(reading *all, full_table *full, changelog_error *error)
{
    const cl_description *description = &full->description;
    const cl_entry *entry = all->selection.exclude_columns;
    const char **names = allocated(cl_description_names(description, &all->scratch));
    size_t count = description->column_count;
    const char *table = full->table.name.text;

    full->family = with_all_parents(all, full->table.id);

    const char *name = cl_list_mark_columns(entry, full->family, names, count, full->excluded);
    if (name != NULL)
        return cl_fail(error, CL_ERROR_REFUSED, CL_MISSING_EXCLUSION_HINT,
                       "exclude-columns names \"%s\", which is not a column of %s", name, table);
    name = cl_description_marked_key(description, full->excluded);
    if (name != NULL)
        return cl_fail(error, CL_ERROR_REFUSED, CL_EXCLUDED_KEY_HINT,
                       "exclude-columns names \"%s\", which is a key column of %s", name, table);
    for (size_t i = 0; entry != NULL; entry = entry->next, i++) {
        name = all->absent.data[i] ? cl_entry_unmarked_column(entry, names, count, full->excluded)
                                   : NULL;
        if (name != NULL)
            return cl_fail(
                error, CL_ERROR_REFUSED,
                "Name the table as it is called now. End a table's name with * if it need not "
                "exist.",
                "exclude-columns names the table %s, which is misspelled or was renamed. "
                "Column \"%s\" of %s would be sent.",
                entry->spelled, name, table);
    }
    return CHANGELOG_OK;
}

static void mark_unsent(reading *all, full_table *full)
{
    catalog_table *table = &full->table;
    size_t count = full->description.column_count;

    full->excluded = scratch_array(all, count, sizeof(bool));
    full->unsent = scratch_array(all, count, sizeof(bool));
    table->may_leak = all->selection.exclude_columns != NULL &&
                      mark_excluded(all, full, &full->leak) != CHANGELOG_OK;
    for (size_t i = 0; i < count; i++) {
        const cl_column *column = &full->description.columns[i];

        if (full->excluded[i])
            id_list_add(&table->excluded, (uint32_t)column->id);
        full->unsent[i] = full->excluded[i] || !column_list_has(all, full->list, column->name);
        if (full->unsent[i])
            id_list_add(&table->unsent, (uint32_t)column->id);
    }
}

static void number_columns(const reading *all, full_table *full)
{
    const PGresult *attributes = all->of[ATTRIBUTES];
    row_range rows = rows_of(attributes, full->table.id);

    full->table.columns.last = result_id(all->of[RELATIONS], full->row, RELATION_LAST_COLUMN);
    for (int row = rows.first; row < rows.end; row++) {
        char generated = PQgetvalue(attributes, row, ATTRIBUTE_GENERATED)[0];
        bool is_sent =
            (generated == '\0' || (generated == 's' && full->sends_generated)) &&
            column_list_has(all, full->list, PQgetvalue(attributes, row, ATTRIBUTE_NAME));

        id_list_add(is_sent ? &full->table.columns.sent : &full->hidden,
                    result_id(attributes, row, ATTRIBUTE_NUMBER));
    }
}

changelog_status describe_table(reading *all, full_table *full, changelog_error *error)
{
    const PGresult *relations = all->of[RELATIONS];
    const catalog_table *table = &full->table;
    cl_relation leaf = full->ancestry.relations[0];
    cl_relation root = full->ancestry.relations[full->ancestry.count - 1];

    full->description = (cl_description){
        .relations = {all->under_roots ? root : leaf, leaf, root},
        .partitioned =
            result_flag(relations, full->row, RELATION_PARTITIONED) || table->root_id != table->id,
        .storage = result_id(relations, full->row, RELATION_STORAGE),
        .identity = (changelog_identity)PQgetvalue(relations, full->row, RELATION_IDENTITY)[0]};
    CL_TRY(add_columns(all, full, error));
    add_keys(all, full);
    if (table->stands_for_partitions)
        describe_partitions(all, full);
    mark_unsent(all, full);
    if (all->stock)
        number_columns(all, full);
    return CHANGELOG_OK;
}

changelog_status shape_table(reading *all, const full_table *full, const changelog_table **shape,
                             changelog_error *error)
{
    cl_description sent;

    must_have_memory(
        cl_description_without(&full->description, full->unsent, &all->scratch, &sent,
                               scratch_array(all, full->description.column_count, sizeof(size_t))));
    return cl_table_of(&sent, shape, error);
}
