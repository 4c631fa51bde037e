/*
 * Holds a claim about DDL against the catalogs. Any role can send one, so it only says where to
 * look: the change is made from what the transaction being decoded has really done.
 */
#ifndef PG_CHANGELOG_DDL_CHECK_H
#define PG_CHANGELOG_DDL_CHECK_H

#include "plugin/messages.h"
#include "plugin/transaction.h"

typedef enum DdlVerdict {
    DDL_TRUE,
    DDL_NO_EFFECT, /* an alter that left the table as it was, which the event trigger reports too */
    DDL_FALSE
} DdlVerdict;

/* Only DDL_TRUE fills in the event, with names in UTF-8. Each subject gives that verdict once. */
DdlVerdict ddl_check(Transaction *transaction, const DdlClaim *claim, cl_event *event);

#endif
