#include "sink/position.h"

#include <stdlib.h>

#include "common/program/text.h"

table_position *position_find(const sink_position *position, uint32_t table_id)
{
    for (size_t i = 0; i < position->behind_count; i++)
        if (position->behind[i].id == table_id)
            return &position->behind[i];
    return NULL;
}

table_position *position_add(sink_position *position, uint32_t table_id)
{
    table_position *table = position_find(position, table_id);

    if (table == NULL) {
        position->behind =
            allocated(realloc(position->behind, (position->behind_count + 1) * sizeof *table));
        table = &position->behind[position->behind_count++];
        *table = (table_position){.id = table_id, .lsn = position->lsn};
    }
    return table;
}

void position_free(sink_position *position)
{
    free(position->behind);
    *position = (sink_position){0};
}

uint64_t position_lowest(const sink_position *position, bool with_aside)
{
    uint64_t lowest = position->lsn;

    for (size_t i = 0; i < position->behind_count; i++)
        if (with_aside || !position->behind[i].is_aside)
            lowest = CL_MIN(lowest, position->behind[i].lsn);
    return lowest;
}

bool position_wants(const sink_position *position, uint32_t table_id, uint64_t lsn)
{
    const table_position *own = position_find(position, table_id);

    return own != NULL ? !own->is_aside && lsn > own->lsn : lsn > position->lsn;
}

void position_advance(sink_position *position, uint64_t lsn)
{
    size_t still_behind = 0;

    position->lsn = CL_MAX(position->lsn, lsn);
    for (size_t i = 0; i < position->behind_count; i++) {
        table_position table = position->behind[i];

        if (!table.is_aside)
            table.lsn = CL_MAX(table.lsn, lsn);
        if (table.is_aside || table.lsn < position->lsn)
            position->behind[still_behind++] = table;
    }
    position->behind_count = still_behind;
}
