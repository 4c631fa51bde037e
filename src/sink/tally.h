/* Counts of a stream's changes and encoded bytes, by table and column. */
#ifndef SINK_TALLY_H
#define SINK_TALLY_H

#include "sink/input.h"

enum { TALLY_OPS = CHANGELOG_DDL + 1 };

typedef struct column_tally {
    char *name; /* escaped for display, as are the other names here */
    char *type;
    uint64_t bytes;
} column_tally;

/* Tables are told apart by name, and partitions count towards the table they are reported under. */
typedef struct table_tally {
    char *name;
    uint64_t changes[TALLY_OPS];
    uint64_t bytes;
    column_tally *columns;
    size_t column_count;
} table_tally;

typedef struct tally_stamp {
    uint64_t lsn;
    bool has_time;
    int64_t micros;
} tally_stamp;

/* All zeros is an empty tally. */
typedef struct tally {
    uint64_t transactions; /* only tally_read counts them, and sets the first and the last */
    tally_stamp first, last;
    uint64_t changes[TALLY_OPS];
    uint64_t bytes;
    table_tally **tables;
    size_t table_count;
    void *by_name; /* a tsearch tree over the same tables */
} tally;

/* Counts the whole input. After an error, the counts cover what came before it. */
changelog_status tally_read(tally *counts, input *from, changelog_error *error);
void tally_add(tally *counts, const changelog_batch *batch);
/* Puts the largest tables first, and the largest columns first in each. */
void tally_sort(tally *counts);
void tally_free(tally *counts);

#endif
