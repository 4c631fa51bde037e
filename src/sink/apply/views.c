#include "sink/apply/views.h"

/* The two numbers of the advisory lock spell "chng" and "view". */
#define LOCK "1667788391, 1986618743"

/* to_regclass might answer from a cache that is older than the lock. */
changelog_status views_begin(target *copy, changelog_error *error)
{
    AUTO_RESULT *found = NULL;

    CL_TRY(server_query(copy->db, &found, error,
                        "SELECT pg_advisory_xact_lock(" LOCK "); SELECT FROM pg_class "
                        "WHERE relname = 'view_format' "
                        "AND relnamespace = 'changelog'::regnamespace"));
    copy->has_views = PQntuples(found) > 0;
    return copy->has_views ? server_run(copy->db, error, "SELECT changelog.begin_views()")
                           : CHANGELOG_OK;
}

/* Tables' ids count upwards, so these count down from the top. */
changelog_status views_refresh(target *copy, health *broken, changelog_error *error)
{
    AUTO_RESULT *rows = NULL;
    changelog_error problem;

    if (!copy->has_views)
        return CHANGELOG_OK;
    CL_TRY(server_query(copy->db, &rows, error, "SELECT * FROM changelog.refresh_views()"));
    for (int row = 0; row < PQntuples(rows); row++) {
        cl_fail(&problem, CL_ERROR_REFUSED,
                "It mends itself when the cause is gone. Otherwise drop it with changelog-views, "
                "and create it again.",
                "stream table %s is broken: %s", PQgetvalue(rows, row, 1),
                PQgetvalue(rows, row, 2));
        health_set(broken, UINT32_MAX - result_id(rows, row, 0), &problem);
    }
    return CHANGELOG_OK;
}

changelog_status views_doubt_types(target *copy, changelog_error *error)
{
    copy->views_tended_at = 0;
    return copy->has_views ? server_run(copy->db, error, "SELECT changelog.doubt_view_types()")
                           : CHANGELOG_OK;
}
