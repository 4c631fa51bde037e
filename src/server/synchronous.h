/* Whether the server takes this command's WAL senders for synchronous standbys. */
#ifndef SERVER_SYNCHRONOUS_H
#define SERVER_SYNCHRONOUS_H

#include "server/query.h"

typedef enum synchronous_role {
    SYNCHRONOUS_NO,
    SYNCHRONOUS_SPARE, /* synchronous_standby_names matches, and enough other standbys do too */
    SYNCHRONOUS_NEEDED /* no synchronous commit can end without capture */
} synchronous_role;

changelog_status synchronous_role_of(session *db, synchronous_role *role, changelog_error *error);

#endif
