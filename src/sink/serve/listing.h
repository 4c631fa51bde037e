#ifndef SERVE_LISTING_H
#define SERVE_LISTING_H

#include "sink/serve/guard.h"

/* Appends the JSON of the present tables and columns that the guard shows. */
changelog_status listing_print(guard *own, cl_buffer *out, changelog_error *error);

#endif
