/* A change's names and values in SQL. */
#ifndef SINK_SQL_QUOTE_H
#define SINK_SQL_QUOTE_H

#include "sink/print/printer.h"

void sql_add_identifier(printer *print, const char *name);
void sql_add_column(printer *print, const changelog_table *table, size_t index);
/* The relation that stores the rows. */
void sql_add_table(printer *print, const changelog_table *table);
/* The same, without the tables that inherit from it: their changes come on their own. */
void sql_add_only_table(printer *print, const changelog_table *table);
/* A value's text form, as a string constant. */
void sql_add_string(printer *print, changelog_value value);
/* A value or NULL, as a constant that takes the type of the column it meets. */
void sql_add_value(printer *print, const changelog_column *column, changelog_value value);

#endif
