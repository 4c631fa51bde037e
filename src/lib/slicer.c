#include "lib/slicer.h"

changelog_status cl_slicer_begin(cl_slicer *slicer, cl_decoder *decoder, changelog_error *error)
{
    slicer->next = decoder->runs;
    slicer->end = decoder->runs + decoder->run_count;
    for (size_t i = 0; i < decoder->batch_count; i++) {
        changelog_batch *whole = decoder->batches[i];

        whole->heads = (const cl_head **)cl_arena_alloc(&decoder->arena,
                                                        whole->header.rows * sizeof(cl_head *));
    }
    decoder->batch_count = decoder->run_count = 0;
    return decoder->arena.failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

/* The first slice of a batch answers for all its encoded bytes. */
static changelog_vector *slice_image(cl_arena *arena, const changelog_vector *image, size_t columns,
                                     size_t first)
{
    changelog_vector *part = image ? cl_arena_alloc(arena, columns * sizeof(*part)) : NULL;

    for (size_t i = 0; part && i < columns; i++) {
        cl_vector_slice(&part[i].cells, &image[i].cells, first);
        part[i].states = image[i].states + first;
        part[i].encoded_size = first ? 0 : image[i].encoded_size;
    }
    return part;
}

static changelog_batch *new_slice(cl_arena *arena, const changelog_batch *whole, size_t first)
{
    changelog_batch *slice = cl_arena_alloc(arena, sizeof(*slice));
    size_t columns = whole->table ? whole->table->description.column_count : 0;

    if (!slice)
        return NULL;
    *slice = *whole;
    slice->header.rows = 0;
    slice->encoded_size = first ? 0 : whole->encoded_size;
    slice->seqs += first;
    slice->after = slice_image(arena, whole->after, columns, first);
    slice->before = slice_image(arena, whole->before, columns, first);
    if (whole->bitmaps.tags)
        cl_vector_slice(&slice->bitmaps, &whole->bitmaps, first);
    slice->heads = NULL;
    slice->whole = whole;
    slice->first_row = first;
    return arena->failed ? NULL : slice;
}

/* Takes the rows of the next run whose seqs are below `end`. It gives none if there are none. */
static cl_run take_below(cl_slicer *slicer, uint64_t end)
{
    cl_run *rest = slicer->next;
    cl_run taken;

    if (rest == slicer->end)
        return (cl_run){0};
    taken = (cl_run){rest->batch, rest->first, 0};
    while (taken.count < rest->count && rest->batch->seqs[rest->first + taken.count] < end)
        taken.count++;
    rest->first += taken.count;
    rest->count -= taken.count;
    slicer->next += rest->count == 0;
    return taken;
}

static bool add_run(cl_slicer *slicer, cl_decoder *decoder, cl_run run)
{
    changelog_batch *whole = (changelog_batch *)run.batch;

    if (!whole->slice) {
        whole->slice = new_slice(&slicer->arena, whole, run.first);
        if (!whole->slice)
            return false;
        decoder->batches[decoder->batch_count++] = whole->slice;
    }
    decoder->runs[decoder->run_count++] =
        (cl_run){whole->slice, whole->slice->header.rows, run.count};
    whole->slice->header.rows += run.count;
    return true;
}

changelog_status cl_slicer_cut(cl_slicer *slicer, cl_decoder *decoder, uint64_t first,
                               uint64_t count, changelog_error *error)
{
    cl_head *head = cl_arena_alloc(&decoder->arena, sizeof(*head));
    cl_run run;

    cl_arena_reset(&slicer->arena);
    decoder->batch_count = decoder->run_count = 0;
    decoder->batches = (changelog_batch **)cl_arena_alloc(&slicer->arena, count * sizeof(void *));
    decoder->runs = cl_arena_alloc(&slicer->arena, count * sizeof(cl_run));
    if (!head || slicer->arena.failed)
        return cl_fail_memory(error);
    *head = decoder->transaction->head;
    while (take_below(slicer, first).count > 0)
        continue;
    while ((run = take_below(slicer, first + count)).count > 0) {
        for (size_t row = run.first; row < run.first + run.count; row++) {
            run.batch->seqs[row] -= first;
            run.batch->heads[row] = head;
        }
        if (!add_run(slicer, decoder, run))
            return cl_fail_memory(error);
    }
    for (size_t i = 0; i < decoder->batch_count; i++)
        ((changelog_batch *)decoder->batches[i]->whole)->slice = NULL;
    return decoder->batch_count ? CHANGELOG_OK : CHANGELOG_END;
}
