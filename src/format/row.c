#include "format/row.h"

cl_row_rules cl_row_rules_for(const cl_description *table, bool changed_only, const bool *watched,
                              uint8_t *roles)
{
    bool has_key = table->key.count > 0;

    for (size_t i = 0; i < table->column_count; i++)
        roles[i] = watched && watched[i] ? CL_ROLE_WATCHED : 0;
    /* A consumer that missed a change of the key would lose track of the row. */
    for (size_t i = 0; i < table->key.count; i++)
        roles[table->key.columns[i]] = CL_ROLE_KEY | CL_ROLE_WATCHED;
    return (cl_row_rules){roles, table->identity, has_key, changed_only && has_key,
                          watched != NULL};
}

/* The context of these accessors is an array of two rows, by cl_side. */
static const cl_cell *cell_at(const void *context, cl_side side, size_t column)
{
    const cl_cell *const *rows = (const cl_cell *const *)context;
    const cl_cell *cell = &rows[side][column];

    /* A NULL in the old row cannot be an out-of-line value: it is a column outside the key. */
    if (cell->tag == CL_ABSENT && rows[CL_OLD] && rows[CL_OLD][column].tag != CL_NULL)
        return &rows[CL_OLD][column];
    return cell;
}

static bool is_absent(const void *context, cl_side side, size_t column)
{
    return cell_at(context, side, column)->tag == CL_ABSENT;
}

static bool is_equal(const void *context, size_t column)
{
    return cl_cells_equal(cell_at(context, CL_OLD, column), cell_at(context, CL_NEW, column));
}

static void convert(const void *context, cl_side side, size_t column, cl_cell *cell)
{
    *cell = *cell_at(context, side, column);
}

bool cl_row_change(const cl_row_rules *rules, const cl_cell *old_cells, const cl_cell *new_cells,
                   cl_row_space *space, cl_change *change)
{
    const cl_cell *rows[] = {[CL_OLD] = old_cells, [CL_NEW] = new_cells};
    cl_lazy_row row = {(const void *)rows, old_cells != NULL, is_absent, is_equal, convert};

    return cl_row_change_lazily(rules, row, space, change);
}
