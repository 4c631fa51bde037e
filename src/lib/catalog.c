#include "lib/catalog.h"

#include "lib/reader.h"

#include <stdio.h>
#include <stdlib.h>

static size_t stored_count(const cl_catalog *catalog)
{
    return catalog->entries.size / sizeof(cl_catalog_entry);
}

static void clear_entry(cl_catalog_entry *entry)
{
    changelog_table_release(entry->sent);
    changelog_table_release(entry->shown);
    free(entry->sent_column);
    free(entry->watched);
    *entry = (cl_catalog_entry){0};
}

void cl_catalog_free(cl_catalog *catalog)
{
    for (size_t i = 0; i < stored_count(catalog); i++)
        clear_entry((cl_catalog_entry *)catalog->entries.data + i);
    cl_buffer_free(&catalog->entries);
    catalog->count = 0;
}

static cl_lineage lineage_of(const cl_description *description)
{
    return (cl_lineage){description->relations, CL_LENGTH(description->relations)};
}

static changelog_status exclude_columns(cl_catalog_entry *entry, const cl_entry *list,
                                        const bool *hidden, cl_arena *scratch,
                                        changelog_error *error)
{
    const cl_description *sent = &entry->sent->description;
    const cl_relation *table = &sent->relations[CHANGELOG_REPORTED];
    const char **names = cl_description_names(sent, scratch);
    bool *excluded = cl_arena_alloc(scratch, sent->column_count);
    const char *name;
    cl_description shown;

    entry->sent_column = malloc((sent->column_count + 1) * sizeof(size_t));
    if (scratch->failed || !entry->sent_column)
        return cl_fail_memory(error);
    name = cl_list_mark_columns(list, lineage_of(sent), names, sent->column_count, excluded);
    if (name)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, CL_MISSING_EXCLUSION_HINT,
                       "exclude-columns names \"%s\", which is not a column of \"%s\".\"%s\"", name,
                       table->schema, table->name);
    name = cl_description_marked_key(sent, excluded);
    if (name)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, CL_EXCLUDED_KEY_HINT,
                       "exclude-columns names \"%s\", which is a key column of \"%s\".\"%s\"", name,
                       table->schema, table->name);
    for (size_t i = 0; i < sent->column_count; i++)
        excluded[i] |= hidden[i];
    if (!cl_description_without(sent, excluded, scratch, &shown, entry->sent_column))
        return cl_fail_memory(error);
    return cl_table_of(&shown, &entry->shown, error);
}

static changelog_status watch_columns(cl_catalog_entry *entry, const cl_filters *filters,
                                      cl_arena *scratch, changelog_error *error)
{
    const cl_description *shown = &entry->shown->description;
    const cl_relation *table = &shown->relations[CHANGELOG_REPORTED];
    const char **names = cl_description_names(shown, scratch);
    const cl_pattern *missing;

    entry->watched = malloc(shown->column_count + 1);
    if (!names || !entry->watched)
        return cl_fail_memory(error);
    if (cl_selection_watches(&filters->selection, lineage_of(shown), names, shown->column_count,
                             entry->watched, &missing)) {
        for (size_t i = 0; i < shown->key.count; i++)
            entry->watched[shown->key.columns[i]] = true;
        return CHANGELOG_OK;
    }
    free(entry->watched);
    entry->watched = NULL;
    if (missing && filters->warn) {
        char spelled[CL_SPELLED_SIZE];
        char message[768];

        (void)snprintf(
            message, sizeof(message),
            "watch-columns names \"%s\", which is not a column of \"%.200s\".\"%.200s\"; "
            "all its updates are delivered",
            cl_pattern_spell(missing, spelled), table->schema, table->name);
        filters->warn(filters->warn_context, message);
    }
    return CHANGELOG_OK;
}

bool changelog_reader_watches(const changelog_reader *reader, const changelog_table *table,
                              size_t column)
{
    cl_filters quiet = {.selection = reader->decoder.filters.selection};
    cl_catalog_entry entry = {.shown = table};
    cl_arena scratch = {0};
    bool watched = watch_columns(&entry, &quiet, &scratch, NULL) != CHANGELOG_OK ||
                   !entry.watched || column >= table->description.column_count ||
                   entry.watched[column];

    free(entry.watched);
    cl_arena_free(&scratch);
    return watched;
}

static bool lists_want(const cl_filters *filters, cl_lineage lineage)
{
    return cl_selection_wants(&filters->selection, lineage) &&
           (!filters->only_tables || cl_list_covers(filters->only_tables, lineage));
}

bool cl_filters_want(const cl_filters *filters, cl_lineage lineage)
{
    const cl_guard *guard = &filters->guard;

    return lists_want(filters, lineage) &&
           !(guard->hides_table && guard->hides_table(guard->context, lineage));
}

static changelog_status apply_filters(cl_catalog_entry *entry, const cl_filters *filters,
                                      changelog_error *error)
{
    const cl_selection *selection = &filters->selection;
    cl_lineage lineage = lineage_of(&entry->sent->description);
    changelog_status status = CHANGELOG_OK;
    bool hidden[CL_MAX_COLUMNS] = {0};
    cl_arena scratch = {0};

    if (filters->guard.describe && lists_want(filters, lineage))
        CL_TRY(filters->guard.describe(filters->guard.context, entry->sent, hidden, error));
    if (!cl_filters_want(filters, lineage))
        return CHANGELOG_OK;
    if (cl_list_covers(selection->exclude_columns, lineage) ||
        memchr(hidden, true, entry->sent->description.column_count))
        status = exclude_columns(entry, selection->exclude_columns, hidden, &scratch, error);
    else
        entry->shown = changelog_table_retain(entry->sent);
    if (status == CHANGELOG_OK && cl_list_covers(selection->watch_columns, lineage))
        status = watch_columns(entry, filters, &scratch, error);
    cl_arena_free(&scratch);
    return status;
}

changelog_status cl_filters_show(const cl_filters *filters, const changelog_table *table,
                                 const changelog_table **shown, changelog_error *error)
{
    cl_catalog_entry entry = {.sent = changelog_table_retain(table)};
    changelog_status status = apply_filters(&entry, filters, error);

    *shown = status == CHANGELOG_OK ? changelog_table_retain(entry.shown) : NULL;
    clear_entry(&entry);
    return status;
}

changelog_status cl_catalog_define(cl_catalog *catalog, cl_cursor *in, const cl_filters *filters,
                                   changelog_error *error)
{
    size_t length = cl_read_array(in, 2);
    size_t ref = (size_t)cl_read_uint(in, catalog->count);
    cl_span bytes = cl_skip(in, 1);
    cl_cursor description = cl_cursor_over(bytes);
    cl_catalog_entry *entry;

    cl_skip(in, length - 2);
    if (in->fault)
        return CHANGELOG_OK;
    if (ref == stored_count(catalog))
        cl_buffer_append(&catalog->entries, &(cl_catalog_entry){0}, sizeof(cl_catalog_entry));
    if (catalog->entries.failed)
        return cl_fail_memory(error);
    catalog->count = CL_MAX(catalog->count, ref + 1);
    entry = (cl_catalog_entry *)catalog->entries.data + ref;
    if (entry->sent && entry->sent->bytes.size == bytes.size &&
        memcmp(entry->sent->bytes.data, bytes.data, bytes.size) == 0)
        return CHANGELOG_OK;
    clear_entry(entry);
    entry->sent = cl_table_read(&description);
    return cl_inherit_fault(in, &description) ? apply_filters(entry, filters, error) : CHANGELOG_OK;
}
