#include "sink/apply/follow.h"

#include <stdlib.h>

#include "sink/apply/columns.h"
#include "sink/apply/partitions.h"
#include "sink/apply/relations.h"
#include "state/description.h"

enum { MOST_HELD_BYTES = 32 << 20 };

static bool takes_rows(const copied_table *leaf)
{
    return leaf->is_wanted && !leaf->skips && leaf->place.name != NULL;
}

static changelog_status on_row(effects *rules, leaf_entry *part, changelog_change change,
                               changelog_error *error)
{
    target *copy = rules->copy;
    copied_table *leaf = (copied_table *)part;

    if (!takes_rows(leaf)) {
        if (leaf->is_wanted)
            target_set_gap(copy, leaf, "the source no longer has the bounds of this partition");
        return CHANGELOG_OK;
    }
    /* A reload's rows are written on their own, so that their generated values are compared. */
    if (leaf->rows.is_reload && leaf->bound.has_generated &&
        changelog_change_op(change) != CHANGELOG_SNAPSHOT) {
        CL_TRY(target_end_stream(copy, error));
        CL_TRY(target_flush(copy, leaf, error));
    }

    size_t size = net_size(&leaf->rows);
    target_touch(copy, leaf, false);
    leaf->is_emptied = false;
    if (changelog_change_op(change) == CHANGELOG_DELETE)
        net_remove(&leaf->rows, change);
    else if (!net_put(&leaf->rows, change))
        target_set_gap(copy, leaf, "the log lacks a value of one of its rows");
    copy->held_bytes += net_size(&leaf->rows) - size;
    CL_TRY(target_stream(copy, leaf, error));
    return copy->held_bytes < MOST_HELD_BYTES ? CHANGELOG_OK : target_flush_all(copy, error);
}

/* The server may give the id to another table. */
static void forget(leaf_entry *part)
{
    layout_free(&part->layout);
    part->has_beginning = part->may_have_rows = false;
}

/* A leaf that joins a table is created anew there, because it must have that table's columns. */
static changelog_status on_empty(effects *rules, leaf_entry *part, changelog_change change,
                                 changelog_error *error)
{
    target *copy = rules->copy;
    copied_table *entry = (copied_table *)part;

    if (!entry->skips || changelog_change_op(change) != CHANGELOG_TRUNCATE)
        target_set_gap(copy, entry, NULL);
    target_touch(copy, entry, part->may_have_rows || !entry->is_ready);
    if (change_is(change, "drop") || change_is(change, "attach")) {
        relation_doom(copy, entry,
                      entry->dropped_shape ? entry->dropped_shape : part->layout.shape);
        if (change_is(change, "drop"))
            forget(part);
        return CHANGELOG_OK;
    }
    return relation_empty(copy, entry, error);
}

static changelog_status on_reshape(effects *rules, leaf_entry *part, const layout *before,
                                   const column_origin *origins, changelog_error *error)
{
    target *copy = rules->copy;
    size_t size = (part->layout.width + 1) * sizeof(column_origin);

    (void)error;
    if (descriptions_are_equal(before->shape, part->layout.shape))
        return CHANGELOG_OK;
    former_shape_free(&copy->former);
    copy->former = (former_shape){changelog_table_retain(before->shape),
                                  memcpy(allocated(malloc(size)), origins, size), false};
    return CHANGELOG_OK;
}

/* Of a leaf that the log has not described, it is not known whether it stores rows at all. */
static changelog_status on_gap(effects *rules, leaf_entry *part, gap_cause cause,
                               changelog_change change, changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    copied_table *leaf = (copied_table *)part;

    (void)error;
    shape = shape ? shape : part->layout.shape;
    if (shape != NULL && !table_stores_nothing(shape) && target_wants(rules->copy, shape))
        target_set_gap(rules->copy, leaf,
                       cause == GAP_JOINED
                           ? "it was attached or detached with its rows"
                           : "an update or delete did not say which row it was for");
    return CHANGELOG_OK;
}

changelog_status follow_begin(target *copy, const plugin_options *options, changelog_error *error)
{
    static const effect_handlers handlers = {sizeof(copied_table), on_row, on_row, on_empty,
                                             on_reshape,           NULL,   on_gap};

    copy->rules = (effects){&handlers, copy,
                            .leaves_are_tables = !plugin_options_is_on(options, "partition-root")};
    copy->options = plugin_options_store(options);
    return effects_watch(&copy->rules, plugin_options_get(options, "watch-columns"), error);
}

/* Capture also says `create` of a table that it has lost sight of and found empty. */
static bool empties(changelog_change change)
{
    return changelog_change_op(change) == CHANGELOG_TRUNCATE || change_is(change, "create");
}

/* Such leaves are emptied now, so that no DDL trips over their rows, and nobody sees that. */
static changelog_status skip_to_reloads(target *copy, copied_table *table, change_mark now,
                                        changelog_error *error)
{
    for (leaf_entry *part = &table->base; part != NULL; part = leaf_after(&table->base, part)) {
        copied_table *leaf = (copied_table *)part;
        uint64_t reload = foresight_emptying(&copy->ahead, table->base.id, part->id, now);

        leaf->is_ready &= leaf->skips == (reload != 0);
        leaf->skips = reload != 0;
        if (!leaf->skips)
            continue;
        copy->hold_until = CL_MAX(copy->hold_until, reload);
        CL_TRY(relation_empty(copy, leaf, error));
        target_set_gap(copy, leaf, "it skips to a reload");
    }
    return CHANGELOG_OK;
}

static changelog_status claim(target *copy, copied_table *entry, const changelog_table *shape,
                              changelog_relation which, table_name *name, changelog_error *error)
{
    bool is_adopted = entry->place.name == NULL;

    CL_TRY(relation_claim(copy, entry, changelog_table_schema(shape, which),
                          changelog_table_name(shape, which), name, error));
    return relation_check_parent(copy, entry, is_adopted, error);
}

static changelog_status bind(target *copy, copied_table *leaf, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = name_in_sql(leaf->place.schema, leaf->place.name);

    CL_TRY(target_check_triggers(copy, name.text, error));
    CL_TRY(binding_open(&leaf->bound, copy->db, name.text, leaf->base.layout.shape, error));
    net_open(&leaf->rows, &leaf->base.layout, target_is_careful(copy, table_of(leaf)->base.id));
    return CHANGELOG_OK;
}

/* The rows are emptied before any DDL, and are filled before a new key meets them. */
static changelog_status prepare(target *copy, copied_table *leaf, changelog_change change,
                                changelog_error *error)
{
    const changelog_table *shape = leaf->base.layout.shape;
    copied_table *table = table_of(leaf);
    bool has_relation = leaf == table || !table_stores_nothing(shape);
    CL_AUTO(table_name) table_place = {0};
    CL_AUTO(table_name) leaf_place = {0};

    CL_TRY(claim(copy, table, shape, leaf == table ? CHANGELOG_LEAF : CHANGELOG_ROOT, &table_place,
                 error));
    if (leaf != table && has_relation)
        CL_TRY(claim(copy, leaf, shape, CHANGELOG_LEAF, &leaf_place, error));
    if (empties(change) && (!table_stores_nothing(shape) || !change_is(change, "create"))) {
        CL_TRY(relation_empty(copy, leaf, error));
        target_set_gap(copy, leaf, NULL);
        leaf->base.may_have_rows = false;
    }
    CL_TRY(skip_to_reloads(copy, table, change_mark_of(change), error));
    if (table->place.name == NULL)
        CL_TRY(columns_create_table(copy, leaf, &table_place, error));
    else
        CL_TRY(columns_follow(copy, leaf, error));
    if (leaf->place.name == NULL && has_relation)
        CL_TRY(partitions_create(copy, leaf, &leaf_place, error));
    else if (leaf != table)
        CL_TRY(partitions_loosen(copy, table, error));
    if (leaf->place.name == NULL || !has_relation)
        return CHANGELOG_OK;
    if (!table_stores_nothing(shape)) {
        CL_TRY(bind(copy, leaf, error));
        CL_TRY(columns_fill(copy, leaf, error));
    }

    uint64_t alterations = copy->alterations;
    CL_TRY(keys_follow(copy, leaf, error));
    return copy->alterations == alterations || table_stores_nothing(shape)
               ? CHANGELOG_OK
               : bind(copy, leaf, error);
}

static void doom_unwanted(target *copy, copied_table *leaf)
{
    copied_table *table = table_of(leaf);

    target_set_gap(copy, leaf, NULL);
    if (leaf != table) {
        relation_doom(copy, leaf, NULL);
        return;
    }
    for (leaf_entry *part = table->base.first_leaf; part != NULL; part = part->next_leaf)
        if (((copied_table *)part)->place.name != NULL)
            return;
    relation_doom(copy, table, NULL);
}

static changelog_status describe(target *copy, changelog_change change, changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    copied_table *leaf = (copied_table *)leaf_find(&copy->rules.leaves, change_leaf_id(change));
    bool was_described = leaf != NULL && leaf->base.layout.shape != NULL;
    bool is_news = !was_described || !descriptions_are_equal(leaf->base.layout.shape, shape);
    bool was_unwanted = was_described && !target_wants(copy, leaf->base.layout.shape);
    const leaf_entry *former_table = leaf ? leaf->base.table : NULL;
    leaf_entry *part;

    if (leaf != NULL && !empties(change))
        CL_TRY(target_flush(copy, leaf, error));
    former_shape_free(&copy->former);
    CL_TRY(effects_describe(&copy->rules, change, &part, error));
    leaf = (copied_table *)part;
    target_touch(copy, leaf, is_news);
    target_touch(copy, table_of(leaf), !was_described);
    /* A leaf that is new here may come from a table that is behind. */
    if (former_table == NULL || former_table != part->table)
        leaf->moved_at = copy->position;
    copy->links.are_current &= !copy->links.are_owed;
    leaf->is_wanted = target_wants(copy, shape);
    if (!leaf->is_wanted) {
        doom_unwanted(copy, leaf);
    } else {
        if (!table_stores_nothing(shape) && was_unwanted && part->may_have_rows)
            target_set_gap(copy, leaf, "it has been renamed into the subscriber's filters");
        if (!table_stores_nothing(shape) && !was_described && !leaf_has_beginning(part) &&
            part->id <= copy->late_up_to)
            target_set_gap(copy, leaf, "apply began after the table's snapshot in the log");
        CL_TRY(prepare(copy, leaf, change, error));
    }
    leaf->is_ready = true;
    return CHANGELOG_OK;
}

/* An event trigger's rename comes at its exact place. Capture's description follows it. */
static changelog_status follow_name(target *copy, copied_table *entry, changelog_change change,
                                    changelog_error *error)
{
    bool is_leaf = changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE) != NULL;
    CL_AUTO(table_name) name = {0};

    if (entry->place.name == NULL || target_has_filters(copy))
        return CHANGELOG_OK;
    return relation_claim(copy, entry,
                          changelog_batch_ddl(change.batch, is_leaf ? CHANGELOG_DDL_PARTITION_SCHEMA
                                                                    : CHANGELOG_DDL_SCHEMA),
                          changelog_batch_ddl(change.batch, is_leaf ? CHANGELOG_DDL_PARTITION_TABLE
                                                                    : CHANGELOG_DDL_TABLE),
                          &name, error);
}

static changelog_status follow_bare_ddl(target *copy, changelog_change change,
                                        changelog_error *error)
{
    copied_table *entry = (copied_table *)leaf_find(&copy->rules.leaves, change_leaf_id(change));
    const leaf_entry *former_table = entry ? entry->base.table : NULL;
    const changelog_table *shape = entry ? changelog_table_retain(entry->base.layout.shape) : NULL;
    bool is_unseen = entry == NULL || entry->place.name == NULL;
    table_name partition = {
        (char *)changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_SCHEMA),
        (char *)changelog_batch_ddl(change.batch, CHANGELOG_DDL_PARTITION_TABLE)};

    /* The rules forget a dropped table's description before they empty it. */
    if (entry != NULL)
        entry->dropped_shape = shape;

    changelog_status status = effects_apply(&copy->rules, change, error);
    changelog_table_release(shape);
    entry = (copied_table *)leaf_find(&copy->rules.leaves, change_leaf_id(change));
    entry->dropped_shape = NULL;
    CL_TRY(status);
    target_touch(copy, entry, true);
    target_touch(copy, table_of(entry), true);
    if (former_table != entry->base.table && !change_is(change, "create")) {
        entry->moved_at = former_table ? copy->position : 0;
        entry->is_ready = false;
    }
    if (change_is(change, "drop") && is_unseen && partition.name != NULL)
        return partitions_drop_unseen(copy, table_of(entry), partition, error);
    if (change_is(change, "detach"))
        return relation_detach(copy, entry, error);
    return change_is(change, "alter") ? follow_name(copy, entry, change, error) : CHANGELOG_OK;
}

/* After --new-source, one transaction drops each table and then reloads it. */
static bool spares_doomed(const target *copy, changelog_change change)
{
    changelog_op op = changelog_change_op(change);

    return copy->doomed_at == copy->position &&
           (change_is(change, "drop") || op == CHANGELOG_SNAPSHOT ||
            (op == CHANGELOG_TRUNCATE &&
             changelog_transaction_xid(changelog_batch_transaction(change.batch)) == 0));
}

static changelog_status follow(target *copy, changelog_change change, changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    copied_table *leaf = (copied_table *)leaf_find(&copy->rules.leaves, change_leaf_id(change));
    bool is_row = changelog_change_op(change) <= CHANGELOG_SNAPSHOT;
    bool is_ready = is_row && leaf != NULL && leaf->is_ready &&
                    descriptions_are_equal(leaf->base.layout.shape, shape);
    bool drops = copy->doomed.size > 0 && !spares_doomed(copy, change);

    if (!is_ready || drops)
        CL_TRY(target_end_stream(copy, error));
    if (drops)
        CL_TRY(relations_drop_doomed(copy, error));
    copy->doomed_at = copy->position;
    /* A table that is behind still tells of a leaf that has left it since. */
    if (leaf != NULL && copy->position < leaf->moved_at)
        return CHANGELOG_OK;
    if (shape == NULL)
        return follow_bare_ddl(copy, change, error);
    if (!is_ready) {
        CL_TRY(describe(copy, change, error));
        leaf = (copied_table *)leaf_find(&copy->rules.leaves, change_leaf_id(change));
    }
    if (!leaf->base.may_have_rows || !is_row)
        target_touch(copy, leaf, true);
    return effects_apply(&copy->rules, change, error);
}

changelog_status follow_change(target *copy, changelog_change change, changelog_error *error)
{
    changelog_status status = follow(copy, change, error);

    if (status >= CHANGELOG_OK)
        return status;

    const changelog_table *shape = change_description(change);
    changelog_relation which = copy->rules.leaves_are_tables ? CHANGELOG_LEAF : CHANGELOG_ROOT;
    return target_blame(copy, status, change_owner(change, copy->rules.leaves_are_tables),
                        shape ? changelog_table_schema(shape, which)
                              : changelog_batch_ddl(change.batch, CHANGELOG_DDL_SCHEMA),
                        shape ? changelog_table_name(shape, which)
                              : changelog_batch_ddl(change.batch, CHANGELOG_DDL_TABLE));
}

changelog_status follow_finish(target *copy, changelog_error *error)
{
    CL_TRY(target_end_stream(copy, error));
    CL_TRY(relations_drop_doomed(copy, error));
    CL_TRY(target_flush_all(copy, error));
    for (size_t i = 0; i < target_touched_count(copy); i++) {
        copied_table *table = target_touched(copy, i);

        if (table->is_loosened)
            CL_TRY(target_blame(copy, partitions_tighten(copy, table, error), table->base.id,
                                table->place.schema, table->place.name));
    }
    return CHANGELOG_OK;
}

static bool is_selected(const target *copy, const copied_table *entry)
{
    for (const leaf_entry *part = &entry->base; part != NULL;
         part = leaf_after(&entry->base, part)) {
        const definition *now = definitions_find(&copy->known.tables.records, part->id);

        if (now != NULL && now->number)
            return true;
    }
    return false;
}

void follow_doom_displaced(target *copy, const sink_position *position)
{
    for (size_t i = 0; i < copy->rules.leaves.count; i++) {
        copied_table *entry = target_entry(copy, i);
        const table_position *behind = position_find(position, table_of(entry)->base.id);

        if (!relation_is_displaced(entry) || entry->named_at > copy->known.covered ||
            is_selected(copy, entry) || (behind != NULL && behind->is_aside))
            continue;
        for (leaf_entry *part = &entry->base; part != NULL; part = leaf_after(&entry->base, part)) {
            target_set_gap(copy, (copied_table *)part, NULL);
            relation_doom(copy, (copied_table *)part, NULL);
            forget(part);
        }
    }
}
