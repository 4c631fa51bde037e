/* Puts staged copies into the log. */
#ifndef CAPTURE_COMMIT_H
#define CAPTURE_COMMIT_H

#include "capture/reload/sequel.h"

/*
 * Commits the copies that were made at the start of the log's slot, if nothing has come since, and
 * drops the tables that are not in `found` with them. It lists `staged` anew.
 */
changelog_status commit_first_copies(capture *run, const server_identity *server,
                                     const server_catalog *found, staging *staged,
                                     changelog_error *error);

/*
 * Removes the copies that the log cannot take, because their tables have been reshaped since, and
 * leaves `rest` with the sequels of just the others. The ledger must have caught up. `spoiled` gets
 * the tables.
 */
changelog_status commit_prepare(capture *run, const server_catalog *found, staging *staged,
                                sequel *rest, id_list *spoiled, changelog_error *error);
/* Then commits them all at the log's end, as one transaction. It took `took_ms` to make them. */
changelog_status commit_copies(capture *run, const server_identity *server, staging *staged,
                               sequel *rest, int64_t micros, int64_t took_ms,
                               changelog_error *error);

/* Durably records how many copies wait. With none, a reload of all tables or for a request is over.
 */
changelog_status record_staged(capture *run, size_t count, uint64_t complete,
                               changelog_error *error);

#endif
