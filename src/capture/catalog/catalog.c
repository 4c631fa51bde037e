#include "capture/catalog/reading.h"

#include <stdlib.h>

#include "common/program/escape.h"
#include "common/settings.h"

int relation_row(const reading *all, uint32_t id)
{
    row_range found = rows_of(all->of[RELATIONS], id);

    return found.first < found.end ? found.first : -1;
}

cl_relation relation_at(const reading *all, int row)
{
    const PGresult *relations = all->of[RELATIONS];

    return (cl_relation){result_id(relations, row, 0), PQgetvalue(relations, row, RELATION_SCHEMA),
                         PQgetvalue(relations, row, RELATION_NAME)};
}

int attribute_named(const reading *all, row_range columns, const char *name, int near)
{
    int count = columns.end - columns.first;

    for (int step = 0; step < count; step++) {
        int row = columns.first + (near + step) % count;

        if (strcmp(PQgetvalue(all->of[ATTRIBUTES], row, ATTRIBUTE_NAME), name) == 0)
            return row;
    }
    return -1;
}

static changelog_status parse_list(const plugin_options *options, const char *name,
                                   cl_list_form form, cl_arena *arena, const cl_entry **list,
                                   changelog_error *error)
{
    const char *value = plugin_options_get(options, name);

    if (cl_list_parse(value ? value : "", form, arena, list, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    cl_recode(error, CL_ERROR_REFUSED);
    return cl_prefix(error, "invalid value for the option %s", name);
}

static changelog_status find_publications(reading *all, const cl_entry *names,
                                          changelog_error *error)
{
    const PGresult *publications = all->of[PUBLICATIONS];

    for (; names != NULL; names = names->next) {
        int row = 0;

        while (row < PQntuples(publications) &&
               !cl_pattern_matches(names->table, PQgetvalue(publications, row, PUBLICATION_NAME)))
            row++;
        if (row == PQntuples(publications))
            return cl_fail(error, CL_ERROR_REFUSED, "Check the option \"publications\".",
                           "publication \"%s\" does not exist", names->table->text);
        id_list_add(&all->publications, (uint32_t)row);
    }
    return CHANGELOG_OK;
}

changelog_status reading_open(reading *all, const catalog_rows *rows, const plugin_options *options,
                              bool stock, changelog_error *error)
{
    cl_arena *arena = &all->lists;
    cl_selection *lists = &all->selection;
    const char *origin = plugin_options_get(options, "origin");
    const cl_entry *names = NULL;

    reading_free(all);
    *all = (reading){.of = rows->of, .stock = stock};
    all->under_roots = plugin_options_is_on(options, "partition-root");
    all->misses_rewrites = !stock && !plugin_options_is_on(options, "rewrites");
    all->misses_origins = origin != NULL && cl_is_word(origin, "none");
    CL_TRY(parse_list(options, "tables", CL_LIST_TABLES, arena, &lists->tables, error));
    CL_TRY(parse_list(options, "exclude-tables", CL_LIST_TABLES, arena, &lists->exclude_tables,
                      error));
    CL_TRY(parse_list(options, "exclude-columns", CL_LIST_COLUMNS, arena, &lists->exclude_columns,
                      error));
    CL_TRY(parse_list(options, "publications", CL_LIST_NAMES, arena, &names, error));
    find_absent_tables(all);
    return find_publications(all, names, error);
}

/* The table and the partitioned tables above it. This also hashes their names. */
static cl_lineage read_ancestry(reading *all, int row, grounds *selected)
{
    const PGresult *relations = all->of[RELATIONS];
    const PGresult *parents = all->of[PARENTS];
    CL_AUTO(cl_buffer) found = {0};

    while (row >= 0) {
        cl_relation each = relation_at(all, row);
        row_range links = rows_of(parents, each.id);

        text_add_bytes(&found, (const char *)&each, sizeof(each));
        selected->names = hash_field(selected->names, relations, row, RELATION_NAME);
        selected->names = hash_field(selected->names, relations, row, RELATION_SCHEMA_ID);
        selected->names = hash_field(selected->names, relations, row, RELATION_OWNER);
        selected->name_versions =
            hash_field(selected->name_versions, relations, row, RELATION_NAME_VERSION);
        if (!result_flag(relations, row, RELATION_IS_PARTITION) || links.first == links.end)
            break;
        selected->name_versions =
            hash_field(selected->name_versions, parents, links.first, PARENT_VERSION);
        row = relation_row(all, result_id(parents, links.first, PARENT_ID));
    }
    return (cl_lineage){memcpy(scratch_array(all, found.size, 1), found.data, found.size),
                        found.size / sizeof(cl_relation)};
}

/* Its rows arrive as those of `lineage`, so no option can treat them apart. */
static changelog_status check_not_singled_out(const reading *all, const full_table *full,
                                              changelog_error *error)
{
    cl_lineage own = full->ancestry;
    cl_lineage sent = {own.relations + full->sent_as, own.count - full->sent_as};
    bool differs =
        cl_selection_wants(&all->selection, own) != cl_selection_wants(&all->selection, sent);

    for (const cl_entry *entry = all->selection.exclude_columns; entry; entry = entry->next)
        differs |= cl_entry_covers(entry, own) != cl_entry_covers(entry, sent);
    if (!differs)
        return CHANGELOG_OK;
    return cl_fail(
        error, CL_ERROR_REFUSED,
        "Name the partitioned table in the options, or turn publish_via_partition_root "
        "off in the publication.",
        "the options single out partition %s, but pgoutput sends its rows as those of \"%s\"",
        full->table.name.text, sent.relations[0].name);
}

/* Then any table may have been a partition, whose rows were sent as those of another. */
static bool hides_partitions(const reading *all)
{
    for (size_t i = 0; all->stock && i < all->publications.count; i++)
        if (result_flag(all->of[PUBLICATIONS], (int)all->publications.ids[i], PUBLICATION_VIA_ROOT))
            return true;
    return false;
}

changelog_status select_table(reading *all, int row, full_table *full, changelog_error *error)
{
    const PGresult *relations = all->of[RELATIONS];
    const cl_selection *lists = &all->selection;
    catalog_table *table = &full->table;

    cl_arena_reset(&all->scratch);
    full->row = row;
    *table = (catalog_table){.id = result_id(relations, row, 0),
                             .blocks = result_number(relations, row, RELATION_BLOCKS),
                             .partitioned = result_flag(relations, row, RELATION_PARTITIONED),
                             .filtered = lists->tables != NULL || lists->exclude_tables != NULL,
                             .has_inserts = true,
                             .has_all_changes = !all->misses_origins};

    cl_lineage ancestry = full->ancestry = read_ancestry(all, row, &table->selected);
    bool is_published = all->publications.count == 0 || publications_select(all, full);
    table->root_id = all->under_roots ? ancestry.relations[ancestry.count - 1].id : table->id;
    escape_qualified(&table->name, ancestry.relations[0].schema, ancestry.relations[0].name);
    text_string(&table->name);
    if (all->stock && full->sent_as > 0)
        return check_not_singled_out(all, full, error);
    table->stands_for_partitions = all->stock && table->partitioned && full->is_via_root;
    table->partitioned &= !table->stands_for_partitions;
    full->is_selected = is_published && cl_selection_wants(lists, ancestry) &&
                        (table->partitioned ? all->under_roots
                                            : table->stands_for_partitions ||
                                                  !result_flag(relations, row, RELATION_UNLOGGED));
    if (!table->filtered)
        table->selected.names = table->selected.name_versions = 0;
    table->filtered |= all->misses_rewrites || hides_partitions(all) ||
                       (all->stock && result_id(relations, row, RELATION_STORAGE) != table->id);
    return CHANGELOG_OK;
}

void full_table_free(full_table *full)
{
    catalog_table_free(&full->table);
    id_list_free(&full->filters);
    id_list_free(&full->partitions);
    id_list_free(&full->hidden);
}

void reading_free(reading *all)
{
    id_list_free(&all->publications);
    cl_buffer_free(&all->absent);
    cl_arena_free(&all->scratch);
    cl_arena_free(&all->lists);
}

static changelog_status add_table(server_catalog *found, reading *all, int row,
                                  changelog_error *error)
{
    CL_AUTO(full_table) full = {0};

    CL_TRY(select_table(all, row, &full, error));
    if (!full.is_selected)
        return CHANGELOG_OK;
    CL_TRY(describe_table(all, &full, error));
    CL_TRY(shape_table(all, &full, &full.table.shape, error));
    found->tables[found->count++] = full.table;
    full.table = (catalog_table){0};
    return CHANGELOG_OK;
}

changelog_status catalog_build(server_catalog *found, catalog_rows *rows,
                               const plugin_options *options, bool stock, changelog_error *error)
{
    CL_AUTO(reading) all = {0};
    int count = PQntuples(rows->of[RELATIONS]);

    catalog_free(found);
    CL_TRY(reading_open(&all, rows, options, stock, error));
    found->tables = allocated(calloc((size_t)count + 1, sizeof(catalog_table)));
    for (int row = 0; row < count; row++)
        CL_TRY(add_table(found, &all, row, error));
    found->type_parts = rows->of[TYPE_PARTS];
    rows->of[TYPE_PARTS] = NULL;
    return CHANGELOG_OK;
}

/* An id is the first member of a table, so compare_ids takes either. */
const catalog_table *catalog_find(const server_catalog *found, uint32_t id)
{
    if (found->count == 0)
        return NULL;
    return bsearch(&id, found->tables, found->count, sizeof(catalog_table), compare_ids);
}

void catalog_table_free(catalog_table *table)
{
    cl_buffer_free(&table->name);
    id_list_free(&table->selected.publications);
    changelog_table_release(table->shape);
    id_list_free(&table->unsent);
    id_list_free(&table->excluded);
    numbering_free(&table->columns);
    id_list_free(&table->parts);
}

void catalog_free(server_catalog *found)
{
    for (size_t i = 0; i < found->count; i++)
        catalog_table_free(&found->tables[i]);
    free(found->tables);
    PQclear(found->type_parts);
    *found = (server_catalog){0};
}
