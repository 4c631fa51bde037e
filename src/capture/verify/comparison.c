#include "capture/verify/comparison.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "common/program/units.h"
#include "state/description.h"

static const char *copy_name(const comparison *state)
{
    return state->no_beginning != NULL ? "log" : "target";
}

static uint64_t count_faults(const comparison *state)
{
    return state->different + state->missing + state->extra;
}

/* Counts a row and, unless enough have been named, begins its line. */
static bool begin_fault(comparison *state, uint64_t *count, const layout *columns,
                        const char *label)
{
    ++*count;
    if (count_faults(state) > state->most_keys)
        return false;
    text_format(&state->keys, "    %s", *label ? label : "a row without columns");
    if (table_has_leaf(columns->shape)) {
        text_add(&state->keys, " in ");
        escape_table(&state->keys, columns->shape, CHANGELOG_LEAF);
    }
    return true;
}

static void add_fault(comparison *state, uint64_t *count, const layout *columns,
                      changelog_change change, const char *fault)
{
    row_label label;

    row_label_of(columns, change, &state->copy->bytes, &label);
    if (begin_fault(state, count, columns, label.text))
        text_format(&state->keys, ": %s\n", fault);
}

static void compare_cells(comparison *state, const layout *columns, const fingerprint *kept,
                          const fingerprint *live, changelog_change change)
{
    CL_AUTO(cl_buffer) fault = {0};
    bool known = true;

    for (size_t i = 0; i < columns->width; i++) {
        if (!columns->roles[i].is_current) {
            state->only_watched = true;
        } else if (kept[i] == FINGERPRINT_UNKNOWN) {
            known = false;
            if (state->unknown_column.size == 0)
                escape_name(&state->unknown_column, table_column_name(columns->shape, i));
        } else if (kept[i] != live[i]) {
            text_add(&fault, fault.size > 0 ? ", " : "differs in ");
            escape_name(&fault, table_column_name(columns->shape, i));
        }
    }
    if (fault.size > 0)
        add_fault(state, &state->different, columns, change, text_string(&fault));
    else if (known)
        state->equal++;
    else
        state->partly_known++;
}

static const char *defect_of(const leaf_entry *part)
{
    return ((const replica_leaf *)part)->defect;
}

changelog_status comparison_visit(void *context, changelog_change change, changelog_error *error)
{
    comparison *state = context;
    replica *copy = state->copy;
    fingerprint live[MOST_COLUMNS];
    replica_row kept;
    leaf_entry *part;

    CL_TRY(effects_describe(&copy->rules, change, &part, error));
    if (defect_of(part) != NULL)
        return CHANGELOG_OK;
    replica_fingerprint(copy, &part->layout, change, live);

    changelog_status found = replica_take(copy, (replica_leaf *)part, live, &kept, error);
    if (found == CHANGELOG_OK)
        compare_cells(state, &part->layout, kept.cells, live, change);
    else if (state->no_beginning == NULL)
        add_fault(state, &state->missing, &part->layout, change, "missing from the target");
    else if (leaf_has_beginning(part))
        add_fault(state, &state->missing, &part->layout, change, "missing from the log");
    else
        state->older++;
    return CL_MIN(found, CHANGELOG_OK);
}

static changelog_status count_extra(void *context, replica_row *row, changelog_error *error)
{
    comparison *state = context;

    (void)error;
    for (uint64_t i = 0; i < row->copies; i++)
        if (begin_fault(state, &state->extra, state->scanned, row->label.text))
            text_format(&state->keys, ": only in the %s\n", copy_name(state));
    return CHANGELOG_OK;
}

changelog_status comparison_finish(comparison *state, changelog_error *error)
{
    for (const leaf_entry *part = state->table; part != NULL;
         part = leaf_after(state->table, part)) {
        state->scanned = &part->layout;
        if (defect_of(part) == NULL)
            CL_TRY(
                replica_scan(state->copy, (const replica_leaf *)part, count_extra, state, error));
    }
    return CHANGELOG_OK;
}

/* Appends a line for each reason why some rows were not checked. */
static void add_doubts(cl_buffer *out, comparison *state)
{
    for (const leaf_entry *part = state->table; part != NULL;
         part = leaf_after(state->table, part)) {
        if (defect_of(part) == NULL)
            continue;
        text_add(out, "    ");
        escape_table(out, part->layout.shape, CHANGELOG_LEAF);
        text_format(out, " was not checked: %s\n", defect_of(part));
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
                "DIFFERS: %" PRIu64 " different, %" PRIu64 " missing from the %s, %" PRIu64
                " only in the %s, %" PRIu64 " equal\n",
                state->different, state->missing, copy_name(state), state->extra, copy_name(state),
                state->equal);
    text_add_bytes(out, state->keys.text, state->keys.size);
    if (count_faults(state) > state->most_keys)
        text_format(out, "    and %" PRIu64 " more; --max-keys shows them\n",
                    count_faults(state) - state->most_keys);
}

verdict comparison_verdict(comparison *state, const char *name, const char *obstacle,
                           cl_buffer *out)
{
    CL_AUTO(cl_buffer) doubts = {0};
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
    return outcome;
}

void comparison_free(comparison *state)
{
    cl_buffer_free(&state->unknown_column);
    cl_buffer_free(&state->keys);
}
