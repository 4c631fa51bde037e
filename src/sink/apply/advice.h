/* Hints for the target's refusals. The server's own are for someone who has typed the statement. */
#ifndef APPLY_ADVICE_H
#define APPLY_ADVICE_H

#include "server/session.h"

/* Replaces the hint of the error that the session's last statement gave, if there is a better one.
 */
void advice_add(const session *db, changelog_error *error);

#endif
