#include "sink/remote.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/program/lines.h"

enum { INPUT, OUTPUT, COMPLAINTS, STREAM_COUNT };
enum { LONGEST_TEXT = 16384, LONGEST_TOKEN = 1024, HTTP_OK = 200, HTTP_BAD_GATEWAY = 502 };

bool is_url(const char *path)
{
    return path != NULL && (strncasecmp(path, "http://", strlen("http://")) == 0 ||
                            strncasecmp(path, "https://", strlen("https://")) == 0);
}

void query_add(cl_buffer *query, const char *name, const char *value)
{
    if (value == NULL)
        return;
    text_format(query, "&%s=", name);
    for (const unsigned char *at = (const unsigned char *)value; *at != '\0'; at++)
        text_format(query, isalnum(*at) ? "%c" : "%%%02X", *at);
}

/* The token goes through a pipe, because anyone can see a program's arguments. */
static changelog_status send_token(int pipe, changelog_error *error)
{
    CL_AUTO(cl_buffer) given = {0};
    CL_AUTO(cl_buffer) header = {0};
    const char *variable = getenv("CHANGELOG_TOKEN");

    text_format(&given, "%s", variable ? variable : "");
    const char *token = trim(given.text);
    if (strpbrk(token, "\r\n") != NULL || strlen(token) > LONGEST_TOKEN)
        return cl_refuse(error, "CHANGELOG_TOKEN does not hold one token");
    if (token[0] != '\0')
        text_format(&header, "Authorization: Bearer %s\n", token);
    if (header.size > 0 && write(pipe, header.text, header.size) < 0)
        return cl_fail_errno(error, NULL, "could not pass on the token");
    return CHANGELOG_OK;
}

static changelog_status spawn(remote *self, char *const *argv, changelog_error *error)
{
    int pipes[STREAM_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    changelog_status status = CHANGELOG_OK;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    /* In a group of its own, it outlasts the Ctrl-C after which a subscriber still acknowledges. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    for (int i = 0; i < STREAM_COUNT && status == CHANGELOG_OK; i++) {
        if (pipe2(pipes[i], O_CLOEXEC) != 0)
            status = cl_fail_errno(error, NULL, "could not make a pipe");
        posix_spawn_file_actions_adddup2(&actions, pipes[i][i != INPUT], i);
    }
    if (status == CHANGELOG_OK)
        status = send_token(pipes[INPUT][1], error);
    if (status == CHANGELOG_OK &&
        (errno = posix_spawnp(&self->child, argv[0], &actions, &attributes, argv, environ)) != 0) {
        self->child = 0;
        status = cl_fail_errno(error, "Reading a URL needs curl.", "could not run curl");
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    for (int i = 0; i < 2 * STREAM_COUNT; i++)
        if (status != CHANGELOG_OK || i / 2 == INPUT || i % 2 == 1)
            close(pipes[i / 2][i % 2]);
    self->body = pipes[OUTPUT][0];
    self->complaints = pipes[COMPLAINTS][0];
    return status;
}

/* Reads up to and including `ending`, or else to the end. */
static const char *read_text(int fd, const char *ending, cl_buffer *text)
{
    size_t length = ending ? strlen(ending) : 0;
    char byte;

    while (text->size < LONGEST_TEXT && read(fd, &byte, 1) == 1) {
        text_add_char(text, byte);
        if (ending && text->size >= length &&
            !memcmp(text->text + text->size - length, ending, length))
            break;
    }
    return text_string(text);
}

/* Copies a string of the server's JSON, in which only quotes and backslashes matter. */
static const char *member(const char *json, const char *opening, cl_buffer *text)
{
    const char *at = strstr(json, opening);

    for (at = at ? at + strlen(opening) : ""; *at != '\0' && *at != '"'; at++) {
        at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        text_add_char(text, *at);
    }
    return text_string(text);
}

static changelog_status fail_with_answer(const remote *self, const char *url, long status,
                                         changelog_error *error)
{
    CL_AUTO(cl_buffer) body = {0};
    CL_AUTO(cl_buffer) message = {0};
    CL_AUTO(cl_buffer) hint = {0};
    const char *json = read_text(self->body, NULL, &body);

    member(json, "\"error\":\"", &message);
    return cl_fail(error, status >= HTTP_BAD_GATEWAY ? CL_ERROR_TRANSIENT : CL_ERROR_REFUSED,
                   status == 401 ? "Set CHANGELOG_TOKEN." : member(json, "\"hint\":\"", &hint),
                   "%s answered with %ld%s%s", url, status, message.size ? ": " : "", message.text);
}

changelog_status remote_open(remote *self, const char *method, const char *url, const char *route,
                             changelog_error *error)
{
    CL_AUTO(cl_buffer) whole = {0};
    CL_AUTO(cl_buffer) head = {0};
    size_t length = strlen(url);

    if (strpbrk(url, "?#") != NULL)
        return cl_fail_argument(error, "give the server's URL without a query");
    text_format(&whole, "%.*s%s", (int)(length - (url[length - 1] == '/')), url, route);
    /* clang-format off */
    const char *argv[] = {
        "curl", "--disable", "--silent", "--show-error", "--no-buffer", "--globoff", "--include",
        "--suppress-connect-headers", "--connect-timeout", "10", "--keepalive-time", "10",
        "--header", "@-", "--request", method, "--url", text_string(&whole), NULL};
    /* clang-format on */
    CL_TRY(spawn(self, (char *const *)argv, error));

    const char *status = strchr(read_text(self->body, "\r\n\r\n", &head), ' ');
    if (status == NULL) {
        CL_TRY(remote_finish(self, error));
        return cl_refuse(error, "%s did not answer in HTTP", url);
    }
    if (strtol(status, NULL, 10) != HTTP_OK)
        return fail_with_answer(self, url, strtol(status, NULL, 10), error);
    fcntl(self->body, F_SETFL, O_NONBLOCK);
    return CHANGELOG_OK;
}

static int reap(remote *self)
{
    int status = 0;

    close(self->body);
    close(self->complaints);
    while (waitpid(self->child, &status, 0) < 0 && errno == EINTR)
        continue;
    self->child = 0;
    return status;
}

changelog_status remote_finish(remote *self, changelog_error *error)
{
    CL_AUTO(cl_buffer) said = {0};

    if (self->child == 0)
        return CHANGELOG_OK;
    read_text(self->complaints, NULL, &said);
    if (reap(self) == 0)
        return CHANGELOG_OK;
    said.text[strcspn(said.text, "\n")] = '\0';
    return cl_fail_transient(error, "could not read from the server: %s", said.text);
}

void remote_free(remote *self)
{
    if (self->child == 0)
        return;
    kill(self->child, SIGTERM);
    reap(self);
}
