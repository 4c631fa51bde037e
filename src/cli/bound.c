#include "bound.h"

#include "report.h"

bool bound_parse(const char *option, const char *text, cl_point *result)
{
    changelog_error error;

    if (cl_point_parse(text, result, &error) == CHANGELOG_OK)
        return true;
    notice_error("invalid value \"%s\" for %s: %s", text, option, error.message);
    notice_hint("Give a position such as 0/1A2B3C8, or a time such as \"2026-03-01 10:00\", "
                "2026-03-01T10:00:00Z, yesterday or \"15 minutes ago\".");
    return false;
}

bool bound_is_passed(const cl_point *limit, const changelog_transaction *txn, uint64_t seq)
{
    int64_t micros;

    if (limit->kind == CL_POINT_NONE)
        return false;
    if (limit->kind == CL_POINT_TIME)
        return changelog_transaction_time(txn, &micros) && micros > limit->micros;

    uint64_t lsn = changelog_transaction_lsn(txn);
    return lsn != limit->lsn ? lsn > limit->lsn : seq > limit->seq;
}

bool bound_is_after(const cl_point *first, const cl_point *second)
{
    if (first->kind != second->kind || first->kind == CL_POINT_NONE)
        return false;
    if (first->kind == CL_POINT_TIME)
        return first->micros > second->micros;
    return first->lsn != second->lsn ? first->lsn > second->lsn : first->seq > second->seq;
}
