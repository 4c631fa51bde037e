/* How far a sink has come. Tables that were set aside have positions of their own. */
#ifndef SINK_POSITION_H
#define SINK_POSITION_H

#include "common/error.h"

typedef struct table_position {
    uint32_t id;
    uint64_t lsn;
    bool is_aside; /* it gets no changes; otherwise it is catching up with the other tables */
} table_position;

/* Zeroed is the beginning. */
typedef struct sink_position {
    uint64_t lsn; /* of every table that is not in `behind` */
    table_position *behind;
    size_t behind_count;
} sink_position;

/* NULL unless the table is behind. */
table_position *position_find(const sink_position *position, uint32_t table_id);
/* The table's entry. A new one has the position that the table had without it. */
table_position *position_add(sink_position *position, uint32_t table_id);
void position_free(sink_position *position);

/* The lowest position of any table, or only of those that are not set aside. */
uint64_t position_lowest(const sink_position *position, bool with_aside);
/* Whether the destination lacks a table's changes at `lsn`, and may get them now. */
bool position_wants(const sink_position *position, uint32_t table_id, uint64_t lsn);
/* Records that every wanted change up to `lsn` has been delivered. */
void position_advance(sink_position *position, uint64_t lsn);

#endif
