/* Values as they are written in SQL. */
#ifndef SERVER_SQL_TEXT_H
#define SERVER_SQL_TEXT_H

#include "common/program/text.h"

/* Values have one text under these, as in plugin/settings.c. `set` is "SET" or "SET LOCAL". */
#define TEXT_SETTINGS(set)                                                                         \
    set " DateStyle = 'ISO, MDY'; " set " TimeZone = UTC; " set " IntervalStyle = postgres; " set  \
        " extra_float_digits = 3; " set " bytea_output = hex; " set " lc_monetary = 'C'; " set     \
        " quote_all_identifiers = off; "

/* Appends `text` between two of `quote`, and writes each character in `doubled` twice. */
void sql_add_quoted(cl_buffer *sql, const char *text, char quote, const char *doubled);
/* Appends text as an SQL string. Text that is not valid in the encoding fails later. */
void sql_add_literal(cl_buffer *sql, const char *text);
/* The same in a new buffer, with a NUL after it. */
cl_buffer sql_literal(const char *text);

/*
 * A name and a string for a script. They stay on one line, and mean the same to psql and to the
 * server under either setting of standard_conforming_strings. `raw` text is bytes as a database
 * stored them.
 */
void sql_add_name(cl_buffer *sql, const char *name, bool for_terminal);
void sql_add_text(cl_buffer *sql, cl_span string, bool raw, bool for_terminal);

/* 0 for NULL and for anything that is no LSN. */
uint64_t lsn_from_text(const char *text);

#endif
