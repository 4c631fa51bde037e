#include "sink/apply/advice.h"

#define NEWER_SCHEMA                                                                               \
    "If the target's schema is newer than the changes, see \"Add a copy to an old log\" in the "   \
    "manual."
#define FOREIGN_CONSTRAINT "If the source does not have this constraint, drop it in the target. "

void advice_add(const session *db, changelog_error *error)
{
    static const struct {
        const char *sqlstate, *hint;
    } advice[] = {
        {"23502", FOREIGN_CONSTRAINT NEWER_SCHEMA},
        {"23505",
         FOREIGN_CONSTRAINT "If someone has written the other row to the copy, delete it."},
        {"23514", FOREIGN_CONSTRAINT NEWER_SCHEMA},
        {"23P01",
         FOREIGN_CONSTRAINT "If someone has written the other row to the copy, delete it."},
        {"2BP01", "Drop or change what depends on it in the target. Apply then goes on."},
        {"42701", NEWER_SCHEMA},
        {"42883", "A constraint or index in the target may not suit a column's new type. Or it "
                  "calls a function that needs ALTER FUNCTION ... SET search_path."},
        {"42P07",
         "If that relation is no copy of the source's, rename it in the target. " NEWER_SCHEMA},
    };

    for (size_t i = 0; i < CL_LENGTH(advice); i++)
        if (session_failed_with(db, advice[i].sqlstate))
            cl_hint(error, "%s", advice[i].hint);
}
