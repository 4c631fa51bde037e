/*
 * From a database's encoding to UTF-8. The server would convert for us, but then one character that
 * Unicode lacks would block the slot for good. So it sends text as it stores it, and is asked once
 * about each character. As with the plugin, text that it cannot convert stays as bytes.
 */
#ifndef PGOUTPUT_RECODE_H
#define PGOUTPUT_RECODE_H

#include "capture/pgoutput/inquiry.h"

/* The database's encoding, or NULL if its text needs no converting. */
const char *encoding_to_recode(const session *db);

/* Each CL_STR gets a new text in `room`, or becomes a CL_BIN. */
changelog_status recode_cells(inquiry *ask, cl_cell *cells, size_t count, cl_arena *room,
                              changelog_error *error);

#endif
