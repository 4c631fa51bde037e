/*
 * The target's stream tables. changelog-views has compiled their SQL and stored it in the target,
 * so apply only says when that is to run. formats/views.md specifies the functions that it calls.
 */
#ifndef APPLY_VIEWS_H
#define APPLY_VIEWS_H

#include "sink/apply/target.h"
#include "sink/health.h"

/*
 * Comes first in a transaction that writes rows. It waits for a stream table that is being created
 * or dropped, and holds off any other until the commit.
 */
changelog_status views_begin(target *copy, changelog_error *error);
/* Comes after the transaction's last row. Fills the zeroed `broken`. */
changelog_status views_refresh(target *copy, health *broken, changelog_error *error);
/* Has those recomputed that read a user's type, because its values now mean something else. */
changelog_status views_doubt_types(target *copy, changelog_error *error);

#endif
