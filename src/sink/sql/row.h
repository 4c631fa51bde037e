/* The statements that replay one row's change. */
#ifndef SINK_SQL_ROW_H
#define SINK_SQL_ROW_H

#include "sink/print/printer.h"
#include "state/leaf.h"

/* Fails, having printed nothing, when a new value is unknown. */
changelog_status sql_print_put(printer *print, const layout *columns, changelog_change change,
                               changelog_error *error);
void sql_print_delete(printer *print, const layout *columns, changelog_change change);
/* The error for a change that lacks a column's new value or, for NULL, its old row. */
changelog_status sql_refuse(changelog_change change, const changelog_column *column,
                            changelog_error *error);

#endif
