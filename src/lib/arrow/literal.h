/* Reads the text forms that PostgreSQL prints. Each function returns false for any other text. */
#ifndef CL_ARROW_LITERAL_H
#define CL_ARROW_LITERAL_H

#include "lib/arrow/type.h"

/* The digits times 10^scale, as the high and low half of a 128-bit number, if they fit the type. */
bool cl_literal_decimal(cl_span text, cl_arrow_type type, int64_t *high, uint64_t *low);
/* The lane of a boolean, integer, float, date or timestamp. */
bool cl_literal_lane(cl_span text, cl_arrow_kind kind, int64_t *lane);

/* Gives the elements of a one-dimensional array whose first index is 1. */
bool cl_literal_open_array(cl_span text, cl_span *elements);
/* Takes the first element, as NULL or a str. `room`, as large as `elements`, may hold its text. */
bool cl_literal_next_element(cl_span *elements, uint8_t *room, cl_cell *element);

#endif
