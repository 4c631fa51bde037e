/*
 * Reading the frames that the pg_changelog output plugin writes, as transactions of changes.
 *
 *     changelog_reader *reader = changelog_reader_new();
 *     changelog_reader_add_file(reader, "changes.bin", &error);
 *     while (changelog_reader_next(reader, &transaction, &error) == CHANGELOG_OK)
 *         while (changelog_reader_next_change(reader, &change, &error) == CHANGELOG_OK)
 *             use(changelog_change_op(change), changelog_change_after(change, 0));
 *     changelog_reader_free(reader);
 *
 * These conventions hold for all of libchangelog's headers.
 *
 * The library has no global state, and never prints, exits or aborts. One thread at a time may use
 * a reader and whatever came from it.
 *
 * A pointer to const is a borrowed view; each function says how long it lives. Names are
 * NUL-terminated, and are UTF-8 unless the database is SQL_ASCII. Enumerations may gain members.
 *
 * Functions that render text work like snprintf: they write at most `capacity` bytes, the last of
 * them a NUL, and return the length of the whole text without that NUL.
 */
#ifndef CHANGELOG_READER_H
#define CHANGELOG_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHANGELOG_VERSION "0.1.0"

#if defined(__GNUC__) && !defined(CHANGELOG_EMBEDDED)
#define CHANGELOG_API __attribute__((visibility("default")))
#else
#define CHANGELOG_API
#endif

/* The version of the library in use, which may be newer than CHANGELOG_VERSION. */
CHANGELOG_API const char *changelog_version(void);

/* ---- Results ---------------------------------------------------------------------------- */

/* Errors are negative. */
typedef enum changelog_status {
    CHANGELOG_OK = 0,
    CHANGELOG_END = 1,               /* nothing more will come */
    CHANGELOG_AGAIN = 2,             /* nothing more until there is new input */
    CHANGELOG_ERROR_USAGE = -1,      /* a bad argument, option or order of calls */
    CHANGELOG_ERROR_MEMORY = -2,     /* an allocation failed */
    CHANGELOG_ERROR_IO = -3,         /* a file could not be opened, read or written */
    CHANGELOG_ERROR_FOREIGN = -4,    /* the input is not from pg_changelog */
    CHANGELOG_ERROR_VERSION = -5,    /* the input needs a newer library */
    CHANGELOG_ERROR_DAMAGED = -6,    /* a checksum failed, or a frame is malformed */
    CHANGELOG_ERROR_INCOMPLETE = -7, /* the input lacks its beginning, or a part in the middle */
    CHANGELOG_ERROR_ORDER = -8,      /* the inputs are out of order, or from different sources */
    CHANGELOG_ERROR_LIMIT = -9       /* a row is larger than the option max-row-size */
} changelog_status;

/* The caller owns this. A function fills it in when it fails; every function accepts NULL. */
typedef struct changelog_error {
    changelog_status code;
    uint64_t offset;    /* of the frame at fault within its file, when the input is the cause */
    char message[1024]; /* names the thing and the cause; may quote names from the input */
    char hint[512];     /* the way out, or "" */
} changelog_error;

/* ---- Tables ----------------------------------------------------------------------------- */

/* One description of a table. It never changes; after DDL, changes point to a new one. */
typedef struct changelog_table changelog_table;

/* A column of a description. It lives as long as the description. */
typedef struct changelog_column changelog_column;

/* How a column's values are represented. A domain has the kind of its base type. */
typedef enum changelog_kind {
    CHANGELOG_KIND_OTHER = 0, /* any other type, in its text form */
    CHANGELOG_KIND_BOOL = 1,
    CHANGELOG_KIND_INT16 = 2,
    CHANGELOG_KIND_INT32 = 3,
    CHANGELOG_KIND_INT64 = 4,
    CHANGELOG_KIND_FLOAT32 = 5,
    CHANGELOG_KIND_FLOAT64 = 6,
    CHANGELOG_KIND_NUMERIC = 7,
    CHANGELOG_KIND_TEXT = 8, /* text, varchar, char(n) */
    CHANGELOG_KIND_BYTEA = 9,
    CHANGELOG_KIND_UUID = 10,
    CHANGELOG_KIND_DATE = 11,
    CHANGELOG_KIND_TIME = 12,
    CHANGELOG_KIND_TIMETZ = 13,
    CHANGELOG_KIND_TIMESTAMP = 14,
    CHANGELOG_KIND_TIMESTAMPTZ = 15,
    CHANGELOG_KIND_INTERVAL = 16
} changelog_kind;

typedef enum changelog_identity {
    CHANGELOG_IDENTITY_DEFAULT = 'd',
    CHANGELOG_IDENTITY_NOTHING = 'n',
    CHANGELOG_IDENTITY_FULL = 'f',
    CHANGELOG_IDENTITY_INDEX = 'i'
} changelog_identity;

/* The relations that a description names. For a table outside partitioning all are the same. */
typedef enum changelog_relation {
    CHANGELOG_REPORTED = 0, /* the table that the changes are reported under */
    CHANGELOG_LEAF = 1,     /* the table or partition that stores the rows */
    CHANGELOG_ROOT = 2      /* the top of its partition tree */
} changelog_relation;

/* The id is the relation's OID. It survives renames and rewrites. */
CHANGELOG_API uint32_t changelog_table_id(const changelog_table *table, changelog_relation which);
CHANGELOG_API const char *changelog_table_schema(const changelog_table *table,
                                                 changelog_relation which);
CHANGELOG_API const char *changelog_table_name(const changelog_table *table,
                                               changelog_relation which);

/* Whether the reported table is partitioned, and so stores no rows itself. */
CHANGELOG_API bool changelog_table_is_partitioned(const changelog_table *table);

/* The leaf's replica identity, which decides what the WAL holds of old rows. */
CHANGELOG_API changelog_identity changelog_table_identity(const changelog_table *table);

/*
 * A number that changes whenever the leaf is rewritten or truncated, and until then is the leaf's
 * id. A rewrite makes PostgreSQL forget each column's fill.
 */
CHANGELOG_API uint64_t changelog_table_storage(const changelog_table *table);

#define CHANGELOG_NO_COLUMN ((size_t)-1)

CHANGELOG_API size_t changelog_table_column_count(const changelog_table *table);
/* NULL when the index is out of range. */
CHANGELOG_API const changelog_column *changelog_table_column(const changelog_table *table,
                                                             size_t index);
/* The index of the column with exactly this name, or CHANGELOG_NO_COLUMN. */
CHANGELOG_API size_t changelog_table_find_column(const changelog_table *table, const char *name);

/*
 * Column indexes in the order of the index's definition. The key is the replica identity's columns
 * or, under FULL and NOTHING, those of a primary key that is not deferrable. It may be empty.
 */
CHANGELOG_API const size_t *changelog_table_key(const changelog_table *table, size_t *count);
CHANGELOG_API const size_t *changelog_table_primary_key(const changelog_table *table,
                                                        size_t *count);

/*
 * Keeps a description alive beyond its batch, and beyond its reader, until the matching release.
 * While it is retained, no other description has its address. Both accept NULL.
 */
CHANGELOG_API const changelog_table *changelog_table_retain(const changelog_table *table);
CHANGELOG_API void changelog_table_release(const changelog_table *table);

/* A description as bytes to store, and back. Release what changelog_table_load gives. */
CHANGELOG_API const void *changelog_table_bytes(const changelog_table *table, size_t *size);
CHANGELOG_API changelog_status changelog_table_load(const void *bytes, size_t size,
                                                    const changelog_table **table,
                                                    changelog_error *error);

enum {
    CHANGELOG_COLUMN_NOT_NULL = 1,
    CHANGELOG_COLUMN_GENERATED = 2,       /* GENERATED ALWAYS AS (...) STORED */
    CHANGELOG_COLUMN_IDENTITY_ALWAYS = 4, /* GENERATED ALWAYS AS IDENTITY */
    CHANGELOG_COLUMN_ID_UNSURE = 8,       /* from pgoutput; a reload of the table follows */
    CHANGELOG_COLUMN_KEPT_KEY = 16        /* capture's --whole-rows finds old rows by it */
};

typedef enum changelog_type_level {
    CHANGELOG_TYPE_DECLARED = 0, /* as in the table's definition */
    CHANGELOG_TYPE_BASE = 1,     /* beneath all domains */
    CHANGELOG_TYPE_ELEMENT = 2   /* the base type of an array's elements; OID 0 for no array */
} changelog_type_level;

/* The id is the attribute number in the reported table. It survives renames and is never reused. */
CHANGELOG_API int32_t changelog_column_id(const changelog_column *column);
CHANGELOG_API const char *changelog_column_name(const changelog_column *column);
CHANGELOG_API changelog_kind changelog_column_kind(const changelog_column *column);
CHANGELOG_API unsigned changelog_column_flags(const changelog_column *column);
CHANGELOG_API uint32_t changelog_column_type_oid(const changelog_column *column,
                                                 changelog_type_level level);
/* As SQL spells it, such as `numeric(12,2)` or `public.mood[]`. */
CHANGELOG_API const char *changelog_column_type_name(const changelog_column *column,
                                                     changelog_type_level level);
/* PostgreSQL's typmod; -1 for none. */
CHANGELOG_API int32_t changelog_column_type_modifier(const changelog_column *column,
                                                     changelog_type_level level);

/* ---- Values ----------------------------------------------------------------------------- */

typedef enum changelog_state {
    CHANGELOG_VALUE = 0,
    CHANGELOG_NULL = 1,      /* SQL NULL */
    CHANGELOG_UNCHANGED = 2, /* in a new row: the update kept the value, and it was not sent */
    CHANGELOG_UNKNOWN = 3    /* the stream does not say */
} changelog_state;

/* The old or the new values of one column, for all rows of a batch. */
typedef struct changelog_vector changelog_vector;

/* A view of one value, passed by copy. It lives as long as its vector. */
typedef struct changelog_value {
    const changelog_vector *vector;
    size_t row;
} changelog_value;

/* PostgreSQL counts from 2000-01-01. These convert to 1970; the latest timestamps overflow then. */
#define CHANGELOG_EPOCH_DAYS 10957
#define CHANGELOG_EPOCH_MICROS INT64_C(946684800000000)

CHANGELOG_API changelog_state changelog_value_state(changelog_value value);

/*
 * The typed accessors return false, and store nothing, when the state is not CHANGELOG_VALUE or the
 * column is of another kind.
 */
CHANGELOG_API bool changelog_value_bool(changelog_value value, bool *result);
/*
 * Integers; dates as days, and timestamps as microseconds, since 2000-01-01 (UTC); times as
 * microseconds since midnight. Infinity is INT32_MAX or INT32_MIN for a date, and INT64_MAX or
 * INT64_MIN for a timestamp.
 */
CHANGELOG_API bool changelog_value_int64(changelog_value value, int64_t *result);
CHANGELOG_API bool changelog_value_double(changelog_value value, double *result);
/*
 * A numeric as unscaled / 10^scale. NaN, the infinities and values with too many digits give false
 * here, and their text through changelog_value_bytes.
 */
CHANGELOG_API bool changelog_value_decimal(changelog_value value, int64_t *unscaled,
                                           int32_t *scale);
CHANGELOG_API bool changelog_value_timetz(changelog_value value, int64_t *micros,
                                          int32_t *seconds_east);
/* An infinite interval gives false here, and its text through changelog_value_bytes. */
CHANGELOG_API bool changelog_value_interval(changelog_value value, int32_t *months, int32_t *days,
                                            int64_t *micros);
/* Text, text forms, bytea, and the 16 bytes of a uuid. Not NUL-terminated. */
CHANGELOG_API bool changelog_value_bytes(changelog_value value, const char **bytes, size_t *size);
/* True for text that the server could not convert to UTF-8; it holds the bytes as stored. */
CHANGELOG_API bool changelog_value_is_raw(changelog_value value);

/*
 * Renders a value as PostgreSQL prints it with DateStyle ISO, TimeZone UTC, IntervalStyle postgres
 * and bytea_output hex. The other three states render as "".
 */
CHANGELOG_API size_t changelog_value_text(changelog_value value, char *text, size_t capacity);

/* The value that rows older than the column hold. It lives as long as the description. */
CHANGELOG_API changelog_value changelog_column_fill(const changelog_column *column);

/* A changelog_state for each row of the batch. */
CHANGELOG_API const uint8_t *changelog_vector_states(const changelog_vector *vector);
/*
 * A number for each row, 0 where the state is not CHANGELOG_VALUE. NULL unless the column is a
 * boolean or of a kind that changelog_value_int64 reads, and the batch has that row image.
 */
CHANGELOG_API const int64_t *changelog_vector_int64(const changelog_vector *vector);
/* The bytes that the vector took in its frame, before compression. */
CHANGELOG_API size_t changelog_vector_encoded_size(const changelog_vector *vector);

/* ---- Differences between descriptions --------------------------------------------------- */

typedef enum changelog_difference_kind {
    CHANGELOG_TABLE_REPLACED = 0, /* another table; it is the only difference reported */
    CHANGELOG_TABLE_RENAMED = 1,  /* or moved to another schema */
    CHANGELOG_KEY_CHANGED = 2,    /* the key's columns, or the replica identity */
    CHANGELOG_COLUMN_DROPPED = 3,
    CHANGELOG_COLUMN_RENAMED = 4,
    CHANGELOG_COLUMN_RETYPED = 5,
    CHANGELOG_COLUMN_ADDED = 6
} changelog_difference_kind;

typedef struct changelog_difference {
    changelog_difference_kind kind;
    const changelog_column *before; /* NULL where the kind has none */
    const changelog_column *after;
    /*
     * For an added column, what the existing rows hold. It is CHANGELOG_UNKNOWN when the table
     * was rewritten in between, because PostgreSQL then forgets the value. ALTER TABLE sends a
     * reload in that case; VACUUM FULL and CLUSTER do not. It may also be unknown when the two
     * descriptions are of different partitions.
     */
    changelog_value fill;
} changelog_difference;

/*
 * Compares an earlier description with a later one of the same id or name. Stores up to `capacity`
 * differences, ordered by kind, and returns how many there are.
 */
CHANGELOG_API size_t changelog_table_diff(const changelog_table *before,
                                          const changelog_table *after,
                                          changelog_difference *differences, size_t capacity);

/* ---- Transactions ----------------------------------------------------------------------- */

/* It lives until the next call of changelog_reader_next. */
typedef struct changelog_transaction changelog_transaction;

/* Without the option `uncommitted`, every transaction is CHANGELOG_COMMITTED. */
typedef enum changelog_outcome {
    CHANGELOG_COMMITTED = 0,
    CHANGELOG_IN_PROGRESS = 1, /* more changes of this xid, which may yet be withdrawn */
    CHANGELOG_PREPARED = 2,    /* no changes; this xid waits for COMMIT PREPARED */
    CHANGELOG_ROLLED_BACK = 3, /* withdraw this xid's changes from changelog_transaction_kept on */
    CHANGELOG_ABORTED = 4      /* withdraw all of this xid's changes; they may be sent again */
} changelog_outcome;

CHANGELOG_API changelog_outcome changelog_transaction_outcome(const changelog_transaction *txn);
/* The end LSN of the commit; 0 until committed. */
CHANGELOG_API uint64_t changelog_transaction_lsn(const changelog_transaction *txn);
/* 0 for a message sent outside any transaction, and for a snapshot. */
CHANGELOG_API uint32_t changelog_transaction_xid(const changelog_transaction *txn);
/* The commit time in microseconds since 2000-01-01 UTC; false when there is none. */
CHANGELOG_API bool changelog_transaction_time(const changelog_transaction *txn, int64_t *micros);
/* The replication origin; false for local changes. `name` becomes NULL if it has none. */
CHANGELOG_API bool changelog_transaction_origin(const changelog_transaction *txn, const char **name,
                                                uint64_t *origin_lsn);
/* The name given to PREPARE TRANSACTION on a two-phase slot, or NULL. */
CHANGELOG_API const char *changelog_transaction_gid(const changelog_transaction *txn);
/* What the transaction said about itself, as valid JSON on one line, or NULL. */
CHANGELOG_API const char *changelog_transaction_context(const changelog_transaction *txn);
/* For CHANGELOG_ROLLED_BACK, the first seq that is withdrawn. */
CHANGELOG_API uint64_t changelog_transaction_kept(const changelog_transaction *txn);

/* ---- Batches and changes ---------------------------------------------------------------- */

typedef enum changelog_op {
    CHANGELOG_INSERT = 0,
    CHANGELOG_UPDATE = 1,
    CHANGELOG_DELETE = 2,
    CHANGELOG_SNAPSHOT = 3, /* a row of a reload */
    CHANGELOG_TRUNCATE = 4,
    CHANGELOG_MESSAGE = 5,
    CHANGELOG_DDL = 6
} changelog_op;

/* The name that JSON Lines use, such as "insert". */
CHANGELOG_API const char *changelog_op_name(changelog_op op);

/*
 * Changes of one kind to one table, by column. A truncate, message or DDL batch has one row.
 * A batch, with its table, vectors and strings, lives until the reader's next call that yields a
 * transaction, batch or change.
 */
typedef struct changelog_batch changelog_batch;

/* What the WAL held of the old rows. */
typedef enum changelog_old_row {
    CHANGELOG_OLD_NONE = 0, /* nothing: the table has no replica identity, or the row is new */
    CHANGELOG_OLD_KEY = 1,  /* the key; a changed bit means "may have changed" */
    CHANGELOG_OLD_EXACT = 2 /* the whole row; a changed bit is set exactly when the bytes differ */
} changelog_old_row;

enum {
    CHANGELOG_TRUNCATE_CASCADE = 1,
    CHANGELOG_TRUNCATE_RESTART_IDENTITY = 2,
    CHANGELOG_TRUNCATE_CONTINUES = 4 /* the previous change is of the same statement */
};

/* The parts of a DDL change. */
typedef enum changelog_ddl_field {
    CHANGELOG_DDL_ACTION = 0,  /* create, alter, drop, attach or detach */
    CHANGELOG_DDL_COMMAND = 1, /* the command tag, such as ALTER TABLE */
    CHANGELOG_DDL_SCHEMA = 2,
    CHANGELOG_DDL_TABLE = 3,
    CHANGELOG_DDL_PARTITION_SCHEMA = 4, /* NULL unless it concerns one partition of the table */
    CHANGELOG_DDL_PARTITION_TABLE = 5
} changelog_ddl_field;

CHANGELOG_API const changelog_transaction *
changelog_batch_transaction(const changelog_batch *batch);
CHANGELOG_API changelog_op changelog_batch_op(const changelog_batch *batch);
/* NULL for messages and DDL. */
CHANGELOG_API const changelog_table *changelog_batch_table(const changelog_batch *batch);
CHANGELOG_API size_t changelog_batch_rows(const changelog_batch *batch);
/* For each row, its index in the transaction. (lsn, seq) is a change's position. */
CHANGELOG_API const uint64_t *changelog_batch_seqs(const changelog_batch *batch);
CHANGELOG_API changelog_old_row changelog_batch_old_row(const changelog_batch *batch);
/* Never NULL: where there is no such row or column, every state is CHANGELOG_UNKNOWN. */
CHANGELOG_API const changelog_vector *changelog_batch_before(const changelog_batch *batch,
                                                             size_t column);
CHANGELOG_API const changelog_vector *changelog_batch_after(const changelog_batch *batch,
                                                            size_t column);
/*
 * The bytes that the batch took in its frame, before compression. Where transactions of a log share
 * a batch, its bytes and those of its vectors count for the first of them.
 */
CHANGELOG_API size_t changelog_batch_encoded_size(const changelog_batch *batch);

CHANGELOG_API unsigned changelog_batch_truncate_flags(const changelog_batch *batch);
/* "snapshot" or "rewrite" on the truncate that begins a reload; otherwise NULL. */
CHANGELOG_API const char *changelog_batch_truncate_reason(const changelog_batch *batch);
/* A message's prefix, as text, and its content, as bytea. */
CHANGELOG_API changelog_value changelog_batch_message_prefix(const changelog_batch *batch);
CHANGELOG_API changelog_value changelog_batch_message_content(const changelog_batch *batch);
/* NULL for other kinds of change. */
CHANGELOG_API const char *changelog_batch_ddl(const changelog_batch *batch,
                                              changelog_ddl_field field);
/* The id of the table (CHANGELOG_REPORTED) or partition (CHANGELOG_LEAF) that the DDL concerns. */
CHANGELOG_API uint32_t changelog_batch_ddl_id(const changelog_batch *batch,
                                              changelog_relation which);
/* What the table or partition is like after the DDL; NULL if the change does not say. */
CHANGELOG_API const changelog_table *changelog_batch_ddl_table(const changelog_batch *batch);

/* A view of one row of a batch, passed by copy. It lives as long as the batch. */
typedef struct changelog_change {
    const changelog_batch *batch;
    size_t row;
} changelog_change;

CHANGELOG_API changelog_op changelog_change_op(changelog_change change);
CHANGELOG_API const changelog_table *changelog_change_table(changelog_change change);
CHANGELOG_API uint64_t changelog_change_seq(changelog_change change);
CHANGELOG_API changelog_value changelog_change_before(changelog_change change, size_t column);
CHANGELOG_API changelog_value changelog_change_after(changelog_change change, size_t column);

/*
 * Whether a column, or any of several, may have changed. For an update this reads the bitmap;
 * every other change to a table touches all its columns. CHANGELOG_NO_COLUMN counts as changed, so
 * that a misspelled or dropped column hides nothing.
 */
CHANGELOG_API bool changelog_change_touches(changelog_change change, size_t column);
CHANGELOG_API bool changelog_change_touches_any(changelog_change change, const size_t *columns,
                                                size_t count);

/* ---- Rendering -------------------------------------------------------------------------- */

enum {
    CHANGELOG_JSON_TEXT = 1 /* every value is a string, as changelog_value_text gives it */
};

/* A change as one line of formats/jsonl.md, without the newline. */
CHANGELOG_API size_t changelog_change_json(changelog_change change, unsigned flags, char *text,
                                           size_t capacity);
/* Its `before` or `after` object alone. */
CHANGELOG_API size_t changelog_change_row_json(changelog_change change, bool after, unsigned flags,
                                               char *text, size_t capacity);
/* One value as JSON; "" when it is unchanged or unknown. */
CHANGELOG_API size_t changelog_value_json(changelog_value value, unsigned flags, char *text,
                                          size_t capacity);
/* Such as 0/1A2B3C8; at most 17 characters. */
CHANGELOG_API size_t changelog_lsn_text(uint64_t lsn, char *text, size_t capacity);
/* A commit time, such as 2026-03-01T10:00:00.123456Z; at most 39 characters. */
CHANGELOG_API size_t changelog_time_text(int64_t micros, char *text, size_t capacity);

/* ---- Reading ---------------------------------------------------------------------------- */

/*
 * A reader delivers whole committed transactions, once each, in commit order. It drops what a
 * restarted receiver repeats or leaves half written. It keeps a large transaction in an unnamed
 * temporary file until its commit arrives.
 *
 * After an error from one of the `next` functions, they all return that error again.
 */
typedef struct changelog_reader changelog_reader;

/* NULL when out of memory. */
CHANGELOG_API changelog_reader *changelog_reader_new(void);
CHANGELOG_API void changelog_reader_free(changelog_reader *reader);

/*
 * Sets an option, before the first read.
 *
 *   tables, exclude-tables,    As the plugin's options of these names. Filters do not renumber
 *   exclude-columns,           changes. A transaction with no change left is not delivered.
 *   watch-columns
 *   messages                   `off` drops logical messages. Table filters leave them alone.
 *   uncommitted                `on` delivers streamed and prepared transactions as they arrive;
 *                              see changelog_outcome. Their commit then has no changes.
 *   spool-directory            For temporary files. The default is $TMPDIR, or /tmp.
 *   spool-memory               How much to hold before using a file. The default is 8MB.
 *   max-row-size               The largest row to assemble in memory. The default is 4GB.
 */
CHANGELOG_API changelog_status changelog_reader_set(changelog_reader *reader, const char *name,
                                                    const char *value, changelog_error *error);

/*
 * Whether the option watch-columns lets an update through in which only this column changed. The
 * table may come from another reader.
 */
CHANGELOG_API bool changelog_reader_watches(const changelog_reader *reader,
                                            const changelog_table *table, size_t column);

/* Skips transactions that end at or before `lsn`: those that an earlier run has dealt with. */
CHANGELOG_API void changelog_reader_resume(changelog_reader *reader, uint64_t lsn);

/* Receives warnings, such as a watched column that a table lacks. */
typedef void changelog_warning_handler(void *context, const char *message);
CHANGELOG_API void changelog_reader_on_warning(changelog_reader *reader,
                                               changelog_warning_handler *handler, void *context);

/*
 * Input comes from files and descriptors, which read as one stream in the order added, or from
 * changelog_reader_feed; never from both. A file is opened when its turn comes. A descriptor stays
 * the caller's, and `name` stands for it in errors; if it does not block, reads may give
 * CHANGELOG_AGAIN.
 */
CHANGELOG_API changelog_status changelog_reader_add_file(changelog_reader *reader, const char *path,
                                                         changelog_error *error);
CHANGELOG_API changelog_status changelog_reader_add_fd(changelog_reader *reader, int fd,
                                                       const char *name, changelog_error *error);

/* Copies a piece of the stream, of any size. Read until CHANGELOG_AGAIN before feeding more. */
CHANGELOG_API changelog_status changelog_reader_feed(changelog_reader *reader, const void *bytes,
                                                     size_t size, changelog_error *error);
/*
 * The frames of the SQL function pg_changelog_snapshot have no commit. This feeds one, for the
 * `changes` that were fed since the last, at an LSN above that.
 */
CHANGELOG_API changelog_status changelog_reader_feed_commit(changelog_reader *reader, uint64_t lsn,
                                                            uint64_t changes,
                                                            changelog_error *error);
/* Says that nothing more will be fed. */
CHANGELOG_API void changelog_reader_finish(changelog_reader *reader);

/*
 * Moves to the next transaction, skipping what is unread of the current one. Returns CHANGELOG_OK,
 * CHANGELOG_END, CHANGELOG_AGAIN or an error.
 */
CHANGELOG_API changelog_status changelog_reader_next(changelog_reader *reader,
                                                     const changelog_transaction **txn,
                                                     changelog_error *error);

/*
 * The current transaction's changes, in order or as batches; use one or the other within a
 * transaction. Both return CHANGELOG_END after the last. Batches group changes that were
 * interleaved, so use their seqs where order matters.
 */
CHANGELOG_API changelog_status changelog_reader_next_change(changelog_reader *reader,
                                                            changelog_change *change,
                                                            changelog_error *error);
CHANGELOG_API changelog_status changelog_reader_next_batch(changelog_reader *reader,
                                                           const changelog_batch **batch,
                                                           changelog_error *error);

/* The end LSN of the last transaction that was delivered or filtered out; 0 before the first. */
CHANGELOG_API uint64_t changelog_reader_position(const changelog_reader *reader);

/*
 * The LSN that a replication client may report as flushed once everything delivered is durable.
 * Call it after CHANGELOG_AGAIN, with the highest LSN that a keepalive has carried, or 0. It stays
 * behind any prepared transaction that only this reader holds.
 */
CHANGELOG_API uint64_t changelog_reader_confirmable(const changelog_reader *reader,
                                                    uint64_t keepalive_lsn);

/*
 * A field of the latest start frame, as text: "system", "database", "slot", "server_version",
 * "encoding", or the name of a plugin option that was set. NULL when there is none. It lives until
 * the next call of changelog_reader_next.
 */
CHANGELOG_API const char *changelog_reader_source(const changelog_reader *reader, const char *name);

typedef enum changelog_counter {
    CHANGELOG_COUNT_BYTES = 0,       /* of input consumed */
    CHANGELOG_COUNT_FRAMES = 1,      /* whole frames, each with its checksum verified */
    CHANGELOG_COUNT_BODY_BYTES = 2,  /* of their bodies, before compression */
    CHANGELOG_COUNT_CONNECTIONS = 3, /* start frames */
    CHANGELOG_COUNT_REPEATS = 4,     /* transactions dropped because they came before */
    CHANGELOG_COUNT_INTERRUPTED = 5, /* times that a start frame cut a frame or transaction short */
    CHANGELOG_COUNT_CUT_OFF_BYTES = 6, /* after CHANGELOG_END: of a last frame or transaction that
                                          the input holds only in part */
    CHANGELOG_COUNT_UNDECIDED = 7      /* streamed or prepared transactions that have not ended */
} changelog_counter;

CHANGELOG_API uint64_t changelog_reader_count(const changelog_reader *reader,
                                              changelog_counter counter);

#ifdef __cplusplus
}
#endif

#endif
