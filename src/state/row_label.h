/* How to name a row to a person. */
#ifndef STATE_ROW_LABEL_H
#define STATE_ROW_LABEL_H

#include "state/leaf.h"

enum { LONGEST_LABEL = 240 };

typedef struct row_label {
    char text[LONGEST_LABEL + 1]; /* safe to print */
} row_label;

/* Names a change's new row by the columns that identify it. It overwrites `scratch`. */
void row_label_of(const layout *columns, changelog_change change, cl_buffer *scratch,
                  row_label *label);

#endif
