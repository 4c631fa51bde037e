/*
 * A large load into a table that has never had rows takes half the time if the primary key is built
 * after it. The key is away for one COPY, inside the batch's transaction, so nobody sees that.
 */
#ifndef APPLY_FIRST_LOAD_H
#define APPLY_FIRST_LOAD_H

#include "server/query.h"

/*
 * Drops the key of the table, which is named in SQL, if that is safe. `restore` then holds the
 * statement that makes it again, and is empty otherwise.
 */
changelog_status first_load_drop_key(session *db, const char *table, cl_buffer *restore,
                                     changelog_error *error);

#endif
