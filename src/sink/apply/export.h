/* Reads a target's rows under one snapshot, while apply may be writing to it. */
#ifndef APPLY_EXPORT_H
#define APPLY_EXPORT_H

#include "server/connection.h"
#include "state/held_copy.h"

held_copy target_as_copy(server_address *address);

#endif
