/*
 * A source turns what one output plugin sends into frames. The rest of capture knows a plugin only
 * through this interface, so another plugin takes another file in sources/.
 */
#ifndef CAPTURE_SOURCE_H
#define CAPTURE_SOURCE_H

#include "capture/state.h"
#include "server/connection.h"
#include "server/plugin_options.h"

typedef struct source source;

/* One connection that a source reads through. It reads one thing at a time. */
typedef struct channel {
    const source *source;
    session *db;
    const plugin_options *options; /* borrowed */
    enum { READING_TABLE, READING_WINDOW, READING_STREAM } reading;
    server_address *address; /* for further connections */
    struct ledger *book;     /* of the log that a stream goes into; NULL if there is none */
    void *own;               /* the source's */
    cl_buffer shifted;       /* the last frame, if it had to be rewritten */
} channel;

/*
 * The columns of a list of tables. A reload is of a table as the stream reports it: with
 * partition-root, a root and all its leaves. Its rows stand together, and its own comes first.
 */
enum { LISTED_RELOAD, LISTED_RELATION, LISTED_NAME, LISTED_BLOCKS };

/* A new buffer with a list's relations, as an SQL array of OIDs. */
cl_buffer listed_relations(const PGresult *tables);

#define SNAPSHOT_LAST_BLOCK INT64_MAX
/* The SQLSTATE for a table that DDL or TRUNCATE has changed since the snapshot. Take a new one. */
#define SNAPSHOT_OUTDATED "40001"

typedef struct snapshot_range {
    uint32_t relation;
    bool truncate; /* begin with the reload's truncate, in a frame of its own */
    int64_t first_block;
    int64_t end_block;      /* the first that is left out */
    bool accepts_truncated; /* read the table even if it was truncated since the snapshot */
    bool counts_only;       /* the messages need no frames */
} snapshot_range;

typedef struct source_message {
    cl_span frame; /* valid until the next message; may be empty */
    /* In a stream. */
    uint64_t lsn; /* all up to here has been sent; 0 inside a transaction */
    bool wants_reply;
    /* From a table. A frame without changes is a piece of a large row. */
    int64_t changes;
    int64_t blocks_read;
} source_message;

struct source {
    const char *plugin; /* of its slots */
    bool is_stock;      /* it has no rewritten rows, and knows only what publications send */

    /*
     * Once on each channel, outside a transaction and before the three below. It may leave an SQL
     * connection inside one.
     */
    changelog_status (*prepare)(channel *from, changelog_error *error);
    /* Fails as copying all tables would for a bad option or a missing privilege. */
    changelog_status (*rehearse)(channel *from, changelog_error *error);
    /* Sends the query for the list of the tables that the options select. */
    changelog_status (*describe)(channel *from, changelog_error *error);
    /* Begins to read rows as the channel's transaction sees them. */
    changelog_status (*snapshot)(channel *from, snapshot_range range, changelog_error *error);

    /* Begins to read the transactions whose commit begins before `end`, and leaves the slot. */
    changelog_status (*peek)(channel *from, const char *slot, uint64_t end, changelog_error *error);
    /* Begins the stream of the transactions that end after `lsn`. */
    changelog_status (*follow)(channel *from, const char *slot, uint64_t lsn,
                               changelog_error *error);

    /* It never waits, and gives CHANGELOG_AGAIN instead. Only a stream has no CHANGELOG_END. */
    changelog_status (*next)(channel *from, source_message *message, changelog_error *error);
    /* Frees the channel's `own`, which is not NULL. */
    void (*release)(void *own);
};

extern const source pg_changelog_source;
extern const source pgoutput_source;
/* Sets `*chosen` to the log's own source, unless it is set. Fails if there is no such source. */
changelog_status source_of_log(const capture_state *state, const source **chosen,
                               changelog_error *error);
/* By its plugin's name, or "" for the default. NULL for any other. */
const source *source_named(const char *plugin);

/* Connects a channel whose source and options are set. */
changelog_status channel_open(channel *from, server_address *address, server_mode mode,
                              changelog_error *error);
/* Closes its connection. It can be opened again. */
void channel_free(channel *from);
/* The same for a channel that has only borrowed its connection. */
void channel_release(channel *from);

/* The source's `next`, with the log's position in each commit. */
changelog_status channel_next(channel *from, source_message *message, changelog_error *error);

/* `describe` and `next`, with the wait, for callers that have nothing else to do. */
changelog_status channel_await_tables(channel *from, PGresult **tables, changelog_error *error);
changelog_status channel_await_next(channel *from, source_message *message, changelog_error *error);

#endif
