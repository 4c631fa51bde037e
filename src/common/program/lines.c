#include "common/program/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

char *trim(char *text)
{
    size_t size = strlen(text);

    while (size > 0 && strchr(SPACES, text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, SPACES);
}

bool split_assignment(char *text, char **name, char **value)
{
    char *equals = strchr(text, '=');

    if (equals == NULL)
        return false;
    *equals = '\0';
    *name = trim(text);
    *value = trim(equals + 1);
    return true;
}

static changelog_status take_line(char *line, size_t size, line_handler *take, void *context,
                                  changelog_error *error)
{
    if (memchr(line, 0, size) != NULL)
        return cl_fail(error, CL_ERROR_ARGUMENT, "Save the file as UTF-8.", "it has a zero byte");

    char *text = trim(line + (strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0));
    return *text && *text != '#' && *text != '!' ? take(text, context, error) : CHANGELOG_OK;
}

changelog_status lines_read(const char *path, line_handler *take, void *context,
                            changelog_error *error)
{
    FILE *file = fopen(path, "re");
    changelog_status status = CHANGELOG_OK;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size;

    for (int number = 1; file && (size = getline(&line, &capacity, file)) >= 0; number++) {
        if (take_line(line, (size_t)size, take, context, error) != CHANGELOG_OK) {
            status = cl_prefix(error, "%s, line %d", path, number);
            break;
        }
    }
    if (!file || ferror(file))
        status = cl_fail_errno(error, NULL, "could not read \"%s\"", path);
    free(line);
    if (file)
        (void)fclose(file);
    return status;
}
