#include "capture/pgoutput/table.h"

#include "capture/pgoutput/draft.h"
#include "capture/pgoutput/generated.h"
#include "common/program/notice.h"
#include "lib/objects.h"

static void translation_free(translation *made)
{
    for (size_t i = 0; i < made->formula_count; i++)
        id_list_free(&made->formulas[i].inputs);
    formula_query_free(made->query);
    changelog_table_release(made->shape);
    cl_arena_free(&made->memory);
}

void sent_table_free(sent_table *table)
{
    cl_arena_free(&table->said.memory);
    numbering_free(&table->known);
    translation_free(&table->made);
}

/* CHANGELOG_END if it is gone. Only a table that stands for its partitions can have sent rows. */
static changelog_status read_present(inquiry *ask, uint32_t id, full_table *now,
                                     changelog_error *error)
{
    int row = relation_row(&ask->catalog, id);

    if (row < 0)
        return CHANGELOG_END;
    CL_TRY(select_table(&ask->catalog, row, now, error));
    now->table.stands_for_partitions |= now->table.partitioned;
    return describe_table(&ask->catalog, now, error);
}

/* With the table's name as it was announced. */
static cl_lineage lineage_then(const table_draft *draft, cl_lineage later)
{
    size_t size = later.count * sizeof(cl_relation);
    cl_relation *relations =
        memcpy(allocated(cl_arena_alloc(draft->memory, size)), later.relations, size);

    relations[0] = draft->said->relation;
    return (cl_lineage){relations, later.count};
}

/* Sets all but the storage, the columns and the keys, and returns the table's ancestry. */
static cl_lineage draft_place(table_draft *draft, const cl_description *former, bool under_roots)
{
    const full_table *now = draft->now;
    cl_relation leaf = draft->said->relation;
    cl_relation pair[] = {leaf, former ? former->relations[CHANGELOG_ROOT] : leaf};
    cl_lineage ancestry =
        lineage_then(draft, now ? now->ancestry : (cl_lineage){pair, 1 + (pair[1].id != leaf.id)});
    cl_relation root = ancestry.relations[ancestry.count - 1];

    draft->description = (cl_description){
        .relations = {under_roots ? root : leaf, leaf, root},
        .partitioned = now ? now->description.partitioned : former != NULL && former->partitioned,
        .identity = now && now->table.stands_for_partitions ? now->description.identity
                                                            : draft->said->identity};
    if (former != NULL && former->relations[CHANGELOG_REPORTED].id ==
                              draft->description.relations[CHANGELOG_REPORTED].id)
        draft->former = former;
    return ancestry;
}

/* Whether the present storage comes from this transaction, and no change of a column has made it.
 */
static bool storage_is_of_truncate(const table_draft *draft, uint32_t xid)
{
    const reading *all = &draft->ask->catalog;
    row_range columns = rows_of(all->of[ATTRIBUTES], draft->now->table.id);

    for (int row = columns.first; row < columns.end; row++)
        if (!xid_precedes(result_id(all->of[ATTRIBUTES], row, ATTRIBUTE_VERSION), xid))
            return false;
    return result_id(all->of[RELATIONS], draft->now->row, RELATION_VERSION) == xid;
}

/*
 * A description keeps the storage that the log has accounted for. So a look finds every rewrite,
 * also one that has come and gone between two changes.
 */
static uint64_t storage_then(const table_context *context, const table_draft *draft,
                             const cl_description *former, bool is_truncated)
{
    uint32_t id = draft->said->relation.id;
    const ledger_table *noted = context->book ? ledger_find(context->book, id) : NULL;

    if (draft->now != NULL && (context->book == NULL ||
                               (is_truncated && storage_is_of_truncate(draft, context->txn.xid))))
        return draft->now->description.storage;
    if (former != NULL && former->storage != 0)
        return former->storage;
    return noted != NULL && noted->storage != 0 ? noted->storage : id;
}

/*
 * An excluded column stays out under any name. Returns whether one could still be among the others,
 * because it is not sure which is which.
 */
static bool mark_excluded(const table_draft *draft, const cl_entry *list, cl_lineage ancestry,
                          bool *excluded)
{
    const cl_description *own = &draft->description;
    const char **names = allocated(cl_description_names(own, draft->memory));
    const id_list *now = draft->now ? &draft->now->table.excluded : &(id_list){0};
    const id_list *formerly = draft->former ? &draft->traits->excluded : &(id_list){0};
    cl_lineage family = draft->now ? lineage_then(draft, draft->now->family) : ancestry;
    bool lacks_name =
        cl_list_mark_columns(list, family, names, own->column_count, excluded) != NULL;

    for (size_t i = 0; i < own->column_count; i++) {
        uint32_t id = (uint32_t)own->columns[i].id;

        excluded[i] |= id_list_has(now, id) ||
                       (id_list_has(formerly, id) &&
                        column_with_id(draft->former, (int32_t)id) == CHANGELOG_NO_COLUMN);
    }
    if (draft->now == NULL && draft->former == NULL)
        return lacks_name;
    return !draft->is_sure && (lacks_name || now->count > 0 || formerly->count > 0);
}

static void set_rules(const table_context *context, sent_table *table, cl_lineage ancestry,
                      translation *made)
{
    const cl_description *own = &made->shape->description;
    bool *watched = allocated(cl_arena_alloc(&made->memory, own->column_count));
    const cl_pattern *missing;
    char spelled[CL_SPELLED_SIZE];
    bool watching = cl_selection_watches(&context->options->selection, ancestry,
                                         allocated(cl_description_names(own, &made->memory)),
                                         own->column_count, watched, &missing);

    made->rules = cl_row_rules_for(own, context->options->changed_only, watching ? watched : NULL,
                                   allocated(cl_arena_alloc(&made->memory, own->column_count)));
    if (missing != NULL && !table->lacks_watched)
        notice_warning("watch-columns names \"%s\", which is not a column of \"%s\".\"%s\"",
                       cl_pattern_spell(missing, spelled),
                       own->relations[CHANGELOG_REPORTED].schema,
                       own->relations[CHANGELOG_REPORTED].name);
    table->lacks_watched = missing != NULL;
}

static changelog_status finish(const table_draft *draft, const cl_entry *exclusions,
                               cl_lineage ancestry, translation *made, changelog_error *error)
{
    size_t count = draft->description.column_count;
    bool *excluded = allocated(cl_arena_zeroed(draft->memory, count));
    bool withholds = exclusions != NULL && mark_excluded(draft, exclusions, ancestry, excluded);
    cl_description sent;

    made->sources = allocated(cl_arena_alloc(draft->memory, count * sizeof(size_t)));
    must_have_memory(
        cl_description_without(&draft->description, excluded, draft->memory, &sent, made->sources));
    for (size_t i = 0; i < sent.column_count; i++) {
        bool is_key = false;

        for (size_t k = 0; k < sent.key.count; k++)
            is_key |= sent.key.columns[k] == i;
        made->sources[i] = withholds && !is_key ? UNKNOWN_SOURCE : draft->sources[made->sources[i]];
    }
    return cl_table_of(&sent, &made->shape, error);
}

/* After a turn of the ledger, capture itself may have described the table. */
static const changelog_table *recall(const table_context *context, sent_table *table,
                                     const table_traits **traits)
{
    static const table_traits none;
    const ledger_table *noted = context->book ? ledger_find(context->book, table->id) : NULL;

    *traits = noted ? &noted->traits : &none;
    if (noted == NULL || (table->made.shape != NULL && table->turn == context->turn))
        return table->made.shape;
    numbering_copy(&table->known, &noted->traits.columns);
    return noted->base.layout.shape ? noted->base.layout.shape : table->made.shape;
}

static changelog_status translate(const table_context *context, sent_table *table,
                                  bool is_truncated, translation *made, changelog_error *error)
{
    const cl_selection *lists = &context->options->selection;
    CL_AUTO(full_table) now = {0};
    table_draft draft = {context->ask, &table->said, .memory = &made->memory};
    const changelog_table *recalled = recall(context, table, &draft.traits);
    const cl_description *former = recalled ? &recalled->description : NULL;

    changelog_status reached = inquiry_reach(context->ask, table->said.txn, table->id, error);
    CL_TRY(CL_MIN(reached, CHANGELOG_OK));

    changelog_status found = read_present(context->ask, table->id, &now, error);
    CL_TRY(CL_MIN(found, CHANGELOG_OK));
    draft.now = found == CHANGELOG_OK ? &now : NULL;

    cl_lineage ancestry = draft_place(&draft, former, context->options->under_roots);
    /* What lay between a dropped partition and its root is forgotten. */
    if (!cl_selection_wants(lists, ancestry) &&
        !(draft.now == NULL && former != NULL &&
          same_name(&former->relations[CHANGELOG_LEAF], &table->said.relation)))
        return CHANGELOG_OK;
    if (now.table.may_leak && now.is_selected) {
        *error = now.leak;
        return error->code;
    }
    draft.description.storage = storage_then(context, &draft, former, is_truncated);
    CL_TRY(draft_columns(&draft, &table->known, reached == CHANGELOG_OK, made, error));
    draft_keys(&draft);
    CL_TRY(formulas_prepare(&draft, made, error));
    CL_TRY(finish(&draft, lists->exclude_columns, ancestry, made, error));
    set_rules(context, table, ancestry, made);
    return CHANGELOG_OK;
}

changelog_status table_translate(const table_context *context, sent_table *table, bool is_truncated,
                                 changelog_error *error)
{
    CL_AUTO(translation) made = {0};

    CL_TRY(translate(context, table, is_truncated, &made, error));

    translation former = table->made;
    /* An equal description need not be written again. */
    if (former.shape != NULL && made.shape != NULL &&
        descriptions_are_equal(former.shape, made.shape)) {
        changelog_table_release(made.shape);
        made.shape = changelog_table_retain(former.shape);
    }
    table->made = made;
    made = former;
    table->is_translated = true;
    table->turn = context->turn;
    return CHANGELOG_OK;
}

changelog_status table_note_partition(const table_context *context, const sent_table *table,
                                      uint32_t partition, changelog_error *error)
{
    CL_AUTO(full_table) now = {0};
    CL_AUTO(full_table) leaf = {0};
    CL_AUTO(id_list) beneath = {0};
    uint32_t part = 0;

    if (context->book == NULL || table->made.shape == NULL)
        return CHANGELOG_OK;
    if (read_present(context->ask, table->id, &now, error) < CHANGELOG_OK)
        return error->code;
    for (size_t i = 0; i < now.partitions.count; i++)
        part = now.partitions.ids[i] == partition ? now.table.parts.ids[i] : part;
    if (read_present(context->ask, partition, &leaf, error) < CHANGELOG_OK)
        return error->code;
    for (size_t i = 0; i < leaf.ancestry.count && leaf.ancestry.relations[i].id != table->id; i++)
        id_list_add(&beneath, leaf.ancestry.relations[i].id);
    return ledger_note_part(context->book, table->made.shape, part, &beneath, error);
}
