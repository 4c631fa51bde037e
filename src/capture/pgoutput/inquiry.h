/* A second connection, for what pgoutput does not say. Its functions wait for the server. */
#ifndef PGOUTPUT_INQUIRY_H
#define PGOUTPUT_INQUIRY_H

#include "capture/catalog/reading.h"
#include "capture/visibility.h"
#include "server/connection.h"
#include "server/identity.h"

/* Set the first group, and leave the rest zero. It must not be moved afterwards. */
typedef struct inquiry {
    server_address *address;
    const plugin_options *options;
    server_identity server; /* that it must lead to; zeroed for any */

    session *db;
    catalog_rows rows;
    reading catalog;
    PGresult *probe; /* as of the rows; NULL before there are any */
    int64_t read_ms;
    visibility view;  /* of the last snapshot that showed these rows */
    void *characters; /* a tsearch tree, for recode.h */
} inquiry;

/* Makes sure that there is a `db`. */
changelog_status inquiry_connect(inquiry *ask, changelog_error *error);
/* Has `catalog` show the present. That is cheap if nothing has changed. */
changelog_status inquiry_refresh(inquiry *ask, changelog_error *error);
/*
 * Has `catalog` show a table as it was at the end of a transaction that the stream has sent, or
 * later. It gives CHANGELOG_END if the transaction stays invisible, as it does while it waits for a
 * synchronous standby, and may have altered the table.
 */
changelog_status inquiry_reach(inquiry *ask, commit_mark txn, uint32_t table,
                               changelog_error *error);
void inquiry_free(inquiry *ask);

#endif
