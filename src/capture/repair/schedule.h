/* Which of the tables that need a reload or a count may have it now. */
#ifndef CAPTURE_SCHEDULE_H
#define CAPTURE_SCHEDULE_H

#include "capture/reload/plan.h"
#include "capture/repair/watch.h"

/* When the first of them may, on the clock of clock_ms; INT64_MAX if none ever will. */
int64_t schedule_next_ms(const capture *run);
/* Adds those that may to `leaves`. It asks the server, on the idle connection of the watch. */
changelog_status schedule_choose(watch *eye, chosen_leaves *leaves, changelog_error *error);

/* What became of a table's turn. */
void schedule_reloaded(ledger_table *table, int64_t took_ms);
/* `failure` is NULL if a later snapshot is all that it takes. */
void schedule_failed(ledger *book, ledger_table *table, const changelog_error *failure);
/* `rows` is the count, with what the log has added since its snapshot at `position`. */
void schedule_counted(ledger *book, ledger_table *table, int64_t rows, uint64_t position);

#endif
