/* A transaction of capture's own, which touches the log only once it has something in it. */
#ifndef CAPTURE_OWN_H
#define CAPTURE_OWN_H

#include "capture/intake.h"
#include "compose/composer.h"

/* Zeroed can be freed. It must not be moved once it is open. */
typedef struct own_transaction {
    intake *log;
    const server_identity *server;
    composer changes;
    bool begun;
} own_transaction;

void own_open(own_transaction *txn, intake *log, const server_identity *server);
/* Call this before appending frames to the log directly. */
changelog_status own_make_way(own_transaction *txn, changelog_error *error);
/* It does not sync. An empty transaction is left out. */
changelog_status own_commit(own_transaction *txn, uint64_t position, int64_t micros,
                            changelog_error *error);
void own_transaction_free(own_transaction *txn);

#endif
