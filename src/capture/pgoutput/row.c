#include "capture/pgoutput/row.h"

#include "capture/catalog/value_text.h"
#include "lib/objects.h"

typedef struct findings {
    const cl_column *misspelled;
    bool has_forbidden_null;
} findings;

/* The context of the accessors. */
typedef struct texts {
    const cl_cell *sides[2];
    const size_t *sources;
    const cl_column *columns;
    cl_arena *strings;
    findings *found;
} texts;

CL_ALWAYS_INLINE const cl_cell *text_at(const texts *row, cl_side side, size_t column)
{
    return &row->sides[side][row->sources[column]];
}

CL_ALWAYS_INLINE bool is_absent(const void *context, cl_side side, size_t column)
{
    return text_at(context, side, column)->tag == CL_ABSENT;
}

CL_ALWAYS_INLINE bool is_equal(const void *context, size_t column)
{
    const cl_cell *old = text_at(context, CL_OLD, column);

    return old->tag != CELL_UNKNOWN && cl_cells_equal(old, text_at(context, CL_NEW, column));
}

CL_ALWAYS_INLINE void convert(const void *context, cl_side side, size_t index, cl_cell *cell)
{
    const texts *row = context;
    const cl_cell *text = text_at(row, side, index);
    const cl_column *column = &row->columns[index];
    bool is_valid = true;

    if (text->tag == CL_STR) {
        is_valid = value_of_text(column->kind, cl_cell_span(text), row->strings, cell);
    } else if (text->tag == CL_BIN) {
        *cell = *text;
        is_valid = column->kind == CHANGELOG_KIND_TEXT || column->kind == CHANGELOG_KIND_OTHER;
    } else {
        cell->tag = text->tag == CL_NULL ? CL_NULL : CL_ABSENT;
        row->found->has_forbidden_null |=
            text->tag == CL_NULL && (column->flags & CHANGELOG_COLUMN_NOT_NULL);
    }
    if (!is_valid)
        row->found->misspelled = column;
}

/* A generated column of the key, or the key of a partition's table, may be missing there. */
static bool has_old_key(const translation *made, const wire_row *old)
{
    const cl_key *key = &made->shape->description.key;

    for (size_t i = 0; i < key->count; i++) {
        uint8_t tag = old->cells[made->sources[key->columns[i]]].tag;

        if (tag == CL_NULL || tag == CELL_UNKNOWN)
            return false;
    }
    return true;
}

/* The flag came from the catalog, and so from a later time. */
static changelog_status allow_nulls(translation *made, const cl_row_space *cells,
                                    const cl_change *change, changelog_error *error)
{
    const changelog_table *former = made->shape;
    cl_description own = former->description;
    size_t size = own.column_count * sizeof(cl_column);

    own.columns = memcpy(allocated(cl_arena_alloc(&made->memory, size)), own.columns, size);
    for (size_t i = 0; i < own.column_count; i++)
        if ((change->after != NULL && cells->after[i].tag == CL_NULL) ||
            (i < change->before_columns && cells->before[i].tag == CL_NULL))
            own.columns[i].flags &= ~(unsigned)CHANGELOG_COLUMN_NOT_NULL;
    CL_TRY(cl_table_of(&own, &made->shape, error));
    changelog_table_release(former);
    return CHANGELOG_OK;
}

changelog_status row_add(row_workspace *work, translation *made, changelog_op op, wire_row *old,
                         wire_row *new, composer *out, changelog_error *error)
{
    const cl_description *table = &made->shape->description;
    findings found = {0};
    texts row = {{old->cells, new->cells}, made->sources, table->columns, &work->strings, &found};
    cl_shape width = {.columns = table->column_count};
    cl_change change = {op, .shape = &width};
    cl_row_rules rules = made->rules;

    old->cells[UNKNOWN_SOURCE].tag = new->cells[UNKNOWN_SOURCE].tag = CELL_UNKNOWN;
    if (old->is_sent && rules.identity != CHANGELOG_IDENTITY_FULL && !has_old_key(made, old))
        rules.identity = CHANGELOG_IDENTITY_NOTHING;
    if (!cl_row_change_lazily(&rules,
                              (cl_lazy_row){&row, old->is_sent, is_absent, is_equal, convert},
                              &work->cells, &change))
        return CHANGELOG_OK;
    if (found.misspelled != NULL)
        return wire_fail(error, "a value of column \"%s\" of \"%s\" is no %s",
                         found.misspelled->name, table->relations[CHANGELOG_LEAF].name,
                         found.misspelled->types[CHANGELOG_TYPE_BASE].name);
    if (found.has_forbidden_null)
        CL_TRY(allow_nulls(made, &work->cells, &change, error));
    return composer_add(out, made->shape, change, error);
}
