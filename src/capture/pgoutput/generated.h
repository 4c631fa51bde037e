/*
 * pgoutput leaves stored generated columns out, unless PostgreSQL 18 is told otherwise. Their
 * expressions are immutable, so the server can compute them again from the values that it has sent.
 */
#ifndef PGOUTPUT_GENERATED_H
#define PGOUTPUT_GENERATED_H

#include "capture/pgoutput/draft.h"

/* Reads the expressions of the formulas in `made`. */
changelog_status formulas_prepare(const table_draft *draft, translation *made,
                                  changelog_error *error);
void formula_query_free(struct formula_query *query);

/* Several rows of one table, which are computed by one statement. Zeroed is empty. */
typedef struct computation {
    cl_buffer values;
    int asked;
    PGresult *answer;
    int answered;
} computation;

/* Ask for each row, run it, and then fill in the same rows in the same order. */
void computation_ask(computation *work, const translation *made, const wire_row *row);
changelog_status computation_run(computation *work, inquiry *ask, const translation *made,
                                 changelog_error *error);
/* A cell that could not be computed becomes CELL_UNKNOWN. */
void computation_fill(computation *work, const translation *made, wire_row *row);
void computation_free(computation *work);

#endif
