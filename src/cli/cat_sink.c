/* After a failed write these callbacks return CHANGELOG_END, and output_finish reports it. */
#include "cli/cat_sink.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/output.h"
#include "common/program/notice.h"
#include "common/program/units.h"

enum { SAVE_INTERVAL_MS = 500 };

static const char *note_or_empty(const changelog_log *log, const char *name)
{
    const char *value = changelog_log_note(log, name);

    return value ? value : "";
}

static changelog_status resume_script(cat_sink *cat, changelog_error *error)
{
    const subscription *own = &cat->base.subscription;
    uint64_t position = subscription_position(own);
    changelog_log *log;

    CL_TRY(changelog_log_open(own->log, &log, error));
    cat->script_on_pipe = output_is_pipe();
    if (cat->script_on_pipe) {
        notice_warning("a pipe cannot acknowledge that the changes were applied");
        notice_hint("If they were not, go back with: changelog subscribers --log DIR move %s %s",
                    own->name, lsn_text(position).text);
    }

    subscriber_start start = {own->name, position,
                              (uint64_t)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN),
                              note_or_empty(log, "system"), note_or_empty(log, "slot")};
    cat->format->resume(cat->print, &start);
    changelog_log_close(log);
    return CHANGELOG_OK;
}

static changelog_status start_printing(sink *base, changelog_error *error)
{
    cat_sink *cat = (cat_sink *)base;

    base->pace = (sink_pace){.batch_ms = SAVE_INTERVAL_MS, .quiet_ms = SAVE_INTERVAL_MS};
    cat->print = printer_new(cat->format, cat->options, base->input.reader, output_buffer());
    if (base->subscription.name != NULL && cat->format->resume != NULL)
        return resume_script(cat, error);
    return CHANGELOG_OK;
}

static void print_begin(sink *base, const changelog_transaction *txn)
{
    cat_sink *cat = (cat_sink *)base;

    if (cat->format->begin != NULL)
        cat->format->begin(cat->print, txn);
}

static changelog_status print_change(sink *base, changelog_change change, changelog_error *error)
{
    cat_sink *cat = (cat_sink *)base;

    CL_TRY(cat->format->change(cat->print, change, error));
    return output_drain() ? CHANGELOG_OK : CHANGELOG_END;
}

static void print_end(sink *base, bool whole)
{
    cat_sink *cat = (cat_sink *)base;

    if (cat->format->end != NULL)
        cat->format->end(cat->print, whole);
}

static void print_outcome(sink *base, const changelog_transaction *txn)
{
    cat_sink *cat = (cat_sink *)base;

    if (base->uncommitted && changelog_transaction_outcome(txn) != CHANGELOG_IN_PROGRESS)
        cat->format->outcome(cat->print, txn);
}

/*
 * psql reads on only when it has run all that it read before. So if it takes an empty line that
 * follows the script, it has applied the script.
 */
static bool await_script(void)
{
    if (!output_await_reader())
        return false;
    text_add_char(output_buffer(), '\n');
    return output_await_reader();
}

static changelog_status sync_output(sink *base, const sink_position *reached,
                                    changelog_error *error)
{
    cat_sink *cat = (cat_sink *)base;

    if (reached->lsn == base->committed)
        return CHANGELOG_OK;
    if (cat->format->reach != NULL)
        cat->format->reach(cat->print, reached->lsn);
    if (cat->script_on_pipe && !await_script()) {
        notice_warning("the script's reader has left, so subscriber \"%s\" stays at %s",
                       base->subscription.name, lsn_text(base->committed).text);
        return CHANGELOG_END;
    }
    if (!output_flush())
        return CHANGELOG_END;
    /* Pipes and terminals cannot be synced. */
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS)
        return cl_fail_errno(error, NULL, "could not sync standard output");
    return CHANGELOG_OK;
}

static changelog_status flush_output(sink *base, changelog_error *error)
{
    (void)error;
    if (!output_flush())
        return CHANGELOG_END;
    /* A consumer that has left, as `head` does, is noticed even though the log is quiet. */
    if (base->follow && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) > 0)
        return CHANGELOG_END;
    return CHANGELOG_OK;
}

static void stop_printing(sink *base)
{
    printer_free(((cat_sink *)base)->print);
}

const sink_type cat_sink_type = {
    .start = start_printing,
    .begin = print_begin,
    .change = print_change,
    .end = print_end,
    .outcome = print_outcome,
    .commit = sync_output,
    .idle = flush_output,
    .close = stop_printing,
};
