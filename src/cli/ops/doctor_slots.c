/* Doctor's checks of capture's own slot, and for slots that keep WAL for nobody. */
#include "common/program/units.h"
#include "ops/doctor.h"
#include "server/query.h"

static bool check_own_slot(checkup *doctor)
{
    target *subject = &doctor->subject;
    slot_state slot;

    if (!target_read_slot(subject, &slot, &doctor->failure) ||
        !target_read_log(subject, &doctor->failure))
        return false;

    uint64_t end = subject->log ? target_log_end(subject) : 0;
    if (slot.exists && !slot.ours) {
        finding(doctor, SEVERITY_ERROR, "slot \"%s\" is not a pg_changelog slot of this database",
                subject->slot);
        finding_explain("Choose another name, and capture will create it.");
    } else if (slot.lost || (end != 0 && (!slot.exists || slot.confirmed > end))) {
        finding(doctor, SEVERITY_ERROR, "slot \"%s\" %s", subject->slot,
                slot.lost     ? "is invalidated"
                : slot.exists ? "has moved past the end of the log"
                              : "is gone");
        finding_explain("Changes are lost. \"changelog capture --accept-gap\" reloads the tables "
                        "and goes on.");
    } else {
        finding(doctor, SEVERITY_OK, "slot \"%s\" %s", subject->slot,
                slot.exists ? "is usable" : "does not exist yet");
    }
    return true;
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
    cl_buffer text = {0};

    text_format(&text, "slot \"%s\" (%s", name, PQgetvalue(idle, row, KIND));
    if (!PQgetisnull(idle, row, DATABASE))
        text_format(&text, ", database \"%s\"", PQgetvalue(idle, row, DATABASE));
    if (!PQgetisnull(idle, row, IDLE_SINCE))
        text_format(&text, ", idle since %s", PQgetvalue(idle, row, IDLE_SINCE));
    if (result_flag(idle, row, LOST)) {
        finding(doctor, SEVERITY_WARNING, "%s) is invalidated", text_string(&text));
        finding_explain("It can never be read again.");
    } else {
        finding(doctor, SEVERITY_WARNING, "%s) is not being read, and keeps %s of WAL",
                text_string(&text), size_text(result_number(idle, row, RETAINED)).text);
        finding_explain("Its consumer may only be paused. Drop it only if that will never come "
                        "back: what it has not read is then lost.");
    }
    finding_fix("SELECT pg_drop_replication_slot('%s')", name);
    cl_buffer_free(&text);
}

bool check_slots(checkup *doctor)
{
    const char *own = doctor->subject.slot;

    if (own != NULL && !check_own_slot(doctor))
        return false;

    PGresult *idle = server_query(doctor->subject.connection, &doctor->failure, idle_query);
    bool any = false;

    if (idle == NULL)
        return false;
    for (int row = 0; row < PQntuples(idle); row++) {
        if (own != NULL && strcmp(own, PQgetvalue(idle, row, NAME)) == 0)
            continue;
        report_idle_slot(doctor, idle, row);
        any = true;
    }
    if (!any)
        finding(doctor, SEVERITY_OK, "no slot is abandoned");
    PQclear(idle);
    return true;
}
