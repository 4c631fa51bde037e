/* Values as they are written in SQL. */
#ifndef CLI_SERVER_SQL_TEXT_H
#define CLI_SERVER_SQL_TEXT_H

#include "common/program/text.h"

#define LSN_FORMAT "%X/%X"
#define LSN_PARTS(lsn) (unsigned)((uint64_t)(lsn) >> 32), (unsigned)(lsn)

/* Appends text as an SQL string or name. Text that is not valid in the encoding fails later. */
void sql_add_literal(cl_buffer *sql, const char *text);
void sql_add_name(cl_buffer *sql, const char *name);

/* 0 for NULL and for anything that is no LSN. */
uint64_t lsn_from_text(const char *text);

#endif
