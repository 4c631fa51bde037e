#include "sink/tally.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/escape.h"

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const table_tally *)left)->name, ((const table_tally *)right)->name);
}

static table_tally *add_table(tally *counts, const char *name)
{
    table_tally *entry = allocated(calloc(1, sizeof(*entry)));

    entry->name = allocated(strdup(name));
    allocated(tsearch(entry, &counts->by_name, compare_names));
    counts->tables =
        allocated(realloc(counts->tables, (counts->table_count + 1) * sizeof(table_tally *)));
    counts->tables[counts->table_count++] = entry;
    return entry;
}

static table_tally *find_table(tally *counts, const changelog_table *table, cl_buffer *name)
{
    escape_table(name, table, CHANGELOG_REPORTED);
    text_string(name);

    table_tally **found =
        tfind(&(table_tally){.name = name->text}, &counts->by_name, compare_names);
    return found != NULL ? *found : add_table(counts, name->text);
}

/* The search starts at `index`, where the column is unless the table was altered. */
static column_tally *find_column(table_tally *entry, const changelog_column *column, size_t index,
                                 cl_buffer *name)
{
    const char *type = changelog_column_type_name(column, CHANGELOG_TYPE_DECLARED);
    CL_AUTO(cl_buffer) shown_type = {0};

    name->size = 0;
    escape_name(name, changelog_column_name(column));
    escape_controls(&shown_type, type, strlen(type));
    for (size_t i = 0; i < entry->column_count; i++) {
        column_tally *candidate = &entry->columns[(index + i) % entry->column_count];

        if (strcmp(candidate->name, text_string(name)) == 0 &&
            strcmp(candidate->type, text_string(&shown_type)) == 0)
            return candidate;
    }
    entry->columns =
        allocated(realloc(entry->columns, (entry->column_count + 1) * sizeof(column_tally)));
    entry->columns[entry->column_count] = (column_tally){
        .name = allocated(strdup(text_string(name))),
        .type = allocated(strdup(text_string(&shown_type))),
    };
    return &entry->columns[entry->column_count++];
}

void tally_add(tally *counts, const changelog_batch *batch)
{
    const changelog_table *table = changelog_batch_table(batch);
    changelog_op op = changelog_batch_op(batch);
    CL_AUTO(cl_buffer) name = {0};

    counts->changes[op] += changelog_batch_rows(batch);
    counts->bytes += changelog_batch_encoded_size(batch);
    if (table == NULL)
        return;

    table_tally *entry = find_table(counts, table, &name);
    entry->changes[op] += changelog_batch_rows(batch);
    entry->bytes += changelog_batch_encoded_size(batch);
    for (size_t i = 0; i < changelog_table_column_count(table); i++)
        find_column(entry, changelog_table_column(table, i), i, &name)->bytes +=
            changelog_vector_encoded_size(changelog_batch_before(batch, i)) +
            changelog_vector_encoded_size(changelog_batch_after(batch, i));
}

changelog_status tally_read(tally *counts, input *from, changelog_error *error)
{
    const changelog_transaction *txn;
    const changelog_batch *batch;
    changelog_status status;

    /* An error among the batches ends the outer loop too, because the reader repeats it. */
    while ((status = input_next(from, &txn, error)) == CHANGELOG_OK) {
        counts->last.lsn = changelog_transaction_lsn(txn);
        counts->last.has_time = changelog_transaction_time(txn, &counts->last.micros);
        if (counts->transactions++ == 0)
            counts->first = counts->last;
        while (changelog_reader_next_batch(from->reader, &batch, error) == CHANGELOG_OK)
            tally_add(counts, batch);
    }
    return status == CHANGELOG_END ? CHANGELOG_OK : status;
}

static int compare_tables(const void *left, const void *right)
{
    const table_tally *a = *(table_tally *const *)left;
    const table_tally *b = *(table_tally *const *)right;

    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->name, b->name);
}

static int compare_columns(const void *left, const void *right)
{
    const column_tally *a = left;
    const column_tally *b = right;

    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->name, b->name);
}

void tally_sort(tally *counts)
{
    if (counts->table_count > 1)
        qsort(counts->tables, counts->table_count, sizeof(table_tally *), compare_tables);
    for (size_t i = 0; i < counts->table_count; i++) {
        table_tally *entry = counts->tables[i];

        if (entry->column_count > 1)
            qsort(entry->columns, entry->column_count, sizeof(column_tally), compare_columns);
    }
}

void tally_free(tally *counts)
{
    for (size_t i = 0; i < counts->table_count; i++) {
        table_tally *entry = counts->tables[i];

        tdelete(entry, &counts->by_name, compare_names);
        for (size_t j = 0; j < entry->column_count; j++) {
            free(entry->columns[j].name);
            free(entry->columns[j].type);
        }
        free(entry->columns);
        free(entry->name);
        free(entry);
    }
    free(counts->tables);
    *counts = (tally){0};
}
