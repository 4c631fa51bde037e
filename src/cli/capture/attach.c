#include "capture/attach.h"

#include <stdlib.h>

#include "capture/copy.h"
#include "capture/notes.h"
#include "capture/reload.h"
#include "capture/slot.h"
#include "report.h"
#include "server/query.h"

/* These change how rows are packed, and not which rows and columns the log holds. */
static bool only_packs(const char *name)
{
    static const char *const names[] = {"compression", "max-frame-size", "repeat-schemas",
                                        "format-version"};

    for (size_t i = 0; i < CL_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool differs(const plugin_options *a, const plugin_options *b, const char *name)
{
    const char *left = plugin_options_get(a, name);
    const char *right = plugin_options_get(b, name);

    return left && right ? strcmp(left, right) != 0 : left != right;
}

static const char *first_difference(const plugin_options *a, const plugin_options *b)
{
    for (size_t i = 0; i < a->count + b->count; i++) {
        const char *name = i < a->count ? a->items[i].name : b->items[i - a->count].name;

        if (!only_packs(name) && differs(a, b, name))
            return name;
    }
    return NULL;
}

static bool refuse_option(capture *run, const plugin_options *stored, const char *name)
{
    const char *before = plugin_options_get(stored, name);

    if (before != NULL)
        problem_set(&run->failure, "the log was written with the option %s=%s", name, before);
    else
        problem_set(&run->failure, "the log was written without the option %s", name);
    return problem_hint(&run->failure,
                        "Give the same -o options as before, or add --change-options, which "
                        "reloads every table unless --no-snapshot is given too. To add one "
                        "table, use \"changelog resnapshot\".");
}

/* What the given options mean for the log. */
typedef struct verdict {
    bool changed;
    bool tables_changed;
} verdict;

static bool compare_options(capture *run, bool empty, verdict *result)
{
    plugin_options stored = plugin_options_load(note(run, NOTE_OPTIONS));
    const char *name = first_difference(&stored, &run->options);
    bool allowed =
        name == NULL || empty || run->change_options || refuse_option(run, &stored, name);

    *result = (verdict){name != NULL, differs(&stored, &run->options, "tables")};
    plugin_options_free(&stored);
    return allowed;
}

static bool store_options(capture *run)
{
    cl_buffer text = {0};

    plugin_options_store(&run->options, &text);
    bool stored = note_set(run, NOTE_OPTIONS, text.size ? text_string(&text) : NULL);
    cl_buffer_free(&text);
    return stored;
}

/* Until the log holds something, each run may decide anew what it is to hold. */
static bool settle_options(capture *run, PGconn *connection, const slot_state *slot, bool empty)
{
    verdict options;

    if (run->as_before)
        return true;
    if (!compare_options(run, empty, &options))
        return false;
    if (options.changed && slot->exists && !slot->invalidated && !slot_try_options(run, connection))
        return false;
    if (empty || options.changed) {
        bool unfinished = !empty && note(run, NOTE_SNAPSHOT) && !note(run, NOTE_REQUEST);
        bool copying = !run->no_snapshot || unfinished;

        if ((copying && !copy_rehearse(run)) || !reload_all(run, copying))
            return false;
    }
    return store_options(run) &&
           (!options.tables_changed || note_set(run, NOTE_ADDED_TABLES, NULL));
}

static bool check_slot_name(capture *run)
{
    const char *before = note(run, NOTE_SLOT);

    if (before == NULL || strcmp(before, run->slot) == 0 || resume_position(run) == 0)
        return true;
    if (run->accept_gap) {
        notice_warning("the log leaves slot \"%s\"; if that still exists, drop it", before);
        return true;
    }
    problem_set(&run->failure, "the log is fed by slot \"%s\", not \"%s\"", before, run->slot);
    return problem_hint(&run->failure, "Give --slot %s, or change slots with --accept-gap.",
                        before);
}

static bool start_after_gap(capture *run, PGconn *connection, slot_state *slot)
{
    notice_warning("%s; reloading every table", run->failure.error.message);
    if (slot->invalidated) {
        if (!slot_drop(run, connection))
            return false;
        *slot = (slot_state){0};
    }
    return reload_all(run, true) && note_set(run, NOTE_SLOT_START, NULL);
}

static bool note_source(capture *run, const source *server, const slot_state *slot)
{
    if (slot->exists && note(run, NOTE_SLOT_START) == NULL) {
        notice_info("using the existing slot \"%s\" from " LSN_FORMAT, run->slot,
                    LSN_PARTS(slot->confirmed));
        if (!note_format(run, NOTE_SLOT_START, LSN_FORMAT, LSN_PARTS(slot->confirmed)))
            return false;
    }
    return note_set(run, NOTE_SYSTEM, server->system) &&
           note_set(run, NOTE_DATABASE, server->database) && note_set(run, NOTE_SLOT, run->slot) &&
           note_format(run, NOTE_TIMELINE, "%u", server->timeline) && log_sync(run, 0);
}

/* The highest position that the log or a staged copy rests on. */
static bool find_extent(capture *run, uint64_t *extent, bool *empty)
{
    staging staged;
    bool listed = staging_list(run, &staged);

    *extent = staged.count > 0 ? staged.copies[staged.count - 1].lsn : resume_position(run);
    if (*extent < changelog_writer_position(run->writer))
        *extent = changelog_writer_position(run->writer);
    *empty = staged.count == 0 && changelog_writer_position(run->writer) == 0 &&
             changelog_writer_durable(run->writer) == 0;
    free(staged.copies);
    return listed;
}

bool capture_attach(capture *run, PGconn *connection, const source *server)
{
    slot_state slot;
    uint64_t extent;
    bool empty;

    if (!find_extent(run, &extent, &empty) ||
        !source_check(run, connection, server, without_postponement(extent)) ||
        !check_slot_name(run) || !slot_inspect(run, connection, &slot))
        return false;

    bool continues = slot_check_continues(run, &slot);
    problem gap = run->failure;
    if (!(continues || run->accept_gap) || !settle_options(run, connection, &slot, empty))
        return false;
    run->failure = gap;
    if (!(continues || start_after_gap(run, connection, &slot)) || !note_source(run, server, &slot))
        return false;
    run->as_before = true;
    return slot.exists || note(run, NOTE_SNAPSHOT) != NULL ||
           (slot_create(run, connection, &extent) &&
            server_run(connection, &run->failure, "COMMIT"));
}
