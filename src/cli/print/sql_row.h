/* The statements that replay one row's change. */
#ifndef CLI_SQL_ROW_H
#define CLI_SQL_ROW_H

#include "printer.h"

/* Returns false, having reported why and printed nothing, when the stream says too little. */
bool sql_print_row(printer *print, changelog_change change);

#endif
