/* Compares a look at the catalogs with the ledger, and decides what each table needs. */
#ifndef CAPTURE_JUDGE_H
#define CAPTURE_JUDGE_H

#include "capture/repair/watch.h"
#include "compose/composer.h"

/* Records the tables as they are when a log begins, changes its options or first gets a ledger. */
changelog_status judge_survey(ledger *book, const server_catalog *found, changelog_error *error);

/*
 * Marks the tables that need a reload or a count, and adds the DDL changes that readers lack to
 * `out`. Without `out`, it marks those tables too. The ledger must have read all that the look
 * includes. A table of which it has read more is left to the next look, and the ledger stirred.
 */
changelog_status judge_look(ledger *book, const look *seen, composer *out, changelog_error *error);

/* Adds only the drops, of every table that is not in `found`. */
changelog_status judge_departures(ledger *book, const server_catalog *found, composer *out,
                                  changelog_error *error);

#endif
