/* Whether the server takes this command's WAL senders for synchronous standbys. */
#ifndef CLI_SERVER_SYNCHRONOUS_H
#define CLI_SERVER_SYNCHRONOUS_H

#include "server/problem.h"

typedef enum synchronous_role {
    SYNCHRONOUS_NO,
    SYNCHRONOUS_SPARE, /* synchronous_standby_names matches, and enough other standbys do too */
    SYNCHRONOUS_NEEDED /* no synchronous commit can end without capture */
} synchronous_role;

bool synchronous_role_of(PGconn *connection, synchronous_role *role, problem *failure);

#endif
