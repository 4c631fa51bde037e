/* Logs: reading one, subscribing to it, looking at its state, and writing it. */
#ifndef CHANGELOG_LOG_H
#define CHANGELOG_LOG_H

#include "reader.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Reading a log ---------------------------------------------------------------------- */

/*
 * A log is a folder that one writer appends to and any number of readers share (formats/log.md).
 * A position in it is the end LSN of a transaction, and means "after that transaction". Times are
 * microseconds since 2000-01-01 UTC.
 */
#define CHANGELOG_NO_TIME INT64_MIN

enum {
    CHANGELOG_FOLLOW = 1 /* at the durable end give CHANGELOG_AGAIN, and go on when the log grows */
};

/*
 * Makes a log the reader's only input. Without CHANGELOG_FOLLOW it ends at what is durable now.
 * Reading begins at the oldest transaction or, after changelog_reader_resume, seeks to that
 * position. If retention has removed a transaction that is due, reading fails with
 * CHANGELOG_ERROR_INCOMPLETE; a position beyond the last transaction gives CHANGELOG_ERROR_ORDER.
 */
CHANGELOG_API changelog_status changelog_reader_add_log(changelog_reader *reader, const char *path,
                                                        unsigned flags, changelog_error *error);

/*
 * After CHANGELOG_AGAIN from a followed log, sleeps until it has grown, which gives CHANGELOG_OK.
 * A signal or the end of the timeout gives CHANGELOG_AGAIN. A negative timeout never ends.
 */
CHANGELOG_API changelog_status changelog_reader_wait(changelog_reader *reader, int timeout_ms,
                                                     changelog_error *error);

/* ---- Subscribers ------------------------------------------------------------------------ */

/* A named, durable position in a log, with filters. Retention keeps what it has yet to read. */
typedef struct changelog_subscriber changelog_subscriber;

enum {
    CHANGELOG_CREATE = 1, /* if there is none of this name, make one at the log's start */
    CHANGELOG_REPAIR = 2  /* accept a damaged one, without filters, in order to move or remove it */
};

/*
 * Takes the subscriber for this handle alone; CHANGELOG_ERROR_USAGE if it is in use. A name has 1
 * to 100 ASCII letters, digits, `_`, `-` and `.`, and begins with none of the last two. If this
 * creates it, it has `filters` from the first moment; otherwise they are ignored.
 *
 * The filters are the reader's options tables, exclude-tables, exclude-columns, watch-columns and
 * messages, as a list: name, value, name, value, ..., NULL. A NULL list or value stands for none.
 */
CHANGELOG_API changelog_status changelog_subscriber_open(const char *path, const char *name,
                                                         unsigned flags, const char *const *filters,
                                                         changelog_subscriber **subscriber,
                                                         changelog_error *error);
CHANGELOG_API void changelog_subscriber_close(changelog_subscriber *subscriber);

/* Whether opening it created it. */
CHANGELOG_API bool changelog_subscriber_is_new(const changelog_subscriber *subscriber);
CHANGELOG_API uint64_t changelog_subscriber_position(const changelog_subscriber *subscriber);

/* A filter's value, or NULL. It lives until the filters are set. */
CHANGELOG_API const char *changelog_subscriber_filter(const changelog_subscriber *subscriber,
                                                      const char *name);
/* Replaces all filters, durably and at once. */
CHANGELOG_API changelog_status changelog_subscriber_set_filters(changelog_subscriber *subscriber,
                                                                const char *const *filters,
                                                                changelog_error *error);

/*
 * changelog_reader_add_log with the subscriber's filters and position. A consumer that keeps its
 * position elsewhere first gives that to changelog_subscriber_move.
 */
CHANGELOG_API changelog_status changelog_reader_subscribe(changelog_reader *reader,
                                                          const changelog_subscriber *subscriber,
                                                          unsigned flags, changelog_error *error);

/*
 * Durably records that all up to `lsn` is dealt with; an earlier LSN changes nothing. Between
 * transactions, pass changelog_reader_position, which also covers what the filters dropped. It
 * costs two fsyncs, so call it once for many transactions.
 */
CHANGELOG_API changelog_status changelog_subscriber_acknowledge(changelog_subscriber *subscriber,
                                                                uint64_t lsn,
                                                                changelog_error *error);
/*
 * Sets the position, forwards or back. It fails as reading from there would: with
 * CHANGELOG_ERROR_INCOMPLETE below CHANGELOG_LOG_START, and CHANGELOG_ERROR_ORDER beyond the log.
 */
CHANGELOG_API changelog_status changelog_subscriber_move(changelog_subscriber *subscriber,
                                                         uint64_t lsn, changelog_error *error);
/* Deletes the subscriber. The handle must still be closed. */
CHANGELOG_API changelog_status changelog_subscriber_remove(changelog_subscriber *subscriber,
                                                           changelog_error *error);

/* ---- The state of a log ----------------------------------------------------------------- */

/* What was durable in a log when this was opened. It locks nothing. Its strings live as it does. */
typedef struct changelog_log changelog_log;

CHANGELOG_API changelog_status changelog_log_open(const char *path, changelog_log **log,
                                                  changelog_error *error);
CHANGELOG_API void changelog_log_close(changelog_log *log);

/* LSNs are 0, and times CHANGELOG_NO_TIME, where there is none. Cast an LSN to uint64_t. */
typedef enum changelog_log_figure {
    CHANGELOG_LOG_START = 0,      /* the earliest position; not 0 once retention has removed any */
    CHANGELOG_LOG_FIRST_LSN = 1,  /* of the oldest transaction held */
    CHANGELOG_LOG_FIRST_TIME = 2, /* its commit time */
    CHANGELOG_LOG_LAST_LSN = 3,   /* of the newest transaction */
    CHANGELOG_LOG_LAST_TIME = 4,  /* the latest commit time */
    CHANGELOG_LOG_COMPLETE = 5,   /* as changelog_writer_durable */
    CHANGELOG_LOG_BYTES = 6,
    CHANGELOG_LOG_SEGMENTS = 7,
    CHANGELOG_LOG_HAS_WRITER = 8, /* 1 while a writer has it open */
    CHANGELOG_LOG_SUBSCRIBERS = 9
} changelog_log_figure;

CHANGELOG_API int64_t changelog_log_get(const changelog_log *log, changelog_log_figure figure);
/* "system" or "database"; NULL before the first start frame. */
CHANGELOG_API const char *changelog_log_source(const changelog_log *log, const char *name);
/* What changelog_writer_set_note stored, or NULL. */
CHANGELOG_API const char *changelog_log_note(const changelog_log *log, const char *name);

/*
 * The position just before the first transaction that committed at or after a time.
 * CHANGELOG_ERROR_INCOMPLETE if retention has removed that transaction.
 */
CHANGELOG_API changelog_status changelog_log_find_time(const changelog_log *log, int64_t micros,
                                                       uint64_t *lsn, changelog_error *error);

/* The library owns this, and may add fields at its end. */
typedef struct changelog_subscriber_state {
    const char *name;
    uint64_t position;
    uint64_t lag_bytes;   /* of the log after the position */
    int64_t lag_micros;   /* from `pending_time` to the opening of the log; 0 if it has caught up */
    int64_t pending_time; /* the commit time of the first transaction after the position */
    bool active;          /* some process has it open */
    bool fell_off;        /* retention has removed transactions that it had not read */
    bool damaged;         /* its file is; the position and the lags are then 0 */
    const char *const *filters; /* name, value, name, value, ..., NULL */
} changelog_subscriber_state;

/* In the order of their names; NULL when the index is out of range. */
CHANGELOG_API const changelog_subscriber_state *changelog_log_subscriber(const changelog_log *log,
                                                                         size_t index);

/* ---- Writing a log ---------------------------------------------------------------------- */

/* After a failure of anything but _set, _trim or _pack, a writer can only be closed. */
typedef struct changelog_writer changelog_writer;

/*
 * Opens a log for this writer alone (CHANGELOG_ERROR_USAGE if it has another), and removes whatever
 * was not durable. A missing or empty folder becomes a log that only its owner can read.
 */
CHANGELOG_API changelog_status changelog_writer_open(const char *path, changelog_writer **writer,
                                                     changelog_error *error);
/* Does not sync. */
CHANGELOG_API void changelog_writer_close(changelog_writer *writer);

/*
 *   segment-size   A segment ends with the transaction that takes it past this. Default 16MB.
 *   pack           `on` stores runs of small transactions as blocks, several times smaller.
 *   retain-age     Remove segments last written longer ago than this, such as 90min, 12h or 7d,
 *   retain-size    or the oldest while the log is larger than this, once all subscribers are past.
 *   max-size       Remove the oldest while the log is larger than this, whoever needs them.
 *
 * The last four are `off` by default. Options are not stored.
 */
CHANGELOG_API changelog_status changelog_writer_set(changelog_writer *writer, const char *name,
                                                    const char *value, changelog_error *error);

/*
 * Appends exactly one frame, as the server sent it. A start frame discards an unfinished
 * transaction, and is refused with CHANGELOG_ERROR_ORDER if it names another system or database.
 * Repeated transactions are dropped. Frames of streamed and prepared transactions are refused.
 */
CHANGELOG_API changelog_status changelog_writer_append(changelog_writer *writer, const void *frame,
                                                       size_t size, changelog_error *error);
/* Acts as a start frame with these fields, for a reload that comes before the server's own. */
CHANGELOG_API changelog_status changelog_writer_start(changelog_writer *writer, const char *system,
                                                      const char *database, const char *slot,
                                                      const char *server_version,
                                                      const char *encoding, changelog_error *error);

/*
 * A reload is appended between two transactions as STANDALONE PART frames with xid 0, and their
 * pieces. This commits it, at an LSN above changelog_writer_position and below every transaction
 * that is still to come.
 */
CHANGELOG_API changelog_status changelog_writer_commit(changelog_writer *writer, uint64_t lsn,
                                                       int64_t micros, changelog_error *error);

/*
 * Notes are the writer's own state, as text; NULL stands for none. The next sync stores them,
 * atomically with the transactions. A value lives until that note is set again.
 */
CHANGELOG_API const char *changelog_writer_note(const changelog_writer *writer, const char *name);
CHANGELOG_API changelog_status changelog_writer_set_note(changelog_writer *writer, const char *name,
                                                         const char *value, changelog_error *error);

/*
 * Makes the whole transactions and the notes durable and visible, even in the middle of another
 * transaction. It records that the source has nothing more for the log up to `complete`, which may
 * be 0. It costs two fsyncs; one if only `complete` rose; none if nothing changed.
 */
CHANGELOG_API changelog_status changelog_writer_sync(changelog_writer *writer, uint64_t complete,
                                                     changelog_error *error);
/* The LSN of the last whole transaction, synced or not; 0 in a new log. */
CHANGELOG_API uint64_t changelog_writer_position(const changelog_writer *writer);
/*
 * What may be confirmed to the server, and where to resume: the highest `complete` or LSN of the
 * server's transactions that has been synced. Reloads do not move it.
 */
CHANGELOG_API uint64_t changelog_writer_durable(const changelog_writer *writer);

/* Applies the retention options; call it every few seconds. It never waits for a subscriber. */
CHANGELOG_API changelog_status changelog_writer_trim(changelog_writer *writer,
                                                     changelog_error *error);
/*
 * With the option pack, frequent syncs leave no time for blocks to form. This packs such a segment
 * once it has ended, working a few milliseconds in each call. CHANGELOG_END means that there is
 * nothing to do. After an error, that segment stays as it is.
 */
CHANGELOG_API changelog_status changelog_writer_pack(changelog_writer *writer,
                                                     changelog_error *error);

#ifdef __cplusplus
}
#endif

#endif
