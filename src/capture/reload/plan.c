#include "capture/reload/plan.h"

#include <stdlib.h>

/* Several ranges for each job even out their different speeds. */
enum { RANGES_PER_JOB = 4, SMALLEST_RANGE_BLOCKS = 256 };

static int64_t ranges_for(int64_t blocks, int jobs)
{
    int64_t most = jobs == 1 ? 1 : jobs * RANGES_PER_JOB;
    int64_t ranges = blocks / SMALLEST_RANGE_BLOCKS;

    return CL_MAX(1, CL_MIN(ranges, most));
}

static void add_tasks(plan *work, planned_table *table, uint32_t relation, int64_t blocks, int jobs)
{
    int64_t ranges = ranges_for(blocks, jobs);

    for (int64_t i = 0; i < ranges; i++) {
        int64_t first = blocks * i / ranges;
        int64_t end = blocks * (i + 1) / ranges;
        snapshot_range range = {relation, table->tasks_left == 0 && !table->counts_only, first,
                                .end_block = i + 1 < ranges ? end : SNAPSHOT_LAST_BLOCK,
                                .counts_only = table->counts_only};

        work->tasks[work->task_count++] = (task){table, range, end - first};
        table->tasks_left++;
    }
    work->blocks += blocks;
}

static uint32_t *sorted_ids(const staging *staged)
{
    uint32_t *ids = allocated(calloc(staged->count + 1, sizeof(uint32_t)));

    for (size_t i = 0; i < staged->count; i++)
        ids[i] = staged->copies[i].table;
    qsort(ids, staged->count, sizeof(uint32_t), compare_ids);
    return ids;
}

static plan with_room(size_t relations, int jobs)
{
    size_t tasks = relations * (size_t)ranges_for(INT64_MAX, jobs);

    return (plan){.tables = allocated(calloc(relations + 1, sizeof(planned_table))),
                  .tasks = allocated(calloc(tasks + 1, sizeof(task)))};
}

plan plan_make(const PGresult *listing, const staging *staged, const request *asked, int jobs)
{
    plan work = with_room((size_t)PQntuples(listing), jobs);
    uint32_t *done = sorted_ids(staged);
    int rows = PQntuples(listing);

    for (int first = 0, end = 0; first < rows; first = end) {
        uint32_t id = result_id(listing, first, LISTED_RELOAD);
        bool wanted = asked == NULL;

        for (; end < rows && result_id(listing, end, LISTED_RELOAD) == id; end++)
            wanted =
                wanted || id_list_has(&asked->tables, result_id(listing, end, LISTED_RELATION));
        if (!wanted || bsearch(&id, done, staged->count, sizeof(uint32_t), compare_ids) != NULL)
            continue;

        planned_table *table = &work.tables[work.table_count++];
        *table = (planned_table){.id = id, .name = PQgetvalue(listing, first, LISTED_NAME)};
        /* A root that is newer than the snapshot is not listed, and its partitions have moved. */
        table->outdated = result_id(listing, first, LISTED_RELATION) != id;
        for (int row = first; row < end; row++)
            add_tasks(&work, table, result_id(listing, row, LISTED_RELATION),
                      result_number(listing, row, LISTED_BLOCKS), jobs);
    }
    free(done);
    return work;
}

plan plan_of_leaves(const chosen_leaves *leaves, int jobs)
{
    plan work = with_room(leaves->count, jobs);

    work.tables_fail_alone = true;
    for (const chosen_leaf *leaf = leaves->each; leaf < leaves->each + leaves->count; leaf++) {
        planned_table *table = &work.tables[work.table_count++];

        *table = (planned_table){leaf->id, leaf->name, .counts_only = leaf->counts_only};
        add_tasks(&work, table, leaf->id, leaf->blocks, jobs);
    }
    return work;
}

void plan_free(plan *work)
{
    for (size_t i = 0; i < work->table_count; i++) {
        draft_close(&work->tables[i].output);
        free(work->tables[i].failure);
    }
    free(work->tables);
    free(work->tasks);
}

void chosen_leaves_add(chosen_leaves *leaves, uint32_t id, const char *name, int64_t blocks,
                       bool counts_only)
{
    leaves->each = allocated(reallocarray(leaves->each, leaves->count + 1, sizeof(chosen_leaf)));
    leaves->each[leaves->count++] = (chosen_leaf){id, allocated(strdup(name)), blocks, counts_only};
}

void chosen_leaves_free(chosen_leaves *leaves)
{
    for (size_t i = 0; i < leaves->count; i++)
        free(leaves->each[i].name);
    free(leaves->each);
    *leaves = (chosen_leaves){0};
}
