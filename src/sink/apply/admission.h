/* Connects to the target, and makes sure that this log, and this process, may write to it. */
#ifndef APPLY_ADMISSION_H
#define APPLY_ADMISSION_H

#include "server/connection.h"
#include "sink/apply/store.h"
#include "sink/subscription.h"

/* Fills in a zeroed `followed`, but not its filters. */
changelog_status admission_read_log(const char *path, followed_log *followed,
                                    changelog_error *error);
/* `has_run` says that this process has had the target before, so that its lock may be our own. */
changelog_status admission_connect(target *copy, server_address *address, const subscription *own,
                                   uint64_t holder, bool has_run, changelog_error *error);
/* Begins a transaction with the settings that values and statements need. */
changelog_status admission_begin(target *copy, const char *modes, changelog_error *error);

#endif
