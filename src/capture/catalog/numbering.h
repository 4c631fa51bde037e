/*
 * Which column is which. pgoutput lists a table's columns in their order, but without their
 * numbers, and names prove nothing: they can be changed, swapped and used again.
 *
 * The server never reuses a number, gives a new column the next one, and never brings a dropped
 * column back. So the numbers that were sent at an earlier moment and those that exist at a later
 * one often leave a single set of numbers that has the size of the list in between.
 */
#ifndef CAPTURE_NUMBERING_H
#define CAPTURE_NUMBERING_H

#include "common/program/id_list.h"

/* A leaf's columns at one moment. Zeroed is the moment before it was created. */
typedef struct numbering {
    id_list sent;  /* the numbers of those that pgoutput sends, in rising order */
    uint32_t last; /* the highest number that has been given out */
} numbering;

void numbering_copy(numbering *to, const numbering *from);
void numbering_free(numbering *columns);

/*
 * Fills in an empty `between` for a list of `count` columns, or returns false if there is not just
 * one way to do so. `hidden` has the numbers that exist at the later moment and are not sent.
 */
bool numbering_deduce(const numbering *earlier, const numbering *later, const id_list *hidden,
                      size_t count, numbering *between);

#endif
