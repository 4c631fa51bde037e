#include "ops/comparison.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "common/program/units.h"
#include "output.h"
#include "sink/print/printer.h"

static uint64_t count_faults(const comparison *state)
{
    return state->different + state->missing + state->extra;
}

/* Counts a row and, unless enough have been named, begins its line. */
static bool begin_fault(comparison *state, uint64_t *count, const replica_leaf *leaf,
                        const char *label)
{
    ++*count;
    if (count_faults(state) > state->most_keys)
        return false;
    text_format(&state->keys, "    %s", *label ? label : "a row without columns");
    if (table_has_leaf(leaf->shape)) {
        text_add(&state->keys, " in ");
        escape_table(&state->keys, leaf->shape, CHANGELOG_LEAF);
    }
    return true;
}

static const char *column_name(const replica_leaf *leaf, size_t index)
{
    return changelog_column_name(changelog_table_column(leaf->shape, index));
}

static void compare_cells(comparison *state, const replica_leaf *leaf, const fingerprint *live,
                          size_t width, changelog_change change)
{
    stored_row *row = &state->copy->row;
    cl_buffer columns = {0};
    bool known = true;

    for (size_t i = 0; i < width; i++) {
        if (!leaf->compared[i]) {
            state->only_watched = true;
        } else if (row->cells[i] == FINGERPRINT_UNKNOWN) {
            known = false;
            if (state->unknown_column.size == 0)
                escape_name(&state->unknown_column, column_name(leaf, i));
        } else if (row->cells[i] != live[i]) {
            text_add(&columns, columns.size > 0 ? ", " : "");
            escape_name(&columns, column_name(leaf, i));
        }
    }
    if (columns.size == 0) {
        ++*(known ? &state->equal : &state->partly_known);
        return;
    }
    replica_label(state->copy, leaf, change, row->label);
    if (begin_fault(state, &state->different, leaf, row->label))
        text_format(&state->keys, ": differs in %s\n", text_string(&columns));
    cl_buffer_free(&columns);
}

void comparison_visit(void *context, changelog_change change)
{
    comparison *state = context;
    replica *copy = state->copy;
    replica_leaf *leaf = replica_leaf_of(copy, changelog_change_table(change));
    size_t width = leaf->rows.columns;
    fingerprint live[MOST_COLUMNS];

    if (leaf->defect != NULL)
        return;
    for (size_t i = 0; i < width; i++)
        live[i] = fingerprint_value(&copy->prints, changelog_change_after(change, i));

    fingerprint identity = fingerprint_cells(&copy->prints, live, leaf->identifying, width);
    if (row_set_take(&leaf->rows, identity, &copy->row)) {
        compare_cells(state, leaf, live, width, change);
    } else if (!leaf->emptied && !state->table->emptied) {
        state->older++;
    } else {
        replica_label(copy, leaf, change, copy->row.label);
        if (begin_fault(state, &state->missing, leaf, copy->row.label))
            text_add(&state->keys, ": missing from the log\n");
    }
}

void comparison_finish(comparison *state)
{
    stored_row *row = &state->copy->row;

    for (replica_leaf *leaf = state->table; leaf != NULL; leaf = leaf->next)
        while (leaf->defect == NULL && row_set_drain(&leaf->rows, row))
            if (begin_fault(state, &state->extra, leaf, row->label))
                text_add(&state->keys, ": only in the log\n");
}

/* Appends a line for each reason why some rows were not checked. */
static void add_doubts(cl_buffer *out, comparison *state)
{
    for (const replica_leaf *leaf = state->table; leaf != NULL; leaf = leaf->next) {
        if (leaf->defect == NULL)
            continue;
        text_add(out, "    ");
        escape_table(out, leaf->shape, CHANGELOG_LEAF);
        text_format(out, " was not checked: %s\n", leaf->defect);
    }
    if (state->older > 0)
        text_format(out, "    the log lacks %s that may be older than it: %s\n",
                    count_text(state->older, "row").text, state->no_beginning);
    if (state->partly_known > 0)
        text_format(out, "    the log lacks some values of %s, such as those of column %s\n",
                    count_text(state->partly_known, "row").text,
                    text_string(&state->unknown_column));
}

static void add_faults(cl_buffer *out, const comparison *state)
{
    text_format(out,
                "DIFFERS: %" PRIu64 " different, %" PRIu64 " missing from the log, %" PRIu64
                " only in the log, %" PRIu64 " equal\n",
                state->different, state->missing, state->extra, state->equal);
    text_add_bytes(out, state->keys.text, state->keys.size);
    if (count_faults(state) > state->most_keys)
        text_format(out, "    and %" PRIu64 " more; --max-keys shows them\n",
                    count_faults(state) - state->most_keys);
}

verdict comparison_print(comparison *state, const char *name, const char *obstacle)
{
    cl_buffer *out = output_buffer();
    cl_buffer doubts = {0};
    verdict outcome = VERDICT_UNVERIFIED;

    escape_controls(out, name, strlen(name));
    text_add(out, ": ");
    if (obstacle != NULL) {
        text_add(out, "NOT VERIFIED\n    ");
        escape_controls(out, obstacle, strlen(obstacle));
        text_add_char(out, '\n');
        return outcome;
    }
    add_doubts(&doubts, state);
    if (count_faults(state) > 0) {
        outcome = VERDICT_DIFFERENT;
        add_faults(out, state);
    } else if (doubts.size > 0) {
        text_format(out, "NOT VERIFIED: %s equal\n", count_text(state->equal, "row").text);
    } else {
        outcome = VERDICT_MATCH;
        text_format(out, "matches: %s%s\n", count_text(state->equal, "row").text,
                    state->only_watched ? ", in the key and the watched columns only" : "");
    }
    text_add_bytes(out, doubts.text, doubts.size);
    cl_buffer_free(&doubts);
    return outcome;
}

void comparison_free(comparison *state)
{
    cl_buffer_free(&state->unknown_column);
    cl_buffer_free(&state->keys);
}
