/* The latest description of each table in a log. It reads only what is new at each request. */
#ifndef SERVE_TABLES_H
#define SERVE_TABLES_H

#include <pthread.h>

#include "sink/serve/tokens.h"

/* Zeroed is empty. Any thread may use it. */
typedef struct table_index {
    pthread_mutex_t lock;
    changelog_reader *reader;
    void *leaves; /* a tsearch tree, by id */
    uint64_t changes;
} table_index;

/* Appends the JSON of the tables and columns that the grant shows. */
changelog_status table_index_print(table_index *index, const char *log, const grant *access,
                                   cl_buffer *out, changelog_error *error);
void table_index_free(table_index *index);

#endif
