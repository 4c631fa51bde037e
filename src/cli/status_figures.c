/* The status, for programs. JSON and Prometheus show the same figures under the same names. */
#include <inttypes.h>
#include <time.h>

#include "capture/whole/store.h"
#include "cli/output.h"
#include "cli/status.h"
#include "common/program/escape.h"
#include "common/program/units.h"
#include "sink/health.h"

typedef enum figure_kind { FIGURE_FLAG, FIGURE_NUMBER, FIGURE_MICROS, FIGURE_LSN } figure_kind;

typedef struct figure {
    const char *name;
    figure_kind kind;
    int64_t value; /* or UNKNOWN_AMOUNT */
    const char *help;
} figure;

/* It ends at the first without a name. */
typedef struct figures {
    figure items[11];
} figures;

static figures slot_figures(const status_report *status)
{
    const slot_state *slot = &status->slot;
    bool usable = slot->ours && !slot->lost;

    return (figures){{
        {"exists", FIGURE_FLAG, slot->ours, "Whether the database has this pg_changelog slot."},
        {"active", FIGURE_FLAG, usable && slot->pid != 0, "Whether the slot is being read."},
        {"lost", FIGURE_FLAG, slot->lost || status->gap,
         "Whether the slot is invalidated, or has moved past the log."},
        {"confirmed_lsn", FIGURE_LSN,
         usable ? (int64_t)subject_lsn(&status->about, slot->confirmed) : UNKNOWN_AMOUNT, NULL},
        {"lag_bytes", FIGURE_NUMBER, usable ? slot->lag_bytes : UNKNOWN_AMOUNT,
         "WAL after the slot's confirmed position."},
        {"lag_seconds", FIGURE_MICROS, usable ? status->lag_micros : UNKNOWN_AMOUNT,
         "Upper bound on the age of the oldest change that is not in the log."},
        {"retained_bytes", FIGURE_NUMBER, usable ? slot->retained_bytes : UNKNOWN_AMOUNT,
         "WAL that the slot keeps on the server."},
        {"room_bytes", FIGURE_NUMBER, usable ? slot->room_bytes : UNKNOWN_AMOUNT,
         "WAL that can be written before max_slot_wal_keep_size is reached."},
    }};
}

static figures log_figures(const status_report *status)
{
    const subject *about = &status->about;
    const changelog_log *log = about->log;
    int64_t due = 0;
    int64_t repeated = 0;

    for (size_t i = 0; i < status->repairs.count; i++) {
        due += status->repairs.items[i].due;
        repeated += status->repairs.items[i].reloads > 0;
    }
    return (figures){{
        {"active", FIGURE_FLAG, changelog_log_get(log, CHANGELOG_LOG_HAS_WRITER),
         "Whether capture has the log open."},
        {"snapshot_pending", FIGURE_FLAG, about->state.reload != RELOAD_NONE,
         "Whether capture has yet to copy some table."},
        {"retrying", FIGURE_FLAG, status->retrying,
         "Whether capture is trying again after a failure."},
        {"repairs_due", FIGURE_NUMBER, due, "Tables whose copies differ from them until a repair."},
        {"repairs_repeated", FIGURE_NUMBER, repeated, "Tables that are reloaded again and again."},
        {"size_bytes", FIGURE_NUMBER, changelog_log_get(log, CHANGELOG_LOG_BYTES),
         "Size of the log."},
        {"whole_rows_bytes", FIGURE_NUMBER, kept_store_size(about->path),
         "Size of the rows that --whole-rows keeps."},
        {"segments", FIGURE_NUMBER, changelog_log_get(log, CHANGELOG_LOG_SEGMENTS),
         "Files that the log's changes are in."},
        {"last_lsn", FIGURE_LSN, changelog_log_get(log, CHANGELOG_LOG_LAST_LSN), NULL},
    }};
}

static figures subscriber_figures(const subject *about, const changelog_subscriber_state *reader)
{
    bool known = !reader->damaged;
    sink_counts counts = {UNKNOWN_AMOUNT, UNKNOWN_AMOUNT};
    CL_AUTO(health) problems = {0};
    changelog_error ignored;

    counts_read(about->path, reader->name, &counts);
    health_read(about->path, reader->name, &problems, &ignored);
    health_clear(&problems, WHOLE_SINK);
    return (figures){{
        {"active", FIGURE_FLAG, reader->active, "Whether a process has the subscriber open."},
        {"lost", FIGURE_FLAG, reader->fell_off || reader->damaged,
         "Whether retention has removed changes that it had not read, or it is damaged."},
        {"position", FIGURE_LSN, known ? (int64_t)reader->position : UNKNOWN_AMOUNT, NULL},
        {"lag_bytes", FIGURE_NUMBER, known ? (int64_t)reader->lag_bytes : UNKNOWN_AMOUNT,
         "Size of the log after the subscriber's position."},
        {"lag_seconds", FIGURE_MICROS, known ? reader->lag_micros : UNKNOWN_AMOUNT,
         "Age of the oldest transaction that the subscriber has not read."},
        {"tables_aside", FIGURE_NUMBER, (int64_t)problems.count,
         "Tables that it has set aside, or whose copies are incomplete."},
        {"applied_changes", FIGURE_NUMBER, counts.changes, "Changes that apply has committed."},
        {"conflicts", FIGURE_NUMBER, counts.conflicts,
         "Rows that apply has found missing in its target, or there already."},
    }};
}

static void add_number(cl_buffer *out, const figure *item)
{
    if (item->kind == FIGURE_MICROS)
        text_format(out, "%.3f", (double)item->value / MICROS_PER_SECOND);
    else
        text_format(out, "%" PRId64, item->value);
}

static void add_json_string(cl_buffer *out, const char *text)
{
    size_t start = out->size;

    text_add_json(out, cl_span_of(text), CL_JSON_USUAL);
    escape_json_since(out, start);
}

/* A label must be UTF-8, and has no escapes for control characters. */
static void add_label(cl_buffer *out, const char *text)
{
    text_add_char(out, '"');
    for (size_t size = strlen(text), at = 0; at < size;) {
        character next = character_at(text + at, size - at);

        if (next.code == '"' || next.code == '\\')
            text_add_char(out, '\\');
        if (next.class == CHARACTER_PLAIN)
            text_add_bytes(out, text + at, next.size);
        else
            text_add(out, "\xef\xbf\xbd");
        at += next.size;
    }
    text_add_char(out, '"');
}

static void add_object(cl_buffer *out, const char *key, const char *name, figures list)
{
    text_format(out, "{\"%s\":", key);
    add_json_string(out, name);
    for (const figure *item = list.items; item->name != NULL; item++) {
        text_format(out, ",\"%s\":", item->name);
        if (item->value == UNKNOWN_AMOUNT)
            text_add(out, "null");
        else if (item->kind == FIGURE_FLAG)
            text_add(out, item->value ? "true" : "false");
        else if (item->kind == FIGURE_LSN)
            add_json_string(out, lsn_text((uint64_t)item->value).text);
        else
            add_number(out, item);
    }
    text_add_char(out, '}');
}

static void add_repair(cl_buffer *out, const repair_item *item)
{
    text_add(out, "{\"table\":");
    add_json_string(out, item->table);
    text_format(out, ",\"cause\":\"%s\",\"due\":%s,\"reloads\":%" PRId64 "}",
                words_for(item->cause)->name, item->due ? "true" : "false", item->reloads);
}

void status_print_json(const status_report *status)
{
    const subject *about = &status->about;
    const changelog_subscriber_state *reader;
    cl_buffer *out = output_buffer();

    text_format(out, "{\"ok\":%s,\"problems\":[", status->problem_count ? "false" : "true");
    for (size_t i = 0; i < status->problem_count; i++) {
        text_add(out, i > 0 ? "," : "");
        add_json_string(out, status->problems[i].message);
    }
    text_format(out, "],\"slot\":%s", status->reached ? "" : "null");
    if (status->reached)
        add_object(out, "name", about->slot, slot_figures(status));
    text_format(out, ",\"log\":%s", about->log ? "" : "null");
    if (about->log != NULL)
        add_object(out, "path", about->path, log_figures(status));
    text_add(out, ",\"subscribers\":[");
    for (size_t i = 0; (reader = subject_subscriber(about, i)) != NULL; i++) {
        text_add(out, i > 0 ? "," : "");
        add_object(out, "name", reader->name, subscriber_figures(about, reader));
    }
    text_add(out, "],\"repairs\":[");
    for (size_t i = 0; i < status->repairs.count; i++) {
        text_add(out, i > 0 ? "," : "");
        add_repair(out, &status->repairs.items[i]);
    }
    text_add(out, "]}\n");
}

/* `subscriber` is NULL for the figures of anything else. */
static void add_sample(const subject *about, const char *group, const figure *item,
                       const char *subscriber, bool first)
{
    const char *const labels[][2] = {
        {"slot", about->slot}, {"log", about->path}, {"subscriber", subscriber}};
    cl_buffer *out = output_buffer();

    if (item->kind == FIGURE_LSN)
        return;
    if (first)
        text_format(out, "# HELP changelog_%s_%s %s\n# TYPE changelog_%s_%s gauge\n", group,
                    item->name, item->help, group, item->name);
    if (item->value == UNKNOWN_AMOUNT)
        return;
    text_format(out, "changelog_%s_%s{", group, item->name);
    for (size_t i = 0; i < CL_LENGTH(labels); i++) {
        if (labels[i][1] == NULL)
            continue;
        text_format(out, "%s%s=", out->text[out->size - 1] == '{' ? "" : ",", labels[i][0]);
        add_label(out, labels[i][1]);
    }
    text_add(out, "} ");
    add_number(out, item);
    text_add_char(out, '\n');
}

static void add_samples(const subject *about, const char *group, figures list)
{
    for (const figure *item = list.items; item->name != NULL; item++)
        add_sample(about, group, item, NULL, true);
}

void status_print_prometheus(const status_report *status)
{
    const subject *about = &status->about;
    const changelog_subscriber_state *reader;

    add_samples(
        about, "status",
        (figures){{
            {"up", FIGURE_FLAG, status->log_only ? about->log != NULL : status->reached,
             "Whether the log and the server could be read."},
            {"ok", FIGURE_FLAG, status->problem_count == 0,
             "Whether nothing is broken or past a threshold."},
            {"timestamp_seconds", FIGURE_NUMBER, time(NULL), "When these figures were taken."},
        }});
    if (status->reached)
        add_samples(about, "slot", slot_figures(status));
    if (about->log != NULL)
        add_samples(about, "log", log_figures(status));
    /* The samples of one metric must stand together. */
    for (size_t item = 0; item < CL_LENGTH((figures){0}.items); item++) {
        for (size_t i = 0; (reader = subject_subscriber(about, i)) != NULL; i++) {
            figures list = subscriber_figures(about, reader);

            if (list.items[item].name != NULL)
                add_sample(about, "subscriber", &list.items[item], reader->name, i == 0);
        }
    }
}
