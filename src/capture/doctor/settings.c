/* Doctor's checks of the server's settings. */
#include <inttypes.h>

#include "capture/doctor/checks.h"
#include "server/synchronous.h"

typedef struct setting_check {
    const char *name;
    const char *fault; /* a condition on pg_settings */
    finding_part level;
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

static changelog_status check_setting(checkup *doctor, const setting_check *check,
                                      changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(doctor->about.from.db, &found, error,
                        "SELECT current_setting(name), %s, pending_restart "
                        "FROM pg_settings WHERE name = '%s'",
                        check->fault, check->name));

    bool faulty = PQntuples(found) > 0 && result_flag(found, 0, 1);
    if (faulty || (PQntuples(found) > 0 && check->shown_when_fine))
        finding(doctor, faulty ? check->level : SEVERITY_OK, "%s is %s%s", check->name,
                PQgetvalue(found, 0, 0),
                result_flag(found, 0, 2) ? " (a change is waiting for a restart)" : "");
    if (!faulty)
        return CHANGELOG_OK;
    finding_explain(doctor, check->explanation);
    return finding_fix_setting(doctor, check->name, check->cure, error);
}

/* `used` is a query for what others take of the setting. */
static changelog_status check_capacity(checkup *doctor, const char *name, const char *used,
                                       int needed, const char *explanation, changelog_error *error)
{
    enum { COMFORTABLE = 3, SPARE = 5 };
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(doctor->about.from.db, &found, error, "SELECT current_setting('%s'), (%s)",
                        name, used));

    int64_t limit = result_number(found, 0, 0);
    int64_t left = limit - result_number(found, 0, 1);
    CL_AUTO(cl_buffer) cure = {0};

    finding(doctor,
            left < needed        ? SEVERITY_ERROR
            : left < COMFORTABLE ? SEVERITY_WARNING
                                 : SEVERITY_OK,
            "%s is %" PRId64 ", which leaves %" PRId64 " for capture", name, limit, left);
    if (left >= COMFORTABLE)
        return CHANGELOG_OK;
    finding_explain(doctor, explanation);
    text_format(&cure, "%" PRId64, limit + SPARE);
    return finding_fix_setting(doctor, name, text_string(&cure), error);
}

static changelog_status check_capacities(checkup *doctor, changelog_error *error)
{
    const char *slot = doctor->about.slot ? doctor->about.slot : "";
    CL_AUTO(cl_buffer) slots = {0};
    CL_AUTO(cl_buffer) senders = {0};

    text_add(&slots, "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> ");
    sql_add_literal(&slots, slot);
    text_add(&senders, "SELECT count(*) FROM pg_stat_replication "
                       "LEFT JOIN pg_replication_slots ON active_pid = pid "
                       "WHERE slot_name IS DISTINCT FROM ");
    sql_add_literal(&senders, slot);
    CL_TRY(check_capacity(doctor, "max_replication_slots", text_string(&slots), 1,
                          "Capture needs one slot. For a while, a repeated snapshot needs one "
                          "more, and verify two.",
                          error));
    return check_capacity(doctor, "max_wal_senders", text_string(&senders), 2,
                          "Capture needs two replication connections, and verify one.", error);
}

/* No statement: only a person knows which standbys are meant. */
static changelog_status check_synchronous(checkup *doctor, changelog_error *error)
{
    synchronous_role role;

    CL_TRY(synchronous_role_of(doctor->about.from.db, &role, error));
    if (role == SYNCHRONOUS_NO)
        return CHANGELOG_OK;
    finding(doctor, SEVERITY_WARNING, "synchronous_standby_names matches capture");
    finding_explain(doctor,
                    role == SYNCHRONOUS_NEEDED
                        ? "Too few other standbys match, so commits wait while capture is stopped."
                        : "A commit can then count as replicated although no standby has it.");
    finding_explain(doctor,
                    "Unless that is meant, list your standbys by name in that setting, without *.");
    return CHANGELOG_OK;
}

changelog_status check_settings(checkup *doctor, changelog_error *error)
{
    if (doctor->standby && PQserverVersion(doctor->about.from.db->connection) < 160000) {
        finding(doctor, SEVERITY_ERROR, "the server is a standby");
        finding_explain(doctor,
                        "Before PostgreSQL 16 a standby cannot decode. Connect to the primary.");
    }
    for (size_t i = 0; i < CL_LENGTH(setting_checks); i++)
        CL_TRY(check_setting(doctor, &setting_checks[i], error));
    CL_TRY(check_synchronous(doctor, error));
    return check_capacities(doctor, error);
}
