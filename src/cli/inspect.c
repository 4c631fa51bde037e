/* `changelog inspect`: reads a whole stream, and says what it holds and where the bytes go. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/output.h"
#include "common/program/escape.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "sink/tally.h"

static const char inspect_help[] =
    "changelog inspect verifies a stream's checksums, counts its changes, and shows\n"
    "where the bytes go by table and column.\n"
    "\n"
    "Usage:\n"
    "  changelog inspect SOURCE...\n"
    "\n"
    "A SOURCE is a file, or - for standard input. Several read as one stream.\n"
    "It may also be the folder of a log.\n";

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
    CL_AUTO(cl_buffer) setting = {0};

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
}

static void print_lsn(const char *label, int64_t lsn)
{
    print_text(label, lsn_text((uint64_t)lsn).text);
}

static void print_stamp(const char *label, tally_stamp stamp)
{
    text_format(output_buffer(), "%-20s%s", label, lsn_text(stamp.lsn).text);
    if (stamp.has_time)
        text_format(output_buffer(), "  %s", time_text(stamp.micros).text);
    text_add_char(output_buffer(), '\n');
}

/* Reports each damaged file of the log's own, and returns whether there was none. */
static bool print_log(const char *path)
{
    const changelog_subscriber_state *subscriber;
    changelog_error error;
    changelog_log *log;
    bool sound = true;

    if (changelog_log_open(path, &log, &error) < 0) {
        notice_failure(&error);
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

static void print_report(const changelog_reader *reader, tally *counts, bool whole)
{
    print_source(reader);
    print_frames(reader, whole);
    print_number("Transactions:", counts->transactions);
    if (counts->transactions > 0) {
        print_stamp("First:", counts->first);
        print_stamp("Last:", counts->last);
    }
    text_format(output_buffer(), "%-20s", "Changes:");
    add_changes(output_buffer(), counts->changes);
    tally_sort(counts);
    print_tables(counts);
}

static changelog_status execute_inspect(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(input) from = input_new();
    CL_AUTO(tally) counts = {0};
    char **paths;

    CL_TRY(options_read(argc, argv, (const option_spec[]){{0}}, &paths, error));
    CL_TRY(input_add(&from, paths, 0, error));

    bool sound = from.log == NULL || print_log(from.log);
    changelog_status status = tally_read(&counts, &from, error);
    /* After damage, the counts tell how much can be saved. */
    if (status == CHANGELOG_OK || counts.transactions > 0)
        print_report(from.reader, &counts, status == CHANGELOG_OK);
    CL_TRY(status);
    if (!sound)
        return cl_refuse(error, "%s", "");
    input_report_leftovers(&from);
    return CHANGELOG_OK;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "verify checksums, and show counts and where the bytes go",
    .help = inspect_help,
    .execute = execute_inspect,
};
