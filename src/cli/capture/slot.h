/* The slot, and whether it goes on exactly where the log ends. */
#ifndef CLI_CAPTURE_SLOT_H
#define CLI_CAPTURE_SLOT_H

#include "capture/capture.h"

#define SLOT_IN_USE "55006" /* the SQLSTATE */

typedef struct slot_state {
    bool exists;
    bool invalidated;
    uint64_t confirmed;
} slot_state;

/* Fails if the slot is in use, or is not one that capture could read. */
bool slot_inspect(capture *run, PGconn *connection, slot_state *slot);

/* False, with the refusal, if changes between the log and the slot are gone. */
bool slot_check_continues(capture *run, const slot_state *slot);
/* The same after reading has begun, since somebody else may have moved the slot just before. */
bool slot_check_unmoved(capture *run, PGconn *connection);

/* Lets the plugin judge the given options, without reading any change. */
bool slot_try_options(capture *run, PGconn *connection);

/* Creates it, as snapshot_begin does, and durably notes its start. */
bool slot_create(capture *run, PGconn *connection, uint64_t *lsn);
bool slot_drop(capture *run, PGconn *connection);

/* Whether the server would accept the name. Such a name needs no quoting. */
bool slot_name_is_valid(const char *name);

#endif
