#include "capture/request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_SUFFIX ".request1"
#define REFUSAL_SUFFIX ".refusal1"

void request_add(request *wish, uint32_t table)
{
    wish->tables = allocated(reallocarray(wish->tables, wish->count + 1, sizeof(uint32_t)));
    wish->tables[wish->count++] = table;
}

bool request_has(const request *wish, uint32_t table)
{
    for (size_t i = 0; i < wish->count; i++)
        if (wish->tables[i] == table)
            return true;
    return false;
}

void request_free(request *wish)
{
    free(wish->tables);
    buffer_free(&wish->added);
    *wish = (request){0};
}

/* Both kinds of file are one line, and then a text that takes the rest. */
static bool write_file(const char *log, const char *name, const char *suffix, const char *line,
                       const char *rest, problem *failure)
{
    draft output;
    bool written = draft_open(&output, log, name, suffix, failure) &&
                   draft_write(&output, line, strcspn(line, "\n"), failure) &&
                   draft_write(&output, "\n", 1, failure) &&
                   draft_write(&output, rest, strlen(rest), failure) &&
                   draft_finish(&output, failure) && folder_sync(log, failure);

    draft_abandon(&output);
    return written;
}

static bool read_file(const char *log, const char *name, const char *suffix, buffer *line,
                      buffer *rest, problem *failure)
{
    buffer path = {0};
    FILE *file = fopen(folder_path(&path, log, name, suffix), "re");
    buffer *part = line;
    int byte;

    while (file != NULL && (byte = getc(file)) != EOF) {
        if (byte == '\n' && part == line)
            part = rest;
        else
            buffer_add_char(part, (char)byte);
    }

    bool whole = (file != NULL && !ferror(file)) || problem_from_file(failure, "read", path.data);
    if (file != NULL)
        fclose(file);
    buffer_free(&path);
    return whole;
}

static bool exists(const char *log, const char *name, const char *suffix)
{
    buffer path = {0};
    bool found = access(folder_path(&path, log, name, suffix), F_OK) == 0 || errno != ENOENT;

    buffer_free(&path);
    return found;
}

bool request_send(const char *log, request *wish, char name[FOLDER_NAME_SIZE], problem *failure)
{
    struct timespec now;
    buffer line = {0};

    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(name, FOLDER_NAME_SIZE, "%012" PRId64 ".%09ld-%ld", (int64_t)now.tv_sec, now.tv_nsec,
             (long)getpid());
    for (size_t i = 0; i < wish->count; i++)
        buffer_format(&line, "%s%" PRIu32, i ? " " : "", wish->tables[i]);

    bool sent = write_file(log, name, REQUEST_SUFFIX, buffer_string(&line),
                           buffer_string(&wish->added), failure);
    buffer_free(&line);
    return sent;
}

bool request_is_waiting(const char *log, const char *name)
{
    return exists(log, name, REQUEST_SUFFIX);
}

bool request_succeeded(const char *log, const char *name, problem *failure)
{
    buffer message = {0};
    buffer hint = {0};

    if (!exists(log, name, REFUSAL_SUFFIX))
        return true;
    if (read_file(log, name, REFUSAL_SUFFIX, &message, &hint, failure) &&
        folder_remove(log, name, REFUSAL_SUFFIX, failure)) {
        problem_set(failure, "%s", buffer_string(&message));
        problem_hint(failure, "%s", buffer_string(&hint));
    }
    buffer_free(&message);
    buffer_free(&hint);
    return false;
}

bool request_find(const char *log, char name[FOLDER_NAME_SIZE], problem *failure)
{
    folder_listing listing;
    bool listed = folder_list(log, REQUEST_SUFFIX, &listing, failure);

    snprintf(name, FOLDER_NAME_SIZE, "%s", listing.count > 0 ? listing.names[0] : "");
    free(listing.names);
    return listed;
}

bool request_read(const char *log, const char *name, request *wish, problem *failure)
{
    buffer line = {0};
    bool whole = read_file(log, name, REQUEST_SUFFIX, &line, &wish->added, failure);
    const char *at = buffer_string(&line);
    char *end;

    for (uint32_t table; (table = (uint32_t)strtoul(at, &end, 10)) != 0; at = end)
        request_add(wish, table);
    if (whole && (*at != '\0' || wish->count == 0))
        whole = problem_set(failure, "the request %s in \"%s\" is damaged", name, log);
    buffer_free(&line);
    return whole;
}

bool request_refuse(const char *log, const char *name, const changelog_error *reason,
                    problem *failure)
{
    return write_file(log, name, REFUSAL_SUFFIX, reason->message, reason->hint, failure);
}

bool request_remove(const char *log, const char *name, problem *failure)
{
    return folder_remove(log, name, REQUEST_SUFFIX, failure) && folder_sync(log, failure);
}
