/* Formats that turn changes into text in a buffer, and what they share. */
#ifndef SINK_PRINTER_H
#define SINK_PRINTER_H

#include "common/program/text.h"
#include "state/description.h"

typedef struct printer_options {
    bool terminal; /* a person reads the output, and no control character may reach it */
    bool color;
    bool text;
    bool raw;
    bool with_triggers;
} printer_options;

/* A format that needs more state begins its own struct with this one. */
typedef struct printer {
    const struct printer_format *format;
    printer_options options;
    const changelog_reader *reader;
    cl_buffer *out;
    cl_buffer value;   /* scratch space for one value's text */
    cl_buffer scratch; /* for the format's own use */
} printer;

/* The subscriber whose changes are printed, and the source of its log. */
typedef struct subscriber_start {
    const char *name;
    uint64_t position;
    uint64_t log_end;
    const char *system;
    const char *slot;
} subscriber_start;

/* Only `change` is required. */
typedef struct printer_format {
    const char *name;
    size_t state_size;
    void (*open)(printer *print);
    void (*close)(printer *print);
    /* Before the first printed change of a transaction. */
    void (*begin)(printer *print, const changelog_transaction *txn);
    /* After a failure it has printed none of the change. */
    changelog_status (*change)(printer *print, changelog_change change, changelog_error *error);
    /* After the last change; `whole` is false when an error cut the transaction short. */
    void (*end)(printer *print, bool whole);
    /* What became of changes that were printed before their commit. */
    void (*outcome)(printer *print, const changelog_transaction *txn);
    /* For a format whose output keeps a subscriber's position: first, and before each save. */
    void (*resume)(printer *print, const subscriber_start *start);
    void (*reach)(printer *print, uint64_t position);
} printer_format;

extern const printer_format jsonl_format;
extern const printer_format csv_format;
extern const printer_format sql_format;

/* The printer appends to `out`, which the caller empties. */
printer *printer_new(const printer_format *format, printer_options options,
                     const changelog_reader *reader, cl_buffer *out);
/* Accepts NULL. */
void printer_free(printer *print);

/* Appends its position, time, xid and the like, for people and on one line. */
void describe_transaction(cl_buffer *out, const changelog_transaction *txn);
/* commit, prepare, rollback (of a part) or abort. */
const char *outcome_name(const changelog_transaction *txn);
/* A truncate's reason and flags as words, such as "cascade"; "" if it has none. */
const char *truncate_detail(const changelog_batch *batch);

#endif
