#include "capture/whole/leaves.h"

#include <endian.h>

#include "capture/repair/descriptions.h"
#include "capture/whole/cells.h"
#include "capture/whole/marks.h"
#include "state/description.h"

static const cl_description *table_of(const kept_leaf *leaf)
{
    return &leaf->base.layout.shape->description;
}

/* A leaf with a set has a record in FIRST_SET, under its id. */
static changelog_status save(kept_leaves *all, const kept_leaf *leaf, changelog_error *error)
{
    CL_AUTO(cl_buffer) record = {0};
    uint32_t id = htobe32(leaf->base.id);

    if (leaf->set != 0) {
        cl_pack_uint(&record, leaf->base.table->id);
        cl_pack_uint(&record, leaf->set);
        cl_pack_int(&record, leaf->last_column);
        cl_pack_bin(&record, cl_buffer_span(&leaf->fills));
        cl_buffer_append(&record, leaf->base.layout.shape->bytes.data,
                         leaf->base.layout.shape->bytes.size);
    }
    must_have_memory(!record.failed);
    return kept_put(&all->store, FIRST_SET, (cl_span){(const uint8_t *)&id, sizeof(id)},
                    cl_buffer_span(&record), error);
}

changelog_status kept_leaf_forget(kept_leaves *all, kept_leaf *leaf, changelog_error *error)
{
    if (leaf->set == 0)
        return CHANGELOG_OK;
    CL_TRY(kept_drop_set(&all->store, leaf->set, error));
    leaf->set = 0;
    leaf->fills.size = 0;
    return save(all, leaf, error);
}

changelog_status kept_leaf_read(kept_leaves *all, const kept_leaf *leaf, const cl_cell *key,
                                cl_cell *row, changelog_error *error)
{
    cl_span name = cells_pack_key(table_of(leaf), key, &all->key);
    cl_span stored;

    if (leaf->set == 0 || name.size == 0)
        return CHANGELOG_END;
    CL_TRY(kept_get(&all->store, leaf->set, name, &stored, error));
    if (cells_unpack(table_of(leaf), stored, cl_buffer_span(&leaf->fills), row) > 0)
        return CHANGELOG_END;
    /* The database has no checksum for a key. */
    for (size_t i = 0; i < table_of(leaf)->key.count; i++) {
        size_t column = table_of(leaf)->key.columns[i];

        if (!cl_cells_equal(&key[column], &row[column]))
            return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a row is under another's key");
    }
    return CHANGELOG_OK;
}

changelog_status kept_leaf_remove(kept_leaves *all, const kept_leaf *leaf, const cl_cell *key,
                                  changelog_error *error)
{
    cl_span name = cells_pack_key(table_of(leaf), key, &all->key);

    if (leaf->set == 0 || name.size == 0)
        return CHANGELOG_OK;
    return kept_put(&all->store, leaf->set, name, cl_span_of(""), error);
}

static changelog_status begin_set(kept_leaves *all, kept_leaf *leaf, changelog_error *error)
{
    const cl_description *table = table_of(leaf);

    CL_TRY(kept_new_set(&all->store, &leaf->set, error));
    leaf->last_column = table->columns[table->column_count - 1].id;
    leaf->fills.size = 0;
    return save(all, leaf, error);
}

static bool is_whole(const cl_description *table, const cl_cell *row)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (row[i].tag == CL_ABSENT)
            return false;
    return true;
}

/* A row with a gap is left out, or it would take that value from the fills. */
changelog_status kept_leaf_write(kept_leaves *all, kept_leaf *leaf, const cl_cell *row,
                                 changelog_error *error)
{
    cl_span name = cells_pack_key(table_of(leaf), row, &all->key);
    cl_span bytes = cells_pack(table_of(leaf), row, &all->row);

    if (name.size == 0)
        return kept_leaf_forget(all, leaf, error);
    if (leaf->set == 0)
        CL_TRY(begin_set(all, leaf, error));
    if (bytes.size > LARGEST_KEPT_ROW || !is_whole(table_of(leaf), row))
        bytes.size = 0;
    return kept_put(&all->store, leaf->set, name, bytes, error);
}

static changelog_status on_empty(effects *rules, leaf_entry *part, changelog_change change,
                                 changelog_error *error)
{
    (void)change;
    return kept_leaf_forget(rules->copy, (kept_leaf *)part, error);
}

static bool rows_survive(const kept_leaves *all, const kept_leaf *leaf,
                         const changelog_table *before, const column_origin *origins)
{
    const changelog_table *after = leaf->base.layout.shape;

    if (!should_keep(all->list, after) || has_column_flag(after, CHANGELOG_COLUMN_ID_UNSURE))
        return false;
    /* pgoutput does not send the rows of a rewrite. */
    if (all->stock && changelog_table_storage(before) != changelog_table_storage(after))
        return false;
    for (size_t i = 0; i < leaf->base.layout.width; i++) {
        const changelog_column *column = changelog_table_column(after, i);
        const changelog_column *former = origins[i].column == CHANGELOG_NO_COLUMN
                                             ? NULL
                                             : changelog_table_column(before, origins[i].column);

        if (former ? former->described->id != column->described->id || !keeps_text(former, column)
                   : column->described->id <= leaf->last_column)
            return false;
    }
    return true;
}

static void add_fills(kept_leaves *all, kept_leaf *leaf, const column_origin *origins)
{
    const cl_description *table = table_of(leaf);
    cl_cell cells[CL_MAX_COLUMNS];

    cells_unpack(table, cl_buffer_span(&leaf->fills), cl_span_of(""), cells);
    for (size_t i = 0; i < table->column_count; i++) {
        changelog_value fill = origins[i].fill;

        if (origins[i].column == CHANGELOG_NO_COLUMN && fill.vector != NULL && value_is_known(fill))
            cells[i] = cl_vector_get(&fill.vector->cells, fill.row);
        leaf->last_column = CL_MAX(leaf->last_column, table->columns[i].id);
    }

    cl_span bytes = cells_pack(table, cells, &all->row);
    leaf->fills.size = 0;
    text_add_bytes(&leaf->fills, (const char *)bytes.data, bytes.size);
}

static bool has_same_key(const cl_description *before, const cl_description *after)
{
    bool same = before->key.count == after->key.count;

    for (size_t i = 0; same && i < after->key.count; i++)
        same =
            before->columns[before->key.columns[i]].id == after->columns[after->key.columns[i]].id;
    return same;
}

typedef struct move {
    kept_leaves *all;
    const kept_leaf *leaf;
} move;

static changelog_status move_row(void *context, cl_span row, changelog_error *error)
{
    const move *moving = context;
    const kept_leaf *leaf = moving->leaf;
    cl_cell cells[CL_MAX_COLUMNS];

    if (cells_unpack(table_of(leaf), row, cl_buffer_span(&leaf->fills), cells) > 0)
        return CHANGELOG_OK;
    return kept_put(&moving->all->store, leaf->set,
                    cells_pack_key(table_of(leaf), cells, &moving->all->key), row, error);
}

static changelog_status on_reshape(effects *rules, leaf_entry *part, const layout *before,
                                   const column_origin *origins, changelog_error *error)
{
    kept_leaves *all = rules->copy;
    kept_leaf *leaf = (kept_leaf *)part;
    uint32_t former_set = leaf->set;

    if (leaf->set == 0 || descriptions_are_equal(before->shape, part->layout.shape))
        return CHANGELOG_OK;
    if (!rows_survive(all, leaf, before->shape, origins))
        return kept_leaf_forget(all, leaf, error);
    add_fills(all, leaf, origins);
    if (!has_same_key(&before->shape->description, table_of(leaf))) {
        CL_TRY(kept_new_set(&all->store, &leaf->set, error));
        CL_TRY(kept_scan(&all->store, former_set, move_row, &(move){all, leaf}, error));
        CL_TRY(kept_drop_set(&all->store, former_set, error));
    }
    return save(all, leaf, error);
}

/* An equal description stays the same object, so that the log need not get it again. */
static void derive(const kept_leaves *all, kept_leaf *leaf)
{
    const changelog_table *shown = marked_if_kept(all->list, leaf->base.layout.shape);
    CL_AUTO(cl_arena) scratch = {0};
    bool watched[CL_MAX_COLUMNS];
    const cl_pattern *missing;

    if (leaf->shown != NULL && descriptions_are_equal(leaf->shown, shown)) {
        changelog_table_release(shown);
        return;
    }
    changelog_table_release(leaf->shown);
    leaf->shown = shown;
    leaf->is_kept = should_keep(all->list, shown);

    const cl_description *table = &shown->description;
    bool watches = cl_selection_watches(
        &all->options->selection, (cl_lineage){table->relations, CL_LENGTH(table->relations)},
        (const char **)allocated((void *)cl_description_names(table, &scratch)),
        table->column_count, watched, &missing);
    leaf->rules = cl_row_rules_for(table, all->options->changed_only, watches ? watched : NULL,
                                   (uint8_t *)text_reserve(&leaf->roles, table->column_count));
}

changelog_status kept_leaves_follow(kept_leaves *all, changelog_change change, kept_leaf **leaf,
                                    changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    uint32_t id = shape ? changelog_table_id(shape, CHANGELOG_LEAF) : 0;
    leaf_entry *part = leaf_find(&all->rules.leaves, id);
    bool is_known = part != NULL && part->layout.shape == shape;

    if (!cl_op_has_rows(changelog_change_op(change)))
        CL_TRY(effects_apply(&all->rules, change, error));
    else if (!is_known)
        CL_TRY(effects_describe(&all->rules, change, &part, error));
    *leaf = (kept_leaf *)(part ? part : leaf_find(&all->rules.leaves, id));
    if (*leaf != NULL && (!is_known || (*leaf)->shown == NULL))
        derive(all, *leaf);
    return CHANGELOG_OK;
}

static changelog_status load_leaf(void *context, cl_span record, changelog_error *error)
{
    kept_leaves *all = context;
    cl_cursor in = cl_cursor_over(record);
    uint32_t table_id = (uint32_t)cl_read_uint(&in, UINT32_MAX);
    uint32_t set = (uint32_t)cl_read_uint(&in, UINT32_MAX);
    int32_t last_column = (int32_t)cl_read_int(&in);
    cl_span fills = cl_read_bytes(&in);
    const changelog_table *shape = cl_table_read(&in);

    if (shape == NULL)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a table's record is unreadable");

    kept_leaf *leaf =
        (kept_leaf *)effects_leaf(&all->rules, changelog_table_id(shape, CHANGELOG_LEAF), table_id);
    changelog_status status = effects_reshape(&all->rules, &leaf->base, shape, error);
    changelog_table_release(shape);
    leaf->set = set;
    leaf->last_column = last_column;
    text_add_bytes(&leaf->fills, (const char *)fills.data, fills.size);
    return status;
}

changelog_status kept_leaves_open(kept_leaves *all, const char *path, journal_range log,
                                  changelog_error *error)
{
    static const effect_handlers handlers = {
        .leaf_size = sizeof(kept_leaf), .empty = on_empty, .reshape = on_reshape};

    all->rules = (effects){&handlers, .copy = all, .leaves_are_tables = !all->options->under_roots};
    CL_TRY(kept_store_open(&all->store, path, log, error));
    CL_TRY(kept_scan(&all->store, FIRST_SET, load_leaf, all, error));
    for (size_t i = 0; i < all->rules.leaves.count; i++) {
        kept_leaf *leaf = (kept_leaf *)all->rules.leaves.all[i];

        if (leaf->set != 0 && !should_keep(all->list, leaf->base.layout.shape))
            CL_TRY(kept_leaf_forget(all, leaf, error));
    }
    return CHANGELOG_OK;
}

static void free_leaf(kept_leaf *leaf)
{
    changelog_table_release(leaf->shown);
    cl_buffer_free(&leaf->fills);
    cl_buffer_free(&leaf->roles);
}

static bool is_needed(leaf_entry *part)
{
    if (part->layout.shape != NULL || part->first_leaf != NULL)
        return true;
    free_leaf((kept_leaf *)part);
    return false;
}

void kept_leaves_sweep(kept_leaves *all)
{
    leaf_set_sweep(&all->rules.leaves, is_needed);
}

void kept_leaves_close(kept_leaves *all)
{
    for (size_t i = 0; i < all->rules.leaves.count; i++)
        free_leaf((kept_leaf *)all->rules.leaves.all[i]);
    effects_free(&all->rules);
    kept_store_close(&all->store);
    cl_buffer_free(&all->key);
    cl_buffer_free(&all->row);
    *all = (kept_leaves){.list = all->list, .options = all->options, .stock = all->stock};
}
