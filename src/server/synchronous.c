#include "server/synchronous.h"

enum { MATCHES, WANTED, OTHERS };

/* Most roles cannot see the state of other WAL senders, which then count as working standbys. */
static const char role_query[] =
    "WITH given AS (SELECT lower(current_setting('synchronous_standby_names')) AS setting, "
    "  lower(current_setting('application_name')) AS own), "
    " listed AS (SELECT coalesce(replace(m[1], '\"\"', '\"'), m[2]) AS name FROM given, "
    "  regexp_matches(coalesce(substring(setting FROM '^[^\"(]*[(](.*)[)]'), setting), "
    "   '\"((?:[^\"]|\"\")*)\"|([^,[:space:]]+)', 'g') AS m) "
    "SELECT NOT pg_is_in_recovery() AND EXISTS (SELECT FROM listed WHERE name IN ('*', own)), "
    " coalesce(substring(setting FROM '^[a-z[:space:]]*([0-9]+)[[:space:]]*[(]'), '1'), "
    " (SELECT count(*) FROM pg_stat_replication WHERE lower(application_name) <> own "
    "   AND (state IS NULL OR (state = 'streaming' AND flush_lsn IS NOT NULL)) "
    "   AND EXISTS (SELECT FROM listed WHERE name IN ('*', lower(application_name)))) "
    "FROM given";

changelog_status synchronous_role_of(session *db, synchronous_role *role, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(db, &found, error, "%s", role_query));
    if (!result_flag(found, 0, MATCHES))
        *role = SYNCHRONOUS_NO;
    else if (result_number(found, 0, OTHERS) >= result_number(found, 0, WANTED))
        *role = SYNCHRONOUS_SPARE;
    else
        *role = SYNCHRONOUS_NEEDED;
    return CHANGELOG_OK;
}
