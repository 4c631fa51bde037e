/* The tables that need a repair, or need one often. Capture keeps them in a file, for status. */
#ifndef CAPTURE_REPORT_H
#define CAPTURE_REPORT_H

#include "capture/repair/ledger.h"

/* So many reloads, each within REPEAT_MICROS of the last, make a table one that repeats. */
enum { REPEATED_RELOADS = 3 };
#define REPEAT_MICROS (INT64_C(24) * 3600 * 1000000)

typedef struct repair_item {
    const char *table; /* safe to print; "" for CAUSE_UNWATCHED */
    repair_cause cause;
    bool due;
    int64_t reloads;     /* 0 unless it repeats */
    const char *failure; /* why it is not repaired, or "" */
    const char *hint;
} repair_item;

/* Zeroed is empty. */
typedef struct repair_report {
    repair_item *items;
    size_t count;
    cl_buffer text;
} repair_report;

changelog_status repair_report_read(repair_report *report, const char *log, changelog_error *error);
void repair_report_free(repair_report *report);
/* An item as a message and a hint. */
void repair_item_explain(const repair_item *item, bool repair_off, changelog_error *words);

/* `watch_failure` may be NULL. `written` holds the file's text, and spares writing it again. */
changelog_status repair_report_write(const ledger *book, const server_catalog *found,
                                     const changelog_error *watch_failure, cl_buffer *written,
                                     changelog_error *error);

#endif
