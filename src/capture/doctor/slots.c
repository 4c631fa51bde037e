/* Doctor's checks of capture's own slot, and for slots that keep WAL for nobody. */
#include "capture/doctor/checks.h"
#include "common/program/units.h"

static changelog_status check_own_slot(checkup *doctor, changelog_error *error)
{
    subject *about = &doctor->about;
    slot_state slot;

    CL_TRY(subject_read_slot(about, &slot, error));

    uint64_t end = subject_log_end(about);
    if (slot.exists && !slot.ours) {
        finding(doctor, SEVERITY_ERROR, "slot \"%s\" is not a %s slot of this database",
                about->slot, about->source->plugin);
        finding_explain(doctor, "Choose another name, and capture will create it.");
    } else if (slot.lost || (end != 0 && (!slot.exists || slot.confirmed > end))) {
        finding(doctor, SEVERITY_ERROR, "slot \"%s\" %s", about->slot,
                slot.lost     ? "is invalidated"
                : slot.exists ? "has moved past the end of the log"
                              : "is gone");
        finding_explain(doctor,
                        "Changes are lost. \"changelog capture --accept-gap\" reloads the tables "
                        "and goes on.");
    } else {
        finding(doctor, SEVERITY_OK, "slot \"%s\" %s", about->slot,
                slot.exists ? "is usable" : "does not exist yet");
    }
    return CHANGELOG_OK;
}

enum { NAME, KIND, RETAINED, LOST, IDLE_SINCE, DATABASE };

/* A slot that is synchronized from the primary is never active, and cannot be dropped. */
static const char idle_query[] =
    "SELECT slot_name, coalesce(plugin, 'physical'), "
    " greatest(" WAL_END_SQL " - restart_lsn, 0), wal_status = 'lost', "
    " left(to_jsonb(s) ->> 'inactive_since', 19), database "
    "FROM pg_replication_slots AS s "
    "WHERE NOT active AND to_jsonb(s) ->> 'synced' IS DISTINCT FROM 'true' ORDER BY 1";

static void report_idle_slot(checkup *doctor, const PGresult *idle, int row)
{
    const char *name = PQgetvalue(idle, row, NAME);
    CL_AUTO(cl_buffer) text = {0};

    text_format(&text, "slot \"%s\" (%s", name, PQgetvalue(idle, row, KIND));
    if (!PQgetisnull(idle, row, DATABASE))
        text_format(&text, ", database \"%s\"", PQgetvalue(idle, row, DATABASE));
    if (!PQgetisnull(idle, row, IDLE_SINCE))
        text_format(&text, ", idle since %s", PQgetvalue(idle, row, IDLE_SINCE));
    if (result_flag(idle, row, LOST)) {
        finding(doctor, SEVERITY_WARNING, "%s) is invalidated", text_string(&text));
        finding_explain(doctor, "It can never be read again.");
    } else {
        finding(doctor, SEVERITY_WARNING, "%s) is not being read, and keeps %s of WAL",
                text_string(&text), size_text(result_number(idle, row, RETAINED)).text);
        finding_explain(doctor,
                        "Its consumer may only be paused. Drop it only if that will never come "
                        "back: what it has not read is then lost.");
    }
    finding_fix(doctor, "SELECT pg_drop_replication_slot('%s')", name);
}

changelog_status check_slots(checkup *doctor, changelog_error *error)
{
    const char *own = doctor->about.slot;
    AUTO_RESULT *idle = NULL;
    bool any = false;

    if (own != NULL)
        CL_TRY(check_own_slot(doctor, error));
    CL_TRY(server_query(doctor->about.from.db, &idle, error, "%s", idle_query));
    for (int row = 0; row < PQntuples(idle); row++) {
        if (own != NULL && strcmp(own, PQgetvalue(idle, row, NAME)) == 0)
            continue;
        report_idle_slot(doctor, idle, row);
        any = true;
    }
    if (!any)
        finding(doctor, SEVERITY_OK, "no slot is abandoned");
    return CHANGELOG_OK;
}
