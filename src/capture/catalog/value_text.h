/* From the text that the server prints for a value, under TEXT_SETTINGS, to the plugin's cell. */
#ifndef CAPTURE_VALUE_TEXT_H
#define CAPTURE_VALUE_TEXT_H

#include "format/cell.h"

/* False if the server prints no such text. The cell may point into `text`, or into `room`. */
bool value_of_text(changelog_kind kind, cl_span text, cl_arena *room, cl_cell *cell);

#endif
