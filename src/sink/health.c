#include "sink/health.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program/escape.h"
#include "lib/log/folder.h"

/* The subscriber's files, by their paths within the log. formats/log.md describes them. */
static const char *file_of(cl_buffer *path, const char *subscriber, const char *suffix)
{
    path->size = 0;
    text_format(path, "subscribers/%s.%s", subscriber, suffix);
    return text_string(path);
}

static health_problem *find(const health *state, uint32_t table_id)
{
    for (size_t i = 0; i < state->count; i++)
        if (state->problems[i].table_id == table_id)
            return &state->problems[i];
    return NULL;
}

static void copy_escaped(char *target, size_t capacity, const char *text)
{
    CL_AUTO(cl_buffer) escaped = {0};

    escape_controls(&escaped, text, strlen(text));
    (void)snprintf(target, capacity, "%s", text_string(&escaped));
}

bool health_set(health *state, uint32_t table_id, const changelog_error *cause)
{
    health_problem given = {.table_id = table_id};
    health_problem *known = find(state, table_id);

    copy_escaped(given.cause.message, sizeof given.cause.message, cause->message);
    copy_escaped(given.cause.hint, sizeof given.cause.hint, cause->hint);
    if (known != NULL && strcmp(known->cause.message, given.cause.message) == 0)
        return false;
    if (known == NULL) {
        state->problems = allocated(realloc(state->problems, (state->count + 1) * sizeof given));
        known = &state->problems[state->count++];
    }
    *known = given;
    return true;
}

bool health_clear(health *state, uint32_t table_id)
{
    health_problem *known = find(state, table_id);

    if (known != NULL)
        *known = state->problems[--state->count];
    return known != NULL;
}

void health_add_all(health *state, const health *more)
{
    for (size_t i = 0; i < more->count; i++)
        health_set(state, more->problems[i].table_id, &more->problems[i].cause);
}

void health_free(health *state)
{
    free(state->problems);
    *state = (health){0};
}

static void parse_line(health *found, char *line)
{
    const char *id = strsep(&line, "\t");
    const char *message = strsep(&line, "\t");
    const char *hint = strsep(&line, "\t");
    changelog_error cause;

    if (hint == NULL)
        return;
    cl_fail(&cause, CL_ERROR_TRANSIENT, hint, "%s", message);
    health_set(found, (uint32_t)strtoul(id, NULL, 10), &cause);
}

changelog_status health_read(const char *log, const char *subscriber, health *found,
                             changelog_error *error)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder folder = {0};
    CL_AUTO(cl_buffer) path = {0};
    CL_AUTO(cl_buffer) text = {0};

    CL_TRY(cl_folder_open(&folder, log, error));

    changelog_status status =
        cl_folder_read(&folder, file_of(&path, subscriber, "health"), &text, error);
    if (status < 0)
        return status;
    for (char *rest = (char *)text_string(&text); rest != NULL;)
        parse_line(found, strsep(&rest, "\n"));
    if (!cl_folder_is_locked(&folder, file_of(&path, subscriber, "lock")))
        health_clear(found, WHOLE_SINK);
    return CHANGELOG_OK;
}

/* Without text there is no file. */
static changelog_status store(const char *log, const char *subscriber, const char *suffix,
                              const cl_buffer *text, changelog_error *error)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder folder = {0};
    CL_AUTO(cl_buffer) path = {0};
    const char *file = file_of(&path, subscriber, suffix);

    CL_TRY(cl_folder_open(&folder, log, error));
    if (text->size > 0)
        return cl_folder_replace(&folder, file, cl_buffer_span(text), false, error);
    if (unlinkat(folder.fd, file, 0) != 0 && errno != ENOENT)
        return cl_folder_fail(&folder, "remove", file, error);
    return CHANGELOG_OK;
}

changelog_status health_write(const char *log, const char *subscriber, const health *state,
                              changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};

    for (size_t i = 0; i < state->count; i++)
        text_format(&text, "%u\t%s\t%s\n", state->problems[i].table_id,
                    state->problems[i].cause.message, state->problems[i].cause.hint);
    return store(log, subscriber, "health", &text, error);
}

static bool read_pair(const char *log, const char *subscriber, const char *suffix, int64_t *first,
                      int64_t *second)
{
    __attribute__((cleanup(cl_folder_close))) cl_folder folder = {0};
    CL_AUTO(cl_buffer) path = {0};
    CL_AUTO(cl_buffer) text = {0};
    changelog_error ignored;
    char *rest;

    if (cl_folder_open(&folder, log, &ignored) != CHANGELOG_OK ||
        cl_folder_read(&folder, file_of(&path, subscriber, suffix), &text, &ignored) !=
            CHANGELOG_OK)
        return false;
    *first = strtoll(text_string(&text), &rest, 10);
    *second = strtoll(rest, NULL, 10);
    return true;
}

bool counts_read(const char *log, const char *subscriber, sink_counts *counts)
{
    return read_pair(log, subscriber, "counts", &counts->changes, &counts->conflicts);
}

/* NULL removes the file. */
static changelog_status write_pair(const char *log, const char *subscriber, const char *suffix,
                                   const int64_t *pair, changelog_error *error)
{
    CL_AUTO(cl_buffer) text = {0};

    if (pair != NULL)
        text_format(&text, "%" PRId64 "\t%" PRId64 "\n", pair[0], pair[1]);
    return store(log, subscriber, suffix, &text, error);
}

changelog_status counts_write(const char *log, const char *subscriber, const sink_counts *counts,
                              changelog_error *error)
{
    return write_pair(log, subscriber, "counts",
                      counts ? (int64_t[]){counts->changes, counts->conflicts} : NULL, error);
}

bool page_read(const char *log, const char *subscriber, sink_page *page)
{
    int64_t from, to;

    if (!read_pair(log, subscriber, "page", &from, &to))
        return false;
    *page = (sink_page){(uint64_t)from, (uint64_t)to};
    return page->from < page->to;
}

changelog_status page_write(const char *log, const char *subscriber, const sink_page *page,
                            changelog_error *error)
{
    return write_pair(log, subscriber, "page",
                      page ? (int64_t[]){(int64_t)page->from, (int64_t)page->to} : NULL, error);
}
