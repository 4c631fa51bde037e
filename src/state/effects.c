#include "state/effects.h"

#include <stdlib.h>

#include "common/program/text.h"
#include "state/description.h"

changelog_status effects_watch(effects *self, const char *columns, changelog_error *error)
{
    changelog_reader_free(self->watcher);
    self->watcher = NULL;
    if (columns == NULL)
        return CHANGELOG_OK;
    self->watcher = allocated(changelog_reader_new());
    return changelog_reader_set(self->watcher, "watch-columns", columns, error);
}

void effects_free(effects *self)
{
    changelog_reader_free(self->watcher);
    leaf_set_free(&self->leaves);
}

leaf_entry *effects_leaf(effects *self, uint32_t id, uint32_t table_id)
{
    leaf_entry *part = leaf_find(&self->leaves, id);

    if (part != NULL)
        return part;
    part = leaf_add(&self->leaves, id, self->handlers->leaf_size);
    if (table_id != id)
        leaf_move(part, effects_table(self, table_id));
    return part;
}

leaf_entry *effects_table(effects *self, uint32_t id)
{
    return effects_leaf(self, id, id);
}

static changelog_status empty(effects *self, leaf_entry *named, changelog_change change,
                              changelog_error *error)
{
    for (leaf_entry *part = named; part != NULL; part = leaf_after(named, part)) {
        part->has_beginning = true;
        part->may_have_rows = false;
        if (self->handlers->empty != NULL)
            CL_TRY(self->handlers->empty(self, part, change, error));
    }
    return CHANGELOG_OK;
}

static changelog_status open_gap(effects *self, leaf_entry *part, gap_cause cause,
                                 changelog_change change, changelog_error *error)
{
    part->may_have_rows = true;
    if (self->handlers->gap == NULL)
        return CHANGELOG_OK;
    return self->handlers->gap(self, part, cause, change, error);
}

/* A leaf's rows leave its former table, and the stream does not bring them to the new one. */
static changelog_status join(effects *self, leaf_entry *part, uint32_t table_id,
                             changelog_change change, changelog_error *error)
{
    if (part->table->id == table_id)
        return CHANGELOG_OK;

    const changelog_table *shape = change_description(change);
    bool is_known_empty = leaf_has_beginning(part) && !part->may_have_rows;
    CL_TRY(empty(self, part, change, error));
    leaf_move(part, effects_table(self, table_id));
    part->has_beginning = is_known_empty;
    if (is_known_empty || (shape != NULL && table_stores_nothing(shape)))
        return CHANGELOG_OK;
    return open_gap(self, part, GAP_JOINED, change, error);
}

static bool is_watched(const changelog_reader *watcher, const changelog_table *shape, size_t column)
{
    return watcher == NULL || changelog_reader_watches(watcher, shape, column);
}

static bool has_whole_old_rows(const effects *self, const changelog_table *shape)
{
    cl_relation names[CHANGELOG_ROOT + 1];

    for (changelog_relation i = 0; i < CL_LENGTH(names); i++)
        names[i] =
            (cl_relation){0, changelog_table_schema(shape, i), changelog_table_name(shape, i)};
    return changelog_table_identity(shape) == CHANGELOG_IDENTITY_FULL ||
           cl_list_covers(self->whole_rows, (cl_lineage){names, CL_LENGTH(names)});
}

static layout layout_of(const effects *self, const changelog_table *shape)
{
    size_t width = changelog_table_column_count(shape);
    /* Without the whole old row, watch-columns skips no update. */
    bool skips = has_whole_old_rows(self, shape);
    size_t key_count;

    changelog_table_key(shape, &key_count);

    layout result = {changelog_table_retain(shape), width, key_count > 0,
                     allocated(calloc(width + 1, sizeof(column_role)))};
    for (size_t i = 0; i < width; i++) {
        column_role *role = &result.roles[i];

        role->is_current =
            !skips || (is_watched(self->watcher, shape, i) && is_watched(self->reader, shape, i));
        role->identifies = result.has_key ? table_key_has(shape, i) : role->is_current;
    }
    return result;
}

static bool is_renamed(const changelog_table *before, const changelog_table *after)
{
    return strcmp(changelog_table_name(before, CHANGELOG_LEAF),
                  changelog_table_name(after, CHANGELOG_LEAF)) != 0 ||
           strcmp(changelog_table_schema(before, CHANGELOG_LEAF),
                  changelog_table_schema(after, CHANGELOG_LEAF)) != 0;
}

changelog_status effects_reshape(effects *self, leaf_entry *part, const changelog_table *shape,
                                 changelog_error *error)
{
    CL_AUTO(layout) before = part->layout;

    part->layout = layout_of(self, shape);
    if (before.shape == NULL)
        return CHANGELOG_OK;
    if (self->handlers->rename != NULL && is_renamed(before.shape, shape))
        self->handlers->rename(self, part, before.shape);
    if (self->handlers->reshape == NULL)
        return CHANGELOG_OK;

    column_origin *origins = leaf_trace_columns(part, before.shape);
    changelog_status status = self->handlers->reshape(self, part, &before, origins, error);
    free(origins);
    return status;
}

changelog_status effects_describe(effects *self, changelog_change change, leaf_entry **part,
                                  changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    /* Not CHANGELOG_REPORTED: in the middle of an ALTER TABLE a partition may report as itself. */
    uint32_t table_id =
        changelog_table_id(shape, self->leaves_are_tables ? CHANGELOG_LEAF : CHANGELOG_ROOT);

    *part = effects_leaf(self, changelog_table_id(shape, CHANGELOG_LEAF), table_id);

    /* When a partitioned table is detached, the stream tells only of its leaves. */
    leaf_entry *table =
        (*part)->table->id == table_id ? (*part)->table : effects_table(self, table_id);
    if (table != *part && table->table != table)
        leaf_move(table, table);
    CL_TRY(join(self, *part, table_id, change, error));
    return shape == (*part)->layout.shape ? CHANGELOG_OK
                                          : effects_reshape(self, *part, shape, error);
}

static changelog_status apply_ddl(effects *self, changelog_change change, changelog_error *error)
{
    const char *action = changelog_batch_ddl(change.batch, CHANGELOG_DDL_ACTION);
    bool names_leaf = changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE) != NULL;
    uint32_t named_id = changelog_batch_ddl_id(change.batch, CHANGELOG_REPORTED);
    uint32_t id = names_leaf ? changelog_batch_ddl_id(change.batch, CHANGELOG_LEAF) : named_id;
    uint32_t table_id = self->leaves_are_tables ? id : named_id;

    if (strcmp(action, "attach") == 0)
        return join(self, effects_table(self, id), table_id, change, error);

    leaf_entry *part = effects_leaf(self, id, table_id);
    if (strcmp(action, "detach") == 0)
        return join(self, part, id, change, error);
    if (strcmp(action, "create") == 0)
        part->has_beginning = true;
    if (strcmp(action, "drop") != 0)
        return CHANGELOG_OK;
    /* The server may give the id to another table. */
    layout_free(&part->layout);
    return empty(self, part, change, error);
}

static bool identifies_old_row(const layout *columns, changelog_change change)
{
    if (changelog_batch_old_row(change.batch) == CHANGELOG_OLD_NONE)
        return false;
    for (size_t i = 0; i < columns->width; i++)
        if (columns->roles[i].identifies && !value_is_known(changelog_change_before(change, i)))
            return false;
    return true;
}

changelog_status effects_apply(effects *self, changelog_change change, changelog_error *error)
{
    changelog_op op = changelog_change_op(change);
    leaf_entry *part;

    if (op == CHANGELOG_DDL)
        CL_TRY(apply_ddl(self, change, error));
    if (change_description(change) == NULL)
        return CHANGELOG_OK;
    CL_TRY(effects_describe(self, change, &part, error));
    if (op == CHANGELOG_DDL)
        return CHANGELOG_OK;
    if (op == CHANGELOG_TRUNCATE)
        return empty(self, part, change, error);
    if ((op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE) &&
        !identifies_old_row(&part->layout, change))
        return open_gap(self, part, GAP_UNIDENTIFIED, change, error);
    if (op == CHANGELOG_DELETE)
        return self->handlers->remove(self, part, change, error);
    part->may_have_rows = true;
    return self->handlers->put(self, part, change, error);
}
