#include "sink/apply/reports.h"

#include <inttypes.h>

#include "common/program/escape.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"

enum { COUNTS_MS = 5000, PROGRESS_MS = 200 };

static cl_buffer name_of(const copied_table *leaf)
{
    cl_buffer name = {0};

    if (leaf->base.layout.shape != NULL)
        escape_table(&name, leaf->base.layout.shape, CHANGELOG_LEAF);
    else if (leaf->place.name != NULL)
        escape_qualified(&name, leaf->place.schema, leaf->place.name);
    return text_finish(&name);
}

static void report_gaps(apply_sink *apply)
{
    const target *copy = &apply->copy;
    health gaps = {0};

    for (size_t i = 0; i < copy->rules.leaves.count; i++) {
        copied_table *leaf = target_entry(copy, i);
        changelog_error gap;

        if (leaf->gap == NULL)
            continue;

        CL_AUTO(cl_buffer) name = name_of(leaf);
        cl_fail(&gap, CL_ERROR_REFUSED,
                "Its next reload mends that. If \"changelog status\" shows none as due, run "
                "\"changelog resnapshot\" for the table.",
                "the copy of table %s is incomplete: %s", name.text, leaf->gap);
        health_set(&gaps, leaf->base.id, &gap);
        if (leaf->has_new_gap)
            notice_warning("%s", gap.message);
        leaf->has_new_gap = false;
    }
    sink_report_gaps(&apply->base, &gaps);
}

void report_commit(apply_sink *apply)
{
    target *copy = &apply->copy;

    for (size_t i = 0; i < target_touched_count(copy); i++) {
        const copied_table *leaf = target_touched(copy, i);

        if (leaf->new_conflicts == 0)
            continue;

        CL_AUTO(cl_buffer) name = name_of(leaf);
        notice_warning(
            "table %s had %s: a row was missing or there already, and the source has won",
            name.text, count_text((uint64_t)leaf->new_conflicts, "conflict").text);
        apply->counted_at = 0;
    }
    if (copy->has_new_gaps)
        report_gaps(apply);
    copy->has_new_gaps = false;
}

void report_views(apply_sink *apply, const health *broken)
{
    apply->copy.views_tended_at = clock_ms();
    sink_report_extras(&apply->base, broken);
}

/* The target has the numbers, so a failure to store them here is only a warning. */
void report_counts(apply_sink *apply, bool now)
{
    const subscription *own = &apply->base.subscription;
    changelog_error error;

    if (!now && clock_ms() - apply->counted_at < COUNTS_MS)
        return;
    apply->counted_at = clock_ms();
    if (memcmp(&apply->committed_counts, &apply->reported_counts, sizeof(sink_counts)) == 0)
        return;
    apply->reported_counts = apply->committed_counts;
    if (counts_write(own->log, own->name, &apply->reported_counts, &error) != CHANGELOG_OK)
        notice_warning("%s", error.message);
}

void report_progress(apply_sink *apply)
{
    CL_AUTO(cl_buffer) line = {0};
    int64_t changes = apply->counts.changes - apply->first_counts.changes;

    if (apply->show_progress == NULL || clock_ms() - apply->shown_at < PROGRESS_MS)
        return;
    apply->shown_at = clock_ms();
    text_format(&line, "applying: %s, at %s", count_text((uint64_t)changes, "change").text,
                lsn_text(CL_MAX(apply->copy.position, apply->base.reached)).text);
    if (apply->base.batch_changes > 0 && apply->last_commit_micros != 0)
        text_format(&line, ", %s behind",
                    duration_text(CL_MAX(cl_now() - apply->last_commit_micros, 0)).text);
    apply->show_progress(text_string(&line));
}

void report_end(apply_sink *apply)
{
    int64_t changes = apply->committed_counts.changes - apply->first_counts.changes;

    if (apply->show_progress != NULL)
        apply->show_progress(NULL);
    if (!apply->has_run)
        return;
    report_counts(apply, true);
    notice_info("applied %s in %s, up to %s", count_text((uint64_t)changes, "change").text,
                duration_text(1000 * (clock_ms() - apply->began_at)).text,
                lsn_text(apply->stored_position).text);
}
