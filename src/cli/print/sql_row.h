/* The statements that replay one row's change. */
#ifndef CLI_SQL_ROW_H
#define CLI_SQL_ROW_H

#include "sink/print/printer.h"

/* Fails, having printed nothing, when the stream says too little. */
changelog_status sql_print_row(printer *print, changelog_change change, changelog_error *error);

#endif
