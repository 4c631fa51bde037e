/* Exporting what a reader delivers as Arrow buffers. It needs no Arrow library. */
#ifndef CHANGELOG_ARROW_H
#define CHANGELOG_ARROW_H

#include "reader.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's C data and stream interfaces. The guards let them meet Arrow's own headers. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

enum {
    CHANGELOG_DELTA_TYPES = 1,     /* time and uuid are strings, since Delta Lake has neither */
    CHANGELOG_NO_BEFORE_IMAGE = 2, /* UPDATE_BEFORE only where the key changed, or there is none */
    CHANGELOG_LEAVE_OUT = 4        /* no rows of this table */
};

/*
 * Changes to one table with one shape, in the order of their positions, as Arrow buffers in the
 * history form of docs/python.md. The library owns this, and may add fields at its end. Any thread
 * may use it, also after its exporter is gone.
 */
typedef struct changelog_records {
    const changelog_table *table; /* of the first row; later ones may be of other partitions */
    uint64_t first_lsn;
    uint64_t first_seq;
    uint64_t last_lsn;
    size_t rows;
    size_t bytes;
} changelog_records;

/* A struct array that shares the buffers, and its type. Both may outlive the release. */
CHANGELOG_API changelog_status changelog_records_array(const changelog_records *records,
                                                       struct ArrowArray *array,
                                                       changelog_error *error);
CHANGELOG_API changelog_status changelog_records_schema(const changelog_records *records,
                                                        struct ArrowSchema *schema,
                                                        changelog_error *error);
/* Accepts NULL. */
CHANGELOG_API void changelog_records_release(const changelog_records *records);

/* How to export a table. */
typedef struct changelog_plan {
    unsigned flags;
    uint64_t after; /* leaves out the transactions that end at or before this LSN */
    /*
     * A distinct name for each column; they are copied. With NULL the columns keep theirs, and one
     * that is named like a history column gets underscores at its end.
     */
    const char *const *names;
} changelog_plan;

/* One INSERT row that holds each column's fill value. */
CHANGELOG_API changelog_status changelog_table_fills(const changelog_table *table,
                                                     const changelog_plan *plan,
                                                     const changelog_records **records,
                                                     changelog_error *error);

/* Turns all tables of a reader into records in one pass, joining small transactions. */
typedef struct changelog_exporter changelog_exporter;

/*
 * Hears of a change, in order, and returns false to fail the export. With a `plan`, which it may
 * alter, it is the first change to a table or partition, or the first with another description,
 * and the table's rows go on in new records. Without one, it is a message or DDL.
 */
typedef bool changelog_export_handler(void *context, changelog_change change, changelog_plan *plan);

/*
 * The reader stays the caller's, who no longer calls its `next` functions. Plans begin with
 * `flags`. `handler` may be NULL. Returns NULL when out of memory.
 */
CHANGELOG_API changelog_exporter *changelog_exporter_new(changelog_reader *reader, unsigned flags,
                                                         changelog_export_handler *handler,
                                                         void *context);
CHANGELOG_API void changelog_exporter_free(changelog_exporter *exporter);

/*
 * Reads about `max_bytes` of records, or up to twice as much in order to finish a transaction, and
 * returns CHANGELOG_OK. If the input runs out first it returns CHANGELOG_END or CHANGELOG_AGAIN.
 * There may be records to take in all three cases. After an error it returns that error again.
 */
CHANGELOG_API changelog_status changelog_exporter_read(changelog_exporter *exporter,
                                                       size_t max_bytes, changelog_error *error);
/* The records that were read, in the order of their first rows, and then NULL. Release each. */
CHANGELOG_API const changelog_records *changelog_exporter_take(changelog_exporter *exporter);
/* The LSN up to which transactions were read whole. `whole` says that no later one was begun. */
CHANGELOG_API uint64_t changelog_exporter_position(const changelog_exporter *exporter, bool *whole);

/*
 * Makes a stream of a reader that delivers one table; see the option `tables`. The stream fails at
 * a second table or a change of columns, and ends where the input runs out. The reader is the
 * stream's from here on, and is freed at once if this fails.
 */
CHANGELOG_API changelog_status changelog_reader_stream(changelog_reader *reader, unsigned flags,
                                                       struct ArrowArrayStream *stream,
                                                       changelog_error *error);

#ifdef __cplusplus
}
#endif

#endif
