/* `changelog inspect`: reads a whole stream, and says what it holds and where the bytes go. */
#include <inttypes.h>

#include "command.h"
#include "common/program/escape.h"
#include "output.h"
#include "report.h"
#include "sink/tally.h"
#include "source.h"

static const char inspect_help[] =
    "changelog inspect verifies a stream's checksums, counts its changes, and shows\n"
    "where the bytes go by table and column.\n"
    "\n"
    "Usage:\n"
    "  changelog inspect SOURCE...\n"
    "\n"
    "A SOURCE is a file, or - for standard input. Several read as one stream.\n"
    "It may also be the folder of a log.\n";

typedef struct inspection {
    source input;
    tally counts;
    uint64_t transactions;
    cl_buffer first; /* the position and time of the first transaction */
    cl_buffer last;
} inspection;

static void set_stamp(cl_buffer *stamp, const changelog_transaction *txn)
{
    int64_t micros;

    stamp->size = 0;
    text_add_lsn(stamp, changelog_transaction_lsn(txn));
    if (changelog_transaction_time(txn, &micros)) {
        text_add(stamp, "  ");
        text_add_time(stamp, micros);
    }
}

static changelog_status count_transaction(inspection *state, const changelog_transaction *txn)
{
    const changelog_batch *batch;
    changelog_status status;
    changelog_error error;

    if (state->transactions++ == 0)
        set_stamp(&state->first, txn);
    set_stamp(&state->last, txn);
    while ((status = changelog_reader_next_batch(state->input.reader, &batch, &error)) ==
           CHANGELOG_OK)
        tally_add(&state->counts, batch);
    if (status < 0)
        report_failure(&error);
    return status;
}

/* Returns false after an error. */
static bool count_stream(inspection *state)
{
    const changelog_transaction *txn;
    changelog_status status;

    while ((status = source_next(&state->input, &txn)) == CHANGELOG_OK)
        if (count_transaction(state, txn) < 0)
            return false;
    return status == CHANGELOG_END;
}

static void print_text(const char *label, const char *text)
{
    if (text == NULL || text[0] == '\0')
        return;
    text_format(output_buffer(), "%-20s", label);
    escape_controls(output_buffer(), text, strlen(text));
    text_add_char(output_buffer(), '\n');
}

static void print_number(const char *label, uint64_t number)
{
    text_format(output_buffer(), "%-20s%" PRIu64 "\n", label, number);
}

static void print_source(const changelog_reader *reader)
{
    static const char *const options[] = {
        "compression",    "row-image",       "max-frame-size", "repeat-schemas", "tables",
        "exclude-tables", "exclude-columns", "watch-columns",  "publications",   "partition-root",
        "rewrites",       "origin",          "messages",       "streaming",
    };
    cl_buffer setting = {0};

    print_text("Database:", changelog_reader_source(reader, "database"));
    print_text("Slot:", changelog_reader_source(reader, "slot"));
    print_text("System:", changelog_reader_source(reader, "system"));
    print_text("Server version:", changelog_reader_source(reader, "server_version"));
    print_text("Encoding:", changelog_reader_source(reader, "encoding"));
    for (size_t i = 0; i < CL_LENGTH(options); i++) {
        const char *value = changelog_reader_source(reader, options[i]);

        if (value == NULL)
            continue;
        setting.size = 0;
        text_format(&setting, "%s=%s", options[i], value);
        print_text("Option:", text_string(&setting));
    }
    cl_buffer_free(&setting);
}

static void print_lsn(const char *label, int64_t lsn)
{
    text_format(output_buffer(), "%-20s", label);
    text_add_lsn(output_buffer(), (uint64_t)lsn);
    text_add_char(output_buffer(), '\n');
}

/* Returns false if the log's own files are damaged. */
static bool print_log(const char *path)
{
    const changelog_subscriber_state *subscriber;
    changelog_error error;
    changelog_log *log;
    bool sound = true;

    if (changelog_log_open(path, &log, &error) < 0) {
        report_failure(&error);
        return false;
    }
    print_number("Segments:", (uint64_t)changelog_log_get(log, CHANGELOG_LOG_SEGMENTS));
    if (changelog_log_get(log, CHANGELOG_LOG_START) != 0)
        print_lsn("Removed up to:", changelog_log_get(log, CHANGELOG_LOG_START));
    print_lsn("Complete up to:", changelog_log_get(log, CHANGELOG_LOG_COMPLETE));
    print_number("Subscribers:", (uint64_t)changelog_log_get(log, CHANGELOG_LOG_SUBSCRIBERS));
    for (size_t i = 0; (subscriber = changelog_log_subscriber(log, i)) != NULL; i++) {
        if (subscriber->damaged) {
            notice_error("the position of subscriber \"%s\" is damaged", subscriber->name);
            notice_hint("Move or remove it with \"changelog subscribers\".");
            sound = false;
        }
    }
    changelog_log_close(log);
    return sound;
}

static void print_frames(const changelog_reader *reader, bool whole)
{
    static const struct {
        const char *label;
        changelog_counter counter;
        bool shown_at_zero;
    } lines[] = {
        {"Bytes read:", CHANGELOG_COUNT_BYTES, true},
        {"Uncompressed:", CHANGELOG_COUNT_BODY_BYTES, true},
        {"Frames:", CHANGELOG_COUNT_FRAMES, true},
        {"Connections:", CHANGELOG_COUNT_CONNECTIONS, true},
        {"Interrupted:", CHANGELOG_COUNT_INTERRUPTED, false},
        {"Repeats dropped:", CHANGELOG_COUNT_REPEATS, false},
        {"Undecided:", CHANGELOG_COUNT_UNDECIDED, false},
        {"Bytes cut off:", CHANGELOG_COUNT_CUT_OFF_BYTES, false},
    };

    print_text("Checksums:",
               whole ? "all verified" : "verified up to the error, as are the counts");
    for (size_t i = 0; i < CL_LENGTH(lines); i++) {
        uint64_t count = changelog_reader_count(reader, lines[i].counter);

        if (count > 0 || lines[i].shown_at_zero)
            print_number(lines[i].label, count);
    }
}

/* Such as "3 (2 insert, 1 delete)". */
static void add_changes(cl_buffer *out, const uint64_t changes[TALLY_OPS])
{
    const char *separator = " (";
    uint64_t total = 0;

    for (int op = 0; op < TALLY_OPS; op++)
        total += changes[op];
    text_format(out, "%" PRIu64, total);
    for (int op = 0; op < TALLY_OPS; op++) {
        if (changes[op] == 0)
            continue;
        text_format(out, "%s%" PRIu64 " %s", separator, changes[op],
                    changelog_op_name((changelog_op)op));
        separator = ", ";
    }
    text_add(out, total > 0 ? ")\n" : "\n");
}

static void add_share(cl_buffer *out, uint64_t bytes, uint64_t total)
{
    text_format(out, "%12" PRIu64 "  %5.1f%%  ", bytes,
                total > 0 ? 100.0 * (double)bytes / (double)total : 0.0);
}

static void print_tables(const tally *counts)
{
    cl_buffer *out = output_buffer();

    if (counts->table_count > 0)
        text_format(out, "\nEncoded changes before compression:\n%12s  %6s  %s\n", "bytes", "share",
                    "table and column");
    for (size_t i = 0; i < counts->table_count && output_drain(); i++) {
        const table_tally *table = counts->tables[i];

        add_share(out, table->bytes, counts->bytes);
        text_format(out, "%s  changes: ", table->name);
        add_changes(out, table->changes);
        for (size_t j = 0; j < table->column_count; j++) {
            add_share(out, table->columns[j].bytes, counts->bytes);
            text_format(out, "  %s %s\n", table->columns[j].name, table->columns[j].type);
        }
    }
}

static void print_report(inspection *state, bool whole)
{
    print_source(state->input.reader);
    print_frames(state->input.reader, whole);
    print_number("Transactions:", state->transactions);
    print_text("First:", text_string(&state->first));
    print_text("Last:", text_string(&state->last));
    text_format(output_buffer(), "%-20s", "Changes:");
    add_changes(output_buffer(), state->counts.changes);
    tally_sort(&state->counts);
    print_tables(&state->counts);
}

static int inspect_stream(inspection *state)
{
    bool sound = state->input.log == NULL || print_log(state->input.log);
    bool whole = count_stream(state);

    /* After damage, the counts tell how much can be saved. */
    if (whole || state->transactions > 0)
        print_report(state, whole);
    if (!whole || !sound)
        return EXIT_FAILURE;
    source_note_end(&state->input);
    return EXIT_SUCCESS;
}

static int run_inspect(int argc, char **argv)
{
    static const struct option no_options[] = {{0}};
    inspection state = {0};

    if (command_next_option(argc, argv, ":", no_options) != OPTION_END)
        return EXIT_USAGE;
    source_init(&state.input);

    int status = source_add(&state.input, argv[0], argc - optind, argv + optind);
    if (status == EXIT_SUCCESS)
        status = inspect_stream(&state);
    tally_free(&state.counts);
    cl_buffer_free(&state.first);
    cl_buffer_free(&state.last);
    source_free(&state.input);
    return status;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "verify checksums, and show counts and where the bytes go",
    .help = inspect_help,
    .run = run_inspect,
};
