/* `changelog cat`: takes the changes between two bounds from a source to a printer. */
#include "cat_options.h"
#include "command.h"
#include "output.h"
#include "report.h"
#include "source.h"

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
    if (!format->change(state->print, change))
        return FAIL;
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
    const bound *until = &state->options.until;

    if (!state->started && !bound_is_passed(&state->options.since, txn, BOUND_LAST_SEQ))
        return bound_is_passed(until, txn, 0) ? STOP : GO_ON;

    progress result = print_changes(state, txn);
    /* A pipe may never bring another transaction, so do not wait for one past the bound. */
    if (result == GO_ON && until->kind == BOUND_POSITION &&
        changelog_transaction_lsn(txn) >= until->lsn)
        return STOP;
    return result;
}

static int print_stream(cat *state)
{
    const changelog_transaction *txn;
    progress result = GO_ON;

    while (result == GO_ON) {
        changelog_status status = source_next(&state->input, &txn);

        if (status == CHANGELOG_END) {
            source_note_end(&state->input);
            break;
        }
        result = status < 0 ? FAIL : print_transaction(state, txn);
    }
    return result == FAIL ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_cat(int argc, char **argv)
{
    cat state = {0};

    source_init(&state.input);

    int status = cat_options_parse(&state.options, state.input.reader, argc, argv);
    if (status == EXIT_SUCCESS)
        status = source_add(&state.input, argv[0], argc - optind, argv + optind);
    if (status == EXIT_SUCCESS) {
        state.started = state.options.since.kind == BOUND_NONE;
        state.print = printer_new(state.options.format, state.options.print, state.input.reader);
        status = print_stream(&state);
        printer_free(state.print);
    }
    source_free(&state.input);
    return status;
}

const command cat_command = {
    .name = "cat",
    .summary = "print changes as a table, JSON Lines, CSV or SQL",
    .help = cat_help,
    .run = run_cat,
};
