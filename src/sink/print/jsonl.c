/* JSON Lines. The library renders each change straight into the output buffer. */
#include <inttypes.h>

#include "common/program/escape.h"
#include "sink/print/printer.h"

static changelog_status print_change(printer *print, changelog_change change,
                                     changelog_error *error)
{
    size_t start = print->out->size;

    (void)error;
    text_add_change(print->out, change, print->options.text ? CHANGELOG_JSON_TEXT : 0);
    if (print->options.terminal)
        escape_json_since(print->out, start);
    text_add_char(print->out, '\n');
    return CHANGELOG_OK;
}

static void print_outcome(printer *print, const changelog_transaction *txn)
{
    cl_buffer *out = print->out;
    changelog_outcome outcome = changelog_transaction_outcome(txn);
    const char *gid = changelog_transaction_gid(txn);
    size_t start = out->size;
    int64_t micros;

    text_format(out, "{\"op\":\"%s\",\"xid\":%" PRIu32, outcome_name(txn),
                changelog_transaction_xid(txn));
    if (outcome == CHANGELOG_COMMITTED) {
        text_add(out, ",\"lsn\":\"");
        text_add_lsn(out, changelog_transaction_lsn(txn));
        text_add_char(out, '"');
    }
    if (changelog_transaction_time(txn, &micros)) {
        text_add(out, ",\"time\":\"");
        text_add_time(out, micros);
        text_add_char(out, '"');
    }
    if (outcome == CHANGELOG_ROLLED_BACK)
        text_format(out, ",\"kept\":%" PRIu64, changelog_transaction_kept(txn));
    if (gid != NULL) {
        text_add(out, ",\"gid\":");
        text_add_json(out, cl_span_of(gid), CL_JSON_USUAL);
    }
    escape_json_since(out, start);
    text_add(out, "}\n");
}

const printer_format jsonl_format = {
    .name = "jsonl",
    .state_size = sizeof(printer),
    .change = print_change,
    .outcome = print_outcome,
};
