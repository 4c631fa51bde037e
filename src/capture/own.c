#include "capture/own.h"

#include "capture/rewrite.h"

/* A START frame in the middle of a connection would make readers forget its descriptions. */
static changelog_status begin(own_transaction *txn, changelog_error *error)
{
    intake *log = txn->log;

    txn->begun = true;
    if (log->started)
        return CHANGELOG_OK;

    CL_AUTO(plugin_options) options = capture_state_options(&log->state);
    CL_AUTO(cl_buffer) frame = {0};
    return intake_append(log, start_frame(txn->server, log->state.slot, &options, &frame), error);
}

static changelog_status take_frame(void *context, cl_span frame, changelog_error *error)
{
    own_transaction *txn = context;

    CL_TRY(begin(txn, error));
    return intake_append(txn->log, frame, error);
}

void own_open(own_transaction *txn, intake *log, const server_identity *server)
{
    *txn = (own_transaction){.log = log, .server = server};
    composer_open(&txn->changes, take_frame, txn);
}

changelog_status own_make_way(own_transaction *txn, changelog_error *error)
{
    CL_TRY(composer_flush(&txn->changes, error));
    return begin(txn, error);
}

changelog_status own_commit(own_transaction *txn, uint64_t position, int64_t micros,
                            changelog_error *error)
{
    CL_TRY(composer_flush(&txn->changes, error));
    return txn->begun ? intake_commit(txn->log, position, micros, error) : CHANGELOG_OK;
}

void own_transaction_free(own_transaction *txn)
{
    composer_free(&txn->changes);
}
