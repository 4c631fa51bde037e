/* Doctor's checks of the server's settings. */
#include <inttypes.h>

#include "ops/doctor.h"
#include "server/query.h"
#include "server/synchronous.h"

typedef struct setting_check {
    const char *name;
    const char *fault; /* a condition on pg_settings */
    severity level;
    bool shown_when_fine;
    const char *cure;
    const char *explanation;
} setting_check;

static const setting_check setting_checks[] = {
    {"wal_level", "setting <> 'logical'", SEVERITY_ERROR, true, "logical",
     "Only at the level logical does the WAL hold what decoding needs."},
    {"max_slot_wal_keep_size", "setting = '-1'", SEVERITY_WARNING, true, "'10GB'",
     "A slot that nothing reads keeps WAL until the server's disk is full. With a limit, the "
     "server gives up the slot instead. The limit applies to all slots, also those of standbys: "
     "choose what the disk can spare."},
    {"idle_replication_slot_timeout", "setting <> '0'", SEVERITY_NOTE, false, "0",
     "If capture is stopped for longer than this, the server gives up its slot."},
    {"hot_standby_feedback", "setting = 'off' AND pg_is_in_recovery()", SEVERITY_WARNING, false,
     "on", "Vacuum on the primary can invalidate a slot on this standby."},
};

static bool check_setting(checkup *doctor, const setting_check *check)
{
    PGresult *found = server_query(doctor->subject.connection, &doctor->failure,
                                   "SELECT current_setting(name), %s, pending_restart "
                                   "FROM pg_settings WHERE name = '%s'",
                                   check->fault, check->name);
    if (found == NULL)
        return false;

    bool faulty = PQntuples(found) > 0 && result_flag(found, 0, 1);
    if (faulty || (PQntuples(found) > 0 && check->shown_when_fine))
        finding(doctor, faulty ? check->level : SEVERITY_OK, "%s is %s%s", check->name,
                PQgetvalue(found, 0, 0),
                result_flag(found, 0, 2) ? " (a change is waiting for a restart)" : "");
    PQclear(found);
    if (faulty)
        finding_explain(check->explanation);
    return !faulty || finding_fix_setting(doctor, check->name, check->cure);
}

/* `used` is a query for what others take of the setting. */
static bool check_capacity(checkup *doctor, const char *name, const char *used, int needed,
                           const char *explanation)
{
    enum { COMFORTABLE = 3, SPARE = 5 };
    PGresult *found = server_query(doctor->subject.connection, &doctor->failure,
                                   "SELECT current_setting('%s'), (%s)", name, used);
    if (found == NULL)
        return false;

    int64_t limit = result_number(found, 0, 0);
    int64_t left = limit - result_number(found, 0, 1);
    cl_buffer cure = {0};

    PQclear(found);
    finding(doctor,
            left < needed        ? SEVERITY_ERROR
            : left < COMFORTABLE ? SEVERITY_WARNING
                                 : SEVERITY_OK,
            "%s is %" PRId64 ", which leaves %" PRId64 " for capture", name, limit, left);
    if (left >= COMFORTABLE)
        return true;
    finding_explain(explanation);
    text_format(&cure, "%" PRId64, limit + SPARE);
    bool fixed = finding_fix_setting(doctor, name, text_string(&cure));
    cl_buffer_free(&cure);
    return fixed;
}

static bool check_capacities(checkup *doctor)
{
    const char *slot = doctor->subject.slot ? doctor->subject.slot : "";
    cl_buffer slots = {0};
    cl_buffer senders = {0};

    text_add(&slots, "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> ");
    sql_add_literal(&slots, slot);
    text_add(&senders, "SELECT count(*) FROM pg_stat_replication "
                       "LEFT JOIN pg_replication_slots ON active_pid = pid "
                       "WHERE slot_name IS DISTINCT FROM ");
    sql_add_literal(&senders, slot);

    bool checked = check_capacity(doctor, "max_replication_slots", text_string(&slots), 1,
                                  "Capture needs one slot. For a while, a repeated snapshot needs "
                                  "one more, and verify two.") &&
                   check_capacity(doctor, "max_wal_senders", text_string(&senders), 2,
                                  "Capture needs two replication connections, and verify one.");
    cl_buffer_free(&slots);
    cl_buffer_free(&senders);
    return checked;
}

/* No statement: only a person knows which standbys are meant. */
static bool check_synchronous(checkup *doctor)
{
    synchronous_role role;

    if (!synchronous_role_of(doctor->subject.connection, &role, &doctor->failure))
        return false;
    if (role == SYNCHRONOUS_NO)
        return true;
    finding(doctor, SEVERITY_WARNING, "synchronous_standby_names matches capture");
    finding_explain(role == SYNCHRONOUS_NEEDED
                        ? "Too few other standbys match, so commits wait while capture is stopped."
                        : "A commit can then count as replicated although no standby has it.");
    finding_explain("Unless that is meant, list your standbys by name in that setting, without *.");
    return true;
}

bool check_settings(checkup *doctor)
{
    if (doctor->standby && PQserverVersion(doctor->subject.connection) < 160000) {
        finding(doctor, SEVERITY_ERROR, "the server is a standby");
        finding_explain("Before PostgreSQL 16 a standby cannot decode. Connect to the primary.");
    }
    for (size_t i = 0; i < CL_LENGTH(setting_checks); i++)
        if (!check_setting(doctor, &setting_checks[i]))
            return false;
    return check_synchronous(doctor) && check_capacities(doctor);
}
