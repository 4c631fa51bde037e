/* Counts of a stream's changes and encoded bytes, by table and column. */
#ifndef SINK_TALLY_H
#define SINK_TALLY_H

#include "changelog.h"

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

/* All zeros is an empty tally. */
typedef struct tally {
    uint64_t changes[TALLY_OPS];
    uint64_t bytes;
    table_tally **tables;
    size_t table_count;
    size_t table_capacity;
    void *by_name; /* a tsearch tree over the same tables */
} tally;

void tally_add(tally *counts, const changelog_batch *batch);
/* Puts the largest tables first, and the largest columns first in each. */
void tally_sort(tally *counts);
void tally_free(tally *counts);

#endif
