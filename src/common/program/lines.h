/* Files of settings that people write, a line each. */
#ifndef PROGRAM_LINES_H
#define PROGRAM_LINES_H

#include "common/error.h"

typedef changelog_status line_handler(char *line, void *context, changelog_error *error);

/*
 * Hands over each line without the spaces around it. It skips empty lines, those that begin with #
 * or !, and a byte order mark. An error's message gets the path and the line's number.
 */
changelog_status lines_read(const char *path, line_handler *take, void *context,
                            changelog_error *error);

/* Both change the text in place. */
char *trim(char *text);
/* False if there is no `=`. */
bool split_assignment(char *text, char **name, char **value);

#endif
