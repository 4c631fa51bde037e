#include "capture/repair/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/point.h"
#include "common/program/escape.h"

enum { TABLE, CAUSE, DUE, RELOADS, REPAIRED, FAILURE, HINT, FIELDS };

static capture_file file_of(const char *log)
{
    return (capture_file){log, "tables", ".repairs1"};
}

static cl_buffer name_of(const ledger_table *table, const server_catalog *found)
{
    const catalog_table *now = catalog_find(found, table->base.id);
    const leaf_entry *part = &table->base;
    cl_buffer name = {0};

    while (part != NULL && part->layout.shape == NULL)
        part = leaf_after(&table->base, part);
    if (now != NULL)
        text_add(&name, now->name.text);
    else if (part != NULL)
        escape_table(&name, part->layout.shape,
                     part == &table->base ? CHANGELOG_LEAF : CHANGELOG_ROOT);
    else
        text_format(&name, "with OID %" PRIu32, table->base.id);
    return text_finish(&name);
}

static void end_line(cl_buffer *text, const changelog_error *failure)
{
    if (failure != NULL)
        escape_controls(text, failure->message, strlen(failure->message));
    text_add_char(text, '\t');
    if (failure != NULL)
        escape_controls(text, failure->hint, strlen(failure->hint));
    text_add_char(text, '\n');
}

static void add_table(cl_buffer *text, const ledger *book, const ledger_table *table,
                      const server_catalog *found)
{
    repair_cause cause = table->efforts.untold;
    bool repeats = table->repairs >= REPEATED_RELOADS;

    if (cause == CAUSE_NONE && ledger_wants_whole(book, table))
        cause = table->due;
    if (cause == CAUSE_NONE && table->doubted != DOUBT_NONE && table->efforts.failure != NULL)
        cause = CAUSE_COUNT;
    if (cause == CAUSE_NONE && !repeats)
        return;

    CL_AUTO(cl_buffer) name = name_of(table, found);
    text_format(text, "%s\t%s\t%d\t%" PRIu32 "\t%" PRId64 "\t", name.text,
                words_for(cause ? cause : table->repaired_cause)->name, cause != CAUSE_NONE,
                repeats ? table->repairs : 0, table->repaired_micros);
    end_line(text, cause ? table->efforts.failure : NULL);
}

changelog_status repair_report_write(const ledger *book, const server_catalog *found,
                                     const changelog_error *watch_failure, cl_buffer *written,
                                     changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};
    capture_file file = file_of(book->path);

    if (watch_failure != NULL) {
        text_add(&text, "\tunwatched\t1\t0\t0\t");
        end_line(&text, watch_failure);
    }
    for (size_t i = 0; i < ledger_count(book); i++)
        add_table(&text, book, ledger_at(book, i), found);
    if (written->data != NULL && strcmp(text_string(&text), written->text) == 0)
        return CHANGELOG_OK;
    CL_TRY(text.size > 0 ? file_write(file, cl_buffer_span(&text), error)
                         : file_remove(file, error));
    written->size = 0;
    text_add(written, text_string(&text));
    text_string(written);
    return CHANGELOG_OK;
}

changelog_status repair_report_read(repair_report *report, const char *log, changelog_error *error)
{
    CL_TRY(CL_MIN(CHANGELOG_OK, file_read(file_of(log), &report->text, error)));
    text_string(&report->text);
    for (char *rest = report->text.text; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        const char *fields[FIELDS];

        for (int i = 0; i < FIELDS; i++)
            fields[i] = strsep(&line, "\t");
        if (fields[HINT] == NULL)
            continue;

        bool is_recent = cl_now() - strtoll(fields[REPAIRED], NULL, 10) < REPEAT_MICROS;
        repair_item item = {
            fields[TABLE],         cause_named(fields[CAUSE]),
            fields[DUE][0] == '1', is_recent ? strtoll(fields[RELOADS], NULL, 10) : 0,
            fields[FAILURE],       fields[HINT]};
        if (!item.due && item.reloads == 0)
            continue;
        report->items = allocated(reallocarray(report->items, report->count + 1, sizeof(item)));
        report->items[report->count++] = item;
    }
    return CHANGELOG_OK;
}

void repair_report_free(repair_report *report)
{
    free(report->items);
    cl_buffer_free(&report->text);
    *report = (repair_report){0};
}

static const char *hint_for(const repair_item *item, bool repair_off)
{
    if (item->hint[0] != '\0')
        return item->hint;
    if (item->reloads > 0 || item->cause == CAUSE_EXCLUSION)
        return words_for(item->cause)->remedy;
    if (!repair_off)
        return "Capture repairs it while it runs.";
    if (item->cause >= CAUSE_MOVED)
        return "Run capture with --repair auto.";
    return "Run capture with --repair auto, or reload the table with \"changelog resnapshot\".";
}

void repair_item_explain(const repair_item *item, bool repair_off, changelog_error *words)
{
    CL_AUTO(cl_buffer) text = {0};
    const char *clause = words_for(item->cause)->clause;

    if (item->cause == CAUSE_UNWATCHED) {
        cl_fail(words, CL_ERROR_REFUSED, item->hint, "capture %s", item->failure);
        return;
    }
    if (item->due)
        text_format(&text, "table %s needs a repair, because %s", item->table, clause);
    else
        text_format(&text, "table %s needs repairs again and again, because %s", item->table,
                    clause);
    if (item->reloads > 0)
        text_format(&text, "; it has been reloaded %" PRId64 " times", item->reloads);
    if (item->failure[0] != '\0')
        text_format(&text, "; the last try failed: %s", item->failure);
    cl_fail(words, CL_ERROR_REFUSED, hint_for(item, repair_off), "%s", text_string(&text));
}
