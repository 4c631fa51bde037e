/* A key that did not hold yet would make readers merge rows. No key at all is never wrong. */
#include "capture/pgoutput/draft.h"

static cl_key empty_key(const table_draft *draft)
{
    return (cl_key){0,
                    allocated(cl_arena_alloc(draft->memory, CL_MAX_KEY_COLUMNS * sizeof(size_t)))};
}

/* The same columns in the draft; empty if it lacks one. */
static cl_key key_like(const table_draft *draft, const cl_description *other, const cl_key *its)
{
    cl_key key = empty_key(draft);

    for (size_t i = 0; i < its->count; i++) {
        key.columns[i] = column_with_id(&draft->description, other->columns[its->columns[i]].id);
        if (key.columns[i] == CHANGELOG_NO_COLUMN)
            return key;
    }
    key.count = its->count;
    return key;
}

static bool is_flagged(const table_draft *draft, size_t column)
{
    size_t source = draft->sources[column];

    return source < draft->said->count && draft->said->columns[source].is_key;
}

/* pgoutput flags the identity's columns, but tells neither their order nor those that it hides. */
static cl_key flagged_key(const table_draft *draft, const cl_description *model)
{
    cl_key flagged = empty_key(draft);
    size_t agreeing = 0;
    size_t hidden = 0;

    for (size_t i = 0; i < draft->description.column_count && flagged.count < CL_MAX_KEY_COLUMNS;
         i++)
        if (is_flagged(draft, i))
            flagged.columns[flagged.count++] = i;
    if (model == NULL)
        return flagged;

    cl_key key = key_like(draft, model, &model->key);
    for (size_t i = 0; draft->now != NULL && i < model->key.count; i++)
        if (draft->now->unsent[model->key.columns[i]])
            return empty_key(draft);
    for (size_t i = 0; i < key.count; i++) {
        agreeing += is_flagged(draft, key.columns[i]);
        hidden += draft->sources[key.columns[i]] >= draft->said->count;
    }
    return agreeing == flagged.count && agreeing + hidden == key.count ? key : flagged;
}

/* It has if an earlier look saw it, or if it came with the table in an earlier transaction. */
static bool primary_key_has_held(const table_draft *draft)
{
    const reading *all = &draft->ask->catalog;
    const catalog_table *table = &draft->now->table;
    row_range rows = rows_of(all->of[INDEXES], table->id);
    uint32_t created = result_id(all->of[RELATIONS], draft->now->row, RELATION_NAME_VERSION);

    for (int row = rows.first; row < rows.end; row++)
        if (result_id(all->of[INDEXES], row, INDEX_ID) == table->primary_index &&
            result_id(all->of[INDEXES], row, INDEX_VERSION) == created &&
            xid_precedes(created, draft->said->txn.xid))
            return true;
    return table->primary_index == draft->traits->primary_index;
}

void draft_keys(table_draft *draft)
{
    cl_description *own = &draft->description;
    const cl_description *model = draft->now ? &draft->now->description : draft->former;
    bool is_trusted = model != NULL && (draft->now == NULL || primary_key_has_held(draft));
    bool has_flags =
        own->identity == CHANGELOG_IDENTITY_DEFAULT || own->identity == CHANGELOG_IDENTITY_INDEX;

    own->key = own->primary_key = empty_key(draft);
    if (is_trusted)
        own->primary_key = key_like(draft, model, &model->primary_key);
    /* The flags of a table that stands for its partitions are not theirs. */
    if (has_flags && own->identity == draft->said->identity)
        own->key = flagged_key(draft, model);
    else if (is_trusted && model->key.count > 0)
        own->key = own->primary_key;
    if (own->identity == CHANGELOG_IDENTITY_DEFAULT && own->key.count > 0)
        own->primary_key = own->key;
}
