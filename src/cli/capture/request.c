#include "capture/request.h"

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
    cl_buffer_free(&wish->added);
    *wish = (request){0};
}

bool request_send(const char *log, request *wish, char name[FOLDER_NAME_SIZE], problem *failure)
{
    struct timespec now;
    cl_buffer line = {0};

    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(name, FOLDER_NAME_SIZE, "%012" PRId64 ".%09ld-%ld", (int64_t)now.tv_sec, now.tv_nsec,
             (long)getpid());
    for (size_t i = 0; i < wish->count; i++)
        text_format(&line, "%s%" PRIu32, i ? " " : "", wish->tables[i]);

    bool sent = folder_write_text(log, name, REQUEST_SUFFIX, text_string(&line),
                                  text_string(&wish->added), failure);
    cl_buffer_free(&line);
    return sent;
}

bool request_is_waiting(const char *log, const char *name)
{
    return folder_has(log, name, REQUEST_SUFFIX);
}

bool request_succeeded(const char *log, const char *name, problem *failure)
{
    cl_buffer message = {0};
    cl_buffer hint = {0};

    if (!folder_has(log, name, REFUSAL_SUFFIX))
        return true;
    if (folder_read_text(log, name, REFUSAL_SUFFIX, &message, &hint, failure) &&
        folder_remove(log, name, REFUSAL_SUFFIX, failure)) {
        problem_set(failure, "%s", text_string(&message));
        problem_hint(failure, "%s", text_string(&hint));
    }
    cl_buffer_free(&message);
    cl_buffer_free(&hint);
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
    cl_buffer line = {0};
    bool whole = folder_read_text(log, name, REQUEST_SUFFIX, &line, &wish->added, failure);
    const char *at = text_string(&line);
    char *end;

    for (uint32_t table; (table = (uint32_t)strtoul(at, &end, 10)) != 0; at = end)
        request_add(wish, table);
    if (whole && (*at != '\0' || wish->count == 0))
        whole = problem_set(failure, "the request %s in \"%s\" is damaged", name, log);
    cl_buffer_free(&line);
    return whole;
}

bool request_refuse(const char *log, const char *name, const changelog_error *reason,
                    problem *failure)
{
    return folder_write_text(log, name, REFUSAL_SUFFIX, reason->message, reason->hint, failure);
}

bool request_remove(const char *log, const char *name, problem *failure)
{
    return folder_remove(log, name, REQUEST_SUFFIX, failure) && folder_sync(log, failure);
}
