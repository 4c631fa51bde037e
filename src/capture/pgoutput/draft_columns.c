#include "capture/pgoutput/draft.h"

#include <stdlib.h>

#define NONE CHANGELOG_NO_COLUMN

size_t column_with_id(const cl_description *description, int32_t id)
{
    for (size_t i = 0; description != NULL && i < description->column_count; i++)
        if (description->columns[i].id == id)
            return i;
    return NONE;
}

size_t column_with_number(const table_draft *draft, uint32_t number)
{
    const PGresult *attributes = draft->ask->catalog.of[ATTRIBUTES];

    for (size_t i = 0; draft->now != NULL && i < draft->now->description.column_count; i++)
        if (result_id(attributes, draft->now->attributes[i], ATTRIBUTE_NUMBER) == number)
            return i;
    return NONE;
}

static const cl_description *present(const table_draft *draft)
{
    return draft->now ? &draft->now->description : NULL;
}

/* 0 if there is no such column. */
static int32_t id_of_name(const cl_description *description, const char *name)
{
    for (size_t i = 0; description != NULL && i < description->column_count; i++)
        if (strcmp(description->columns[i].name, name) == 0)
            return description->columns[i].id;
    return 0;
}

/* A column has its id from the table that it is reported under. 0 if that cannot be told. */
static int32_t id_of_number(const table_draft *draft, uint32_t number, bool is_new,
                            const char *name)
{
    const cl_relation *relations = draft->description.relations;
    size_t index = column_with_number(draft, number);
    int32_t namesake = id_of_name(present(draft), name);

    if (index == NONE && relations[CHANGELOG_REPORTED].id == relations[CHANGELOG_LEAF].id)
        return (int32_t)number;
    if (index == NONE) {
        int32_t id = id_of_name(draft->former, name);

        return column_with_id(present(draft), id) == NONE ? id : 0;
    }
    /* A new column that was generated for a while has upset the count, or names were swapped. */
    int32_t id = present(draft)->columns[index].id;
    return is_new && namesake != 0 && namesake != id ? 0 : id;
}

static bool is_taken(const int32_t *ids, size_t count, int32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

static bool deduce_ids(const table_draft *draft, numbering *known, int32_t *ids)
{
    const announcement *said = draft->said;
    CL_AUTO(numbering) found = {0};

    if (!numbering_deduce(known, &draft->now->table.columns, &draft->now->hidden, said->count,
                          &found))
        return false;
    for (size_t i = 0; i < said->count; i++) {
        uint32_t number = found.sent.ids[i];

        ids[i] = id_of_number(draft, number, number > known->last, said->columns[i].name);
        if (ids[i] == 0 || is_taken(ids, i, ids[i]))
            return false;
    }
    numbering_copy(known, &found);
    return true;
}

/* Names are the best that is left. Returns whether the former description has just these. */
static bool name_ids(const table_draft *draft, int32_t *ids)
{
    const announcement *said = draft->said;
    size_t unchanged = 0;
    int32_t spare = 0;

    for (size_t i = 0; i < said->count; i++) {
        int32_t former = id_of_name(draft->former, said->columns[i].name);
        int32_t id = former ? former : id_of_name(present(draft), said->columns[i].name);

        ids[i] = is_taken(ids, i, id) ? 0 : id;
        unchanged += former != 0;
    }
    for (size_t i = 0; i < said->count; i++) {
        while (ids[i] == 0) {
            spare++;
            if (!is_taken(ids, said->count, spare) &&
                column_with_id(draft->former, spare) == NONE &&
                column_with_id(present(draft), spare) == NONE)
                ids[i] = spare;
        }
    }
    return draft->former != NULL && unchanged == draft->former->column_count &&
           said->count == unchanged + draft->traits->excluded.count;
}

static const char *keep(const table_draft *draft, const char *text)
{
    return text ? allocated(cl_arena_string(draft->memory, cl_span_of(text))) : NULL;
}

/* A type that was dropped has only the name that pgoutput gave it. */
static changelog_status look_up_type(const table_draft *draft, size_t source, cl_type *types,
                                     changelog_error *error)
{
    const wire_column *sent = &draft->said->columns[source];
    const char *name = draft->said->type_names[source];
    AUTO_RESULT *rows = NULL;

    if (read_types(draft->ask->catalog.of[TYPES], sent->type, sent->modifier, types))
        return CHANGELOG_OK;
    CL_TRY(catalog_read_type(draft->ask->db, sent->type, sent->modifier, name, &rows, error));
    if (!read_types(rows, sent->type, sent->modifier, types))
        types[CHANGELOG_TYPE_BASE] = types[CHANGELOG_TYPE_DECLARED] =
            (cl_type){sent->type, name, sent->modifier};
    if (strcmp(types[CHANGELOG_TYPE_DECLARED].name, "???") == 0)
        types[CHANGELOG_TYPE_DECLARED].name = name;
    for (int level = CHANGELOG_TYPE_DECLARED; level <= CHANGELOG_TYPE_ELEMENT; level++)
        types[level].name = keep(draft, types[level].name);
    return CHANGELOG_OK;
}

static const cl_column *column_of_type(const cl_description *description, int32_t id,
                                       const wire_column *sent)
{
    size_t index = column_with_id(description, id);
    const cl_type *type = index == NONE ? NULL : description->columns[index].types;

    return type && type->oid == sent->type && type->modifier == sent->modifier
               ? &description->columns[index]
               : NULL;
}

/* The catalog has forgotten what older rows hold if the column or their storage has gone since. */
static bool knows_fill(const table_draft *draft, const cl_column *now, int32_t id)
{
    if (draft->former == NULL || column_with_id(draft->former, id) != NONE)
        return true;
    return now != NULL &&
           (now->fill.tag != CL_NULL || present(draft)->storage == draft->description.storage);
}

static changelog_status describe_sent(const table_draft *draft, size_t source, int32_t id,
                                      cl_column *column, changelog_error *error)
{
    const wire_column *sent = &draft->said->columns[source];
    const cl_column *now = column_of_type(present(draft), id, sent);
    const cl_column *model = now ? now : column_of_type(draft->former, id, sent);

    *column = model ? *model : (cl_column){.id = id, .fill.tag = CL_NULL};
    if (model == NULL)
        CL_TRY(look_up_type(draft, source, column->types, error));
    column->kind = cl_kind_of_type(column->types[CHANGELOG_TYPE_BASE].oid);
    column->name = sent->name;
    if (!knows_fill(draft, now, id))
        column->fill.tag = CL_ABSENT;
    return CHANGELOG_OK;
}

/* Keeps the columns in the order of their ids. */
static void add_column(table_draft *draft, cl_column column, size_t source)
{
    cl_column *columns = draft->description.columns;
    size_t at = draft->description.column_count++;

    for (; at > 0 && columns[at - 1].id > column.id; at--) {
        columns[at] = columns[at - 1];
        draft->sources[at] = draft->sources[at - 1];
    }
    column.flags &= ~(unsigned)CHANGELOG_COLUMN_ID_UNSURE;
    column.flags |= draft->is_sure ? 0 : CHANGELOG_COLUMN_ID_UNSURE;
    columns[at] = column;
    draft->sources[at] = source;
}

static void add_generated(table_draft *draft, translation *made)
{
    const id_list *hidden = &draft->now->hidden;

    made->formulas = allocated(cl_arena_zeroed(draft->memory, hidden->count * sizeof(formula)));
    for (size_t i = 0; i < hidden->count; i++) {
        size_t index = column_with_number(draft, hidden->ids[i]);
        size_t source = draft->said->count + made->formula_count;

        if (index == NONE || draft->now->unsent[index] || source >= UNKNOWN_SOURCE)
            continue;

        cl_column column = present(draft)->columns[index];
        if (column_with_id(&draft->description, column.id) != NONE ||
            id_of_name(&draft->description, column.name) != 0)
            continue;
        if (!knows_fill(draft, &column, column.id))
            column.fill.tag = CL_ABSENT;
        made->formulas[made->formula_count++] =
            (formula){hidden->ids[i], .type = keep(draft, column.types[CHANGELOG_TYPE_BASE].name)};
        add_column(draft, column, source);
    }
}

changelog_status draft_columns(table_draft *draft, numbering *known, bool may_be_sure,
                               translation *made, changelog_error *error)
{
    size_t count = draft->said->count;
    size_t most = count + (draft->now ? draft->now->hidden.count : 0);
    int32_t *ids = allocated(cl_arena_zeroed(draft->memory, count * sizeof(int32_t)));

    draft->description.columns = allocated(cl_arena_alloc(draft->memory, most * sizeof(cl_column)));
    draft->sources = allocated(cl_arena_alloc(draft->memory, most * sizeof(size_t)));
    draft->is_sure = may_be_sure && draft->now != NULL && deduce_ids(draft, known, ids);
    /* Nothing can contradict the names of a table that is gone. */
    if (!draft->is_sure)
        draft->is_sure =
            (name_ids(draft, ids) || draft->former == NULL) && may_be_sure && draft->now == NULL;
    for (size_t i = 0; i < count; i++) {
        cl_column column;

        CL_TRY(describe_sent(draft, i, ids[i], &column, error));
        add_column(draft, column, i);
    }
    if (draft->now != NULL)
        add_generated(draft, made);
    return CHANGELOG_OK;
}
