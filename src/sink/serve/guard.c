#include "sink/serve/guard.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/notice.h"
#include "format/crc32c.h"

/* A column is known by its id in its table, and by its name in a leaf, which may be detached. */
typedef enum mark_kind { RELATION, COLUMN_ID, COLUMN_NAME } mark_kind;

typedef struct mark {
    uint32_t kind, relation, detail;
} mark;

static int compare_marks(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(mark));
}

static bool is_marked(void *const *marks, mark wanted)
{
    return tfind(&wanted, marks, compare_marks) != NULL;
}

/* Returns whether it is new. */
static bool add_mark(void **marks, mark added)
{
    if (is_marked(marks, added))
        return false;
    allocated(tsearch(memcpy(allocated(malloc(sizeof added)), &added, sizeof added), marks,
                      compare_marks));
    return true;
}

static void marks_free(void **marks)
{
    tdestroy(*marks, free);
    *marks = NULL;
}

void guard_free(guard *own)
{
    marks_free(&own->hidden);
}

static mark relation_mark(uint32_t id)
{
    return (mark){RELATION, id, 0};
}

static mark id_mark(const cl_description *table, size_t column)
{
    return (mark){COLUMN_ID, table->relations[CHANGELOG_REPORTED].id,
                  (uint32_t)table->columns[column].id};
}

static mark name_mark(const cl_description *table, size_t column)
{
    return (mark){COLUMN_NAME, table->relations[CHANGELOG_LEAF].id,
                  cl_crc32c(0, cl_span_of(table->columns[column].name))};
}

static const cl_description *version_at(const guard *own, size_t number)
{
    return &table_index_version(own->index, number)->description;
}

static bool has_marked_relation(void *const *marks, const cl_description *table)
{
    for (size_t i = 0; i < CL_LENGTH(table->relations); i++)
        if (is_marked(marks, relation_mark(table->relations[i].id)))
            return true;
    return false;
}

/* The cause may name what is hidden, so only the server's owner hears it. */
static changelog_status refuse(const guard *own, const char *cause, const char *name,
                               changelog_error *error)
{
    notice_warning("the token \"%s\" %s: %s", own->access->name, cause, name);
    return cl_fail(error, CHANGELOG_ERROR_IO, "Tell the server's owner, whose log has the cause.",
                   "the exclusions of this token do not fit the tables");
}

/* Marks each relation that has had a name of the entry's, and each leaf that has been under one. */
static bool mark_relations(const guard *own, const cl_entry *entry, void **marks)
{
    bool has_any = false;

    for (size_t i = 0; i < table_index_count(own->index); i++) {
        const cl_relation *relations = version_at(own, i)->relations;

        for (size_t level = 0; level <= CHANGELOG_ROOT; level++) {
            if (cl_entry_covers(entry, (cl_lineage){&relations[level], 1})) {
                add_mark(marks, relation_mark(relations[level].id));
                has_any = true;
            }
        }
    }
    for (size_t i = 0; i < table_index_count(own->index); i++)
        if (has_marked_relation(marks, version_at(own, i)))
            add_mark(marks, relation_mark(version_at(own, i)->relations[CHANGELOG_LEAF].id));
    return has_any;
}

/* `relations` is NULL for all. Returns whether the pattern has matched. */
static bool mark_columns(guard *own, const cl_pattern *pattern, void *const *relations)
{
    bool has_any = false;

    for (size_t i = 0; i < table_index_count(own->index); i++) {
        const cl_description *table = version_at(own, i);

        if (relations != NULL && !has_marked_relation(relations, table))
            continue;
        for (size_t column = 0; column < table->column_count; column++) {
            if (cl_pattern_matches(pattern, table->columns[column].name)) {
                add_mark(&own->hidden, id_mark(table, column));
                has_any = true;
            }
        }
    }
    return has_any;
}

/* If the table is not known, it may be misspelled. Its columns are then hidden in every table. */
static changelog_status mark_entry(guard *own, const cl_entry *entry, changelog_error *error)
{
    __attribute__((cleanup(marks_free))) void *relations = NULL;
    bool is_known = mark_relations(own, entry, &relations);
    bool is_stray = !is_known && cl_entry_is_literal(entry);

    for (const cl_pattern *each = entry->columns; each != NULL; each = each->next)
        if (!mark_columns(own, each, is_stray ? NULL : &relations) && is_known && !each->wild)
            return refuse(own, "excludes a column that its table has never had", each->text, error);
    return CHANGELOG_OK;
}

/* Returns whether it has marked more. */
static bool follow_columns(guard *own, const cl_description *table)
{
    bool has_grown = false;

    for (size_t i = 0; i < table->column_count; i++) {
        if (is_marked(&own->hidden, id_mark(table, i)))
            has_grown |= add_mark(&own->hidden, name_mark(table, i));
        else if (is_marked(&own->hidden, name_mark(table, i)))
            has_grown |= add_mark(&own->hidden, id_mark(table, i));
    }
    return has_grown;
}

static changelog_status update_marks(guard *own, changelog_error *error)
{
    const cl_selection *lists = &own->access->selection;

    if (own->versions == table_index_count(own->index) + 1)
        return CHANGELOG_OK;
    marks_free(&own->hidden);
    for (const cl_entry *entry = lists->exclude_tables; entry != NULL; entry = entry->next)
        if (!mark_relations(own, entry, &own->hidden) && cl_entry_is_literal(entry))
            return refuse(own, "excludes a table that the log has never had", entry->spelled,
                          error);
    for (const cl_entry *entry = lists->exclude_columns; entry != NULL; entry = entry->next)
        CL_TRY(mark_entry(own, entry, error));
    for (bool has_grown = lists->exclude_columns != NULL; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < table_index_count(own->index); i++)
            has_grown |= follow_columns(own, version_at(own, i));
    }
    own->versions = table_index_count(own->index) + 1;
    return CHANGELOG_OK;
}

/* Without a table, it reads the log to its end. */
static changelog_status refresh(guard *own, const changelog_table *table, changelog_error *error)
{
    pthread_mutex_lock(&own->index->lock);
    changelog_status status = table ? table_index_meet(own->index, table, error)
                                    : table_index_catch_up(own->index, error);
    if (status == CHANGELOG_OK)
        status = update_marks(own, error);
    pthread_mutex_unlock(&own->index->lock);
    return status;
}

static bool hides_table(void *context, cl_lineage lineage)
{
    const guard *own = context;

    for (size_t i = 0; i < lineage.count; i++)
        if (is_marked(&own->hidden, relation_mark(lineage.relations[i].id)))
            return true;
    return cl_list_covers(own->access->selection.exclude_tables, lineage);
}

static changelog_status on_description(void *context, const changelog_table *table, bool *hidden,
                                       changelog_error *error)
{
    guard *own = context;
    const cl_description *sent = &table->description;

    CL_TRY(refresh(own, table, error));
    if (hides_table(own, (cl_lineage){sent->relations, CL_LENGTH(sent->relations)}))
        return CHANGELOG_OK;
    for (size_t i = 0; i < sent->column_count; i++)
        hidden[i] = is_marked(&own->hidden, id_mark(sent, i));

    const char *key = cl_description_marked_key(sent, hidden);
    return key ? refuse(own, "excludes a column of a key", key, error) : CHANGELOG_OK;
}

changelog_status guard_restrict(guard *own, cl_filters *filters, changelog_error *error)
{
    const grant *access = own->access;

    filters->only_tables = access->selection.tables;
    filters->drop_messages |= access->hides_messages;
    filters->drop_contexts = access->hides_contexts;
    if (access->selection.exclude_tables == NULL && access->selection.exclude_columns == NULL)
        return CHANGELOG_OK;
    filters->guard = (cl_guard){on_description, hides_table, own};
    return refresh(own, NULL, error);
}
