/* The queries whose rows become the records of state/definitions.h. */
#ifndef CAPTURE_CATALOG_DEFINITIONS_H
#define CAPTURE_CATALOG_DEFINITIONS_H

#include "server/query.h"
#include "state/definitions.h"

typedef enum definition_query {
    TYPE_DEFINITIONS,
    TABLE_DEFINITIONS,
    DEFINITION_QUERIES
} definition_query;

/* These lock no table. They belong in the transaction that has read the catalog_rows. */
changelog_status definitions_send(session *db, definition_query query, changelog_error *error);
/*
 * Asks for up to SEQUENCES_PER_QUERY sequences after the one with this id. That locks each for a
 * moment, so it fails if one stays locked for `patience_ms`.
 */
changelog_status sequences_send(session *db, uint32_t after, int patience_ms,
                                changelog_error *error);
#define SEQUENCES_PER_QUERY 200

/* It points into the result. */
definition definition_at(const PGresult *result, int row);

#endif
