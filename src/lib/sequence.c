#include "lib/sequence.h"

#include <inttypes.h>

#define ORDER_HINT "Give the files in the order in which they were written, oldest first."

typedef struct gap {
    uint64_t low;
    uint64_t high;
    size_t file; /* the one after the gap */
} gap;

void cl_sequence_free(cl_sequence *sequence)
{
    cl_arena_free(&sequence->source_arena);
    cl_buffer_free(&sequence->gaps);
}

static bool same_options(const cl_start *a, const cl_start *b)
{
    for (size_t i = 0; i < a->option_count; i++) {
        const char *other = cl_start_get(b, a->options[i].name);

        if (!other || strcmp(other, a->options[i].value) != 0)
            return false;
    }
    return a->option_count == b->option_count;
}

static changelog_status compare_sources(cl_sequence *sequence, const cl_start *next,
                                        const cl_input *input, uint64_t offset,
                                        changelog_error *error)
{
    const cl_start *last = &sequence->source;

    if (sequence->connections == 0)
        return CHANGELOG_OK;
    if (strcmp(last->system, next->system) != 0 || strcmp(last->database, next->database) != 0)
        return cl_input_fail(
            input, offset, error, CHANGELOG_ERROR_ORDER,
            "Positions from different sources cannot be compared. Read each on its own.",
            "the stream goes on from another source: database \"%s\" of system %s, "
            "after database \"%s\" of system %s",
            next->database, next->system, last->database, last->system);
    sequence->other_stream |= strcmp(last->slot, next->slot) != 0 && !same_options(last, next);
    return CHANGELOG_OK;
}

changelog_status cl_sequence_start(cl_sequence *sequence, const cl_input *input, uint64_t offset,
                                   cl_span body, changelog_error *error)
{
    cl_cursor in = cl_cursor_over(body);
    cl_arena arena = {0};
    cl_start source;
    changelog_status status = cl_start_read(&in, &arena, &source)
                                  ? compare_sources(sequence, &source, input, offset, error)
                                  : cl_input_fault(input, offset, &in, error);

    if (status != CHANGELOG_OK) {
        cl_arena_free(&arena);
        return status;
    }
    cl_arena_free(&sequence->source_arena);
    sequence->source_arena = arena;
    sequence->source = source;
    sequence->connection_lsn = 0;
    sequence->connections++;
    return CHANGELOG_OK;
}

static bool was_passed_over(const cl_sequence *sequence, uint64_t lsn, size_t file)
{
    const gap *gaps = (const gap *)sequence->gaps.data;

    for (size_t i = 0; i < sequence->gaps.size / sizeof(gap); i++)
        if (gaps[i].file < file && gaps[i].low < lsn && lsn < gaps[i].high)
            return true;
    return false;
}

changelog_status cl_sequence_commit(cl_sequence *sequence, const cl_input *input, uint64_t offset,
                                    uint64_t lsn, bool *repeat, changelog_error *error)
{
    size_t file = cl_input_file_at(input, offset);

    *repeat = lsn <= sequence->position;
    if (lsn <= sequence->connection_lsn || (*repeat && was_passed_over(sequence, lsn, file)))
        return cl_input_fail(input, offset, error, CHANGELOG_ERROR_ORDER, ORDER_HINT,
                             "the input is out of order: the transaction at %" PRIX32 "/%" PRIX32
                             " comes after later ones",
                             (uint32_t)(lsn >> 32), (uint32_t)lsn);
    sequence->connection_lsn = lsn;
    if (*repeat && sequence->other_stream && sequence->last_file)
        return cl_input_fail(
            input, offset, error, CHANGELOG_ERROR_ORDER, "Read each slot's files on their own.",
            "slot \"%s\" covers the same positions as an earlier slot with other options",
            sequence->source.slot);
    if (*repeat)
        return CHANGELOG_OK;
    if (sequence->last_file != file + 1) {
        gap between = {sequence->position, lsn, file};

        cl_buffer_append(&sequence->gaps, &between, sizeof(between));
        if (sequence->gaps.failed)
            return cl_fail_memory(error);
    }
    sequence->last_file = file + 1;
    sequence->position = lsn;
    sequence->other_stream = false;
    return CHANGELOG_OK;
}
