/* Fills the replica with a target's rows. The log then takes them to the source's position. */
#include "capture/catalog/value_text.h"
#include "capture/verify/verify.h"
#include "lib/objects.h"
#include "lib/reader.h"

static changelog_status take_filters(verification *run, const char *const *filters,
                                     changelog_error *error)
{
    run->filtered = allocated(changelog_reader_new());
    run->copy.rules.reader = run->filtered;
    for (; filters[0] != NULL; filters += 2)
        CL_TRY(changelog_reader_set(run->filtered, filters[0], filters[1], error));
    run->replay.selection = &run->filtered->decoder.filters.selection;
    return CHANGELOG_OK;
}

static changelog_status begin(void *context, uint64_t position, const char *subscriber,
                              changelog_error *error)
{
    verification *run = context;
    const changelog_subscriber_state *each;

    run->replay.after = position;
    for (size_t i = 0; (each = subject_subscriber(&run->about, i)) != NULL; i++)
        if (strcmp(each->name, subscriber) == 0)
            return take_filters(run, each->filters, error);
    return CHANGELOG_OK;
}

static changelog_status take_leaf(void *context, const changelog_table *shape, const char *defect,
                                  changelog_error *error)
{
    effects *rules = &((verification *)context)->copy.rules;
    leaf_entry *part = effects_leaf(
        rules, changelog_table_id(shape, CHANGELOG_LEAF),
        changelog_table_id(shape, rules->leaves_are_tables ? CHANGELOG_LEAF : CHANGELOG_ROOT));

    ((replica_leaf *)part)->defect = defect;
    return effects_reshape(rules, part, shape, error);
}

/* A text that is no value of the source's type stays a text, and so differs from every value. */
static changelog_status take_row(void *context, const changelog_table *shape, const cl_span *texts,
                                 changelog_error *error)
{
    verification *run = context;
    size_t width = shape->description.column_count;
    cl_cursor in = {0};

    cl_arena_reset(&run->row);

    changelog_vector *values = allocated(cl_arena_alloc(&run->row, width * sizeof(*values)));
    for (size_t i = 0; i < width; i++) {
        changelog_kind kind = shape->description.columns[i].kind;
        cl_cell cell = {.tag = CL_NULL};

        if (texts[i].data != NULL && !value_of_text(kind, texts[i], &run->row, &cell)) {
            kind = CHANGELOG_KIND_OTHER;
            cell = cl_string(CL_BIN, texts[i]);
        }
        must_have_memory(cl_vector_of_cell(&in, kind, &cell, &run->row, &values[i]));
    }

    changelog_batch batch = {.table = shape,
                             .header = {.op = CHANGELOG_SNAPSHOT, .rows = 1},
                             .after = values,
                             .unknown = cl_unknown_value().vector};
    return effects_apply(&run->copy.rules, (changelog_change){&batch, 0}, error);
}

changelog_status verify_seed(verification *run, changelog_error *error)
{
    return run->target.read(run->target.context, run->about.path,
                            &(copy_visitor){run, begin, take_leaf, take_row}, error);
}
