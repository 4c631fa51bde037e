/* New rows by binary COPY. One COPY may take many sets of rows, while the server works on them. */
#ifndef APPLY_COPY_IN_H
#define APPLY_COPY_IN_H

#include "sink/apply/binding.h"
#include "sink/apply/net.h"

bool copy_in_is_possible(const binding *bound);
/* Until copy_in_end, the connection takes nothing else. */
changelog_status copy_in_begin(session *db, const binding *bound, changelog_error *error);
/* Sends those of the rows that are new. A failure shows at the end. */
void copy_in_rows(session *db, const binding *bound, const net_rows *net);
changelog_status copy_in_end(session *db, changelog_error *error);

#endif
