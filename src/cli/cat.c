/* `changelog cat`: takes the changes between two bounds from a source to a printer. */
#include <errno.h>
#include <unistd.h>

#include "cat_options.h"
#include "command.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "output.h"
#include "report.h"
#include "server/plugin_options.h"
#include "source.h"

enum { SAVE_INTERVAL_MS = 500 };

typedef enum progress {
    GO_ON,
    STOP, /* nothing more is wanted, or nothing more can be written */
    FAIL  /* reported already */
} progress;

typedef struct cat {
    cat_options options;
    source input;
    printer *print;
    /*
     * Commit times can step backwards. A bound therefore cuts the stream once, at the first change
     * past it, so that what is printed has no holes.
     */
    bool started;
    uint64_t printed; /* all up to this position is in the output, or was filtered out */
    int64_t saved_at;
    bool script_on_pipe; /* a subscriber's SQL goes to a program that may refuse it */
} cat;

static progress print_change(cat *state, const changelog_transaction *txn, changelog_change change,
                             bool *begun)
{
    const printer_format *format = state->options.format;
    uint64_t seq = changelog_change_seq(change);

    if (bound_is_passed(&state->options.until, txn, seq))
        return STOP;
    if (!state->started && !bound_is_passed(&state->options.since, txn, seq))
        return GO_ON;
    state->started = true;
    if (!*begun && format->begin != NULL)
        format->begin(state->print, txn);
    *begun = true;

    changelog_error error;
    if (format->change(state->print, change, &error) != CHANGELOG_OK) {
        report_failure(&error);
        return FAIL;
    }
    return output_drain() ? GO_ON : STOP;
}

static progress print_changes(cat *state, const changelog_transaction *txn)
{
    const printer_format *format = state->options.format;
    changelog_status status = CHANGELOG_OK;
    progress result = GO_ON;
    changelog_change change;
    changelog_error error;
    bool begun = false;

    while (result == GO_ON && (status = changelog_reader_next_change(state->input.reader, &change,
                                                                     &error)) == CHANGELOG_OK)
        result = print_change(state, txn, change, &begun);
    if (status < 0) {
        report_failure(&error);
        result = FAIL;
    }

    if (begun && format->end != NULL)
        format->end(state->print, result != FAIL);
    if (!begun && result == GO_ON && state->options.uncommitted &&
        changelog_transaction_outcome(txn) != CHANGELOG_IN_PROGRESS)
        format->outcome(state->print, txn);
    return result;
}

static progress print_transaction(cat *state, const changelog_transaction *txn)
{
    const cl_point *until = &state->options.until;

    if (!state->started && !bound_is_passed(&state->options.since, txn, CL_LAST_SEQ))
        return bound_is_passed(until, txn, 0) ? STOP : GO_ON;

    progress result = print_changes(state, txn);
    if (result == GO_ON)
        state->printed = changelog_transaction_lsn(txn);
    /* A pipe may never bring another transaction, so do not wait for one past the bound. */
    if (result == GO_ON && until->kind == CL_POINT_POSITION &&
        changelog_transaction_lsn(txn) >= until->lsn)
        return STOP;
    return result;
}

/*
 * psql reads on only when it has run all that it read before. So if it takes an empty line that
 * follows the script, it has applied the script.
 */
static bool script_was_taken(void)
{
    if (!output_await_reader())
        return false;
    text_add_char(output_buffer(), '\n');
    return output_await_reader();
}

/* Saves the subscriber's position, after making sure of the output up to there. */
static progress save_position(cat *state)
{
    changelog_subscriber *subscriber = state->input.subscriber;
    changelog_error error;

    state->saved_at = clock_ms();
    if (subscriber == NULL || state->printed <= changelog_subscriber_position(subscriber))
        return GO_ON;
    if (state->options.format->reach != NULL)
        state->options.format->reach(state->print, state->printed);
    if (state->script_on_pipe && !script_was_taken()) {
        notice_warning("the script's reader has left, so subscriber \"%s\" stays at %s",
                       state->options.subscriber,
                       lsn_text(changelog_subscriber_position(subscriber)).text);
        state->printed = 0;
        return STOP;
    }
    if (!output_flush())
        return STOP;
    /* Pipes and terminals cannot be synced. */
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS) {
        notice_error("could not sync standard output: %s", strerror(errno));
        state->printed = 0;
        return FAIL;
    }
    if (changelog_subscriber_acknowledge(subscriber, state->printed, &error) == CHANGELOG_OK)
        return GO_ON;
    report_failure(&error);
    state->printed = 0;
    return FAIL;
}

/* Whether the log is known to get nothing more up to the position that --until gives. */
static bool has_reached_until(const cat *state)
{
    const cl_point *until = &state->options.until;
    changelog_log *log;

    if (until->kind != CL_POINT_POSITION)
        return false;
    if (state->printed >= until->lsn)
        return true;
    if (changelog_log_open(state->input.log, &log, NULL) < 0)
        return false;

    bool reached = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_COMPLETE) >= until->lsn &&
                   (uint64_t)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN) <= state->printed;
    changelog_log_close(log);
    return reached;
}

static progress wait_for_log(cat *state)
{
    changelog_error error;

    if (!output_flush() || has_reached_until(state))
        return STOP;
    if (changelog_reader_wait(state->input.reader, SAVE_INTERVAL_MS, &error) < 0) {
        report_failure(&error);
        return FAIL;
    }

    /* A consumer that has left, as `head` does, is noticed even though the log is quiet. */
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) > 0 ? STOP : GO_ON;
}

static progress take_step(cat *state)
{
    const changelog_transaction *txn;
    changelog_status status = source_next(&state->input, &txn);

    if (status < 0)
        return FAIL;
    if (status == CHANGELOG_OK)
        return print_transaction(state, txn);
    state->printed = changelog_reader_position(state->input.reader);
    if (status == CHANGELOG_AGAIN)
        return wait_for_log(state);
    source_note_end(&state->input);
    return STOP;
}

static const char *note_or_empty(const changelog_log *log, const char *name)
{
    const char *value = changelog_log_note(log, name);

    return value ? value : "";
}

static progress resume_script(cat *state)
{
    const char *name = state->options.subscriber;
    uint64_t position = changelog_subscriber_position(state->input.subscriber);
    changelog_error error;
    changelog_log *log;

    if (changelog_log_open(state->input.log, &log, &error) != CHANGELOG_OK) {
        report_failure(&error);
        return FAIL;
    }
    state->script_on_pipe = output_is_pipe();
    if (state->script_on_pipe) {
        notice_warning("a pipe cannot acknowledge that the changes were applied");
        notice_hint("If they were not, go back with: changelog subscribers --log DIR move %s %s",
                    name, lsn_text(position).text);
    }

    subscriber_start start = {name, position,
                              (uint64_t)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN),
                              note_or_empty(log, NOTE_SYSTEM), note_or_empty(log, NOTE_SLOT)};
    state->options.format->resume(state->print, &start);
    changelog_log_close(log);
    return GO_ON;
}

static int print_stream(cat *state)
{
    progress result = GO_ON;

    if (state->input.subscriber != NULL && state->options.format->resume != NULL)
        result = resume_script(state);
    if (state->input.follow || state->input.subscriber != NULL)
        stop_on_signals();
    while (result == GO_ON && !stop_requested()) {
        result = take_step(state);
        if (result == GO_ON && state->input.subscriber != NULL &&
            clock_ms() - state->saved_at >= SAVE_INTERVAL_MS)
            result = save_position(state);
    }
    return save_position(state) == FAIL || result == FAIL ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int open_sources(cat *state, int count, char **paths)
{
    const cat_options *options = &state->options;
    source *input = &state->input;
    changelog_error error;
    int status;

    input->follow = options->follow;
    if ((options->follow || options->subscriber != NULL) &&
        (count != 1 || strcmp(paths[0], "-") == 0 ||
         (access(paths[0], F_OK) == 0 && !source_is_log(paths[0]))))
        return report_usage("cat", "%s needs the folder of a log as the only source",
                            options->follow ? "--follow" : "--subscriber");
    if (options->uncommitted &&
        changelog_reader_set(input->reader, "uncommitted", "on", &error) < 0)
        return report_failure(&error);
    if (options->subscriber != NULL)
        status =
            subscription_open(paths[0], options->subscriber, &options->filters, &input->subscriber);
    else
        status = filters_apply(&options->filters, input->reader);
    if (status == EXIT_SUCCESS)
        status = source_add(input, "cat", count, paths);
    return status == EXIT_SUCCESS ? source_seek(input, &options->since) : status;
}

static int run_cat(int argc, char **argv)
{
    cat state = {.saved_at = clock_ms()};

    source_init(&state.input);

    int status = cat_options_parse(&state.options, argc, argv);
    if (status == EXIT_SUCCESS)
        status = open_sources(&state, argc - optind, argv + optind);
    if (status == EXIT_SUCCESS) {
        state.started = state.options.since.kind == CL_POINT_NONE;
        state.print = printer_new(state.options.format, state.options.print, state.input.reader,
                                  output_buffer());
        status = print_stream(&state);
        printer_free(state.print);
    }
    filters_free(&state.options.filters);
    source_free(&state.input);
    return status;
}

const command cat_command = {
    .name = "cat",
    .summary = "print changes as a table, JSON Lines, CSV or SQL",
    .help = cat_help,
    .run = run_cat,
};
