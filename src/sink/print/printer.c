#include "sink/print/printer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/escape.h"

printer *printer_new(const printer_format *format, printer_options options,
                     const changelog_reader *reader, cl_buffer *out)
{
    printer *print = allocated(calloc(1, format->state_size));

    print->format = format;
    print->options = options;
    print->reader = reader;
    print->out = out;
    if (format->open != NULL)
        format->open(print);
    return print;
}

void printer_free(printer *print)
{
    if (print == NULL)
        return;
    if (print->format->close != NULL)
        print->format->close(print);
    cl_buffer_free(&print->value);
    cl_buffer_free(&print->scratch);
    free(print);
}

static void add_attribute(cl_buffer *out, const char *label, const char *text)
{
    if (text == NULL)
        return;
    text_format(out, "  %s ", label);
    escape_controls(out, text, strlen(text));
}

void describe_transaction(cl_buffer *out, const changelog_transaction *txn)
{
    const char *origin;
    uint64_t origin_lsn;
    int64_t micros;

    if (changelog_transaction_outcome(txn) == CHANGELOG_COMMITTED)
        text_add_lsn(out, changelog_transaction_lsn(txn));
    else
        text_add(out, "uncommitted");
    if (changelog_transaction_time(txn, &micros)) {
        text_add(out, "  ");
        text_add_time(out, micros);
    }
    if (changelog_transaction_xid(txn) != 0)
        text_format(out, "  xid %" PRIu32, changelog_transaction_xid(txn));
    if (changelog_transaction_origin(txn, &origin, &origin_lsn))
        add_attribute(out, "origin", origin != NULL ? origin : "(unnamed)");
    add_attribute(out, "gid", changelog_transaction_gid(txn));
    add_attribute(out, "context", changelog_transaction_context(txn));
}

const char *outcome_name(const changelog_transaction *txn)
{
    switch (changelog_transaction_outcome(txn)) {
    case CHANGELOG_COMMITTED:
        return "commit";
    case CHANGELOG_PREPARED:
        return "prepare";
    case CHANGELOG_ROLLED_BACK:
        return "rollback";
    case CHANGELOG_ABORTED:
        return "abort";
    default:
        return "unknown";
    }
}

const char *truncate_detail(const changelog_batch *batch)
{
    const char *reason = changelog_batch_truncate_reason(batch);
    unsigned flags = changelog_batch_truncate_flags(batch);

    if (reason != NULL)
        return reason;
    if (flags & CHANGELOG_TRUNCATE_RESTART_IDENTITY)
        return flags & CHANGELOG_TRUNCATE_CASCADE ? "restart identity, cascade"
                                                  : "restart identity";
    return flags & CHANGELOG_TRUNCATE_CASCADE ? "cascade" : "";
}
