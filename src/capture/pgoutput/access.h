/* Which tables there are to copy, and through which table the role may read each. */
#ifndef PGOUTPUT_ACCESS_H
#define PGOUTPUT_ACCESS_H

#include "capture/catalog/reading.h"

/* Sends the query for a source's list of tables. */
changelog_status access_send_listing(session *db, reading *all, changelog_error *error);
/* Fails for the first table that could not be copied. */
changelog_status access_check_all(session *db, reading *all, changelog_error *error);

enum {
    ACCESS_NAME = 1,
    ACCESS_THROUGH, /* NULL if there is no way */
    ACCESS_WHOLE,   /* the grant is on the table, and so covers its system columns */
    ACCESS_SECURED,
    ACCESS_ROOT,
    ACCESS_SCHEMA_GRANT,
    ACCESS_FILTER, /* of the publications, or NULL */
    ACCESS_BOUNDS  /* of a partition that is read through another table, or NULL */
};

/* Sends the query for those columns. `before` is statements that end in a semicolon. */
changelog_status access_send(session *db, const full_table *full, const char *before,
                             changelog_error *error);
/* Fails, with the statement that would help, unless that row of the answer allows a copy. */
changelog_status access_judge(session *db, const PGresult *answer, int row, changelog_error *error);

#endif
