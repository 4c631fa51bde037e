#include "sink/input.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program/notice.h"
#include "common/program/text.h"
#include "common/program/wait.h"

static void on_warning(void *context, const char *message)
{
    (void)context;
    notice_warning("%s", message);
}

input input_new(void)
{
    input made = {.reader = allocated(changelog_reader_new())};

    changelog_reader_on_warning(made.reader, on_warning, NULL);
    return made;
}

void input_free(input *from)
{
    remote_free(&from->answer);
    changelog_reader_free(from->reader);
    *from = (input){0};
}

static changelog_status add_standard_input(input *from, changelog_error *error)
{
    struct stat file;

    if (isatty(STDIN_FILENO))
        return cl_fail(error, CL_ERROR_ARGUMENT,
                       "Name a file, or pipe the output of pg_recvlogical into this command.",
                       "standard input is a terminal, and frames are binary");
    if (fstat(STDIN_FILENO, &file) != 0 || !S_ISREG(file.st_mode))
        from->may_wait = true;
    return changelog_reader_add_fd(from->reader, STDIN_FILENO, "standard input", error);
}

static changelog_status add_file(input *from, const char *path, changelog_error *error)
{
    struct stat file;

    /* The reader opens a file only when its turn comes; a typo should fail before any output. */
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return cl_fail_errno(
            error,
            "Name a readable file that pg_recvlogical wrote, a log, or - for standard input.",
            "could not open \"%s\"", path);
    if (!S_ISREG(file.st_mode))
        from->may_wait = true;
    return changelog_reader_add_file(from->reader, path, error);
}

bool input_is_log(const char *path)
{
    struct stat file;

    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

changelog_status input_add(input *from, char *const *paths, unsigned flags, changelog_error *error)
{
    bool has_standard_input = false;

    if (*paths == NULL)
        return cl_fail_argument(error,
                                "no source given: name a file, a log, or - for standard input");
    for (; *paths != NULL; paths++) {
        if (is_url(*paths))
            return cl_fail_argument(error, "a URL works only as the one source of changelog cat");
        if (input_is_log(*paths)) {
            from->log = *paths;
            CL_TRY(changelog_reader_add_log(from->reader, *paths, flags, error));
        } else if (strcmp(*paths, "-") != 0) {
            CL_TRY(add_file(from, *paths, error));
        } else if (has_standard_input) {
            return cl_fail_argument(error, "standard input (-) can be read only once");
        } else {
            has_standard_input = true;
            CL_TRY(add_standard_input(from, error));
        }
    }
    return CHANGELOG_OK;
}

changelog_status input_add_url(input *from, const char *url, const char *query,
                               changelog_error *error)
{
    CL_AUTO(cl_buffer) route = {0};

    from->log = url;
    text_format(&route, "/v1/changes?format=frames%s", query);
    CL_TRY(remote_open(&from->answer, "GET", url, text_string(&route), error));
    return changelog_reader_add_fd(from->reader, from->answer.body, url, error);
}

changelog_status input_wait(input *from, int timeout_ms, changelog_error *error)
{
    if (from->answer.child == 0)
        return changelog_reader_wait(from->reader, timeout_ms, error);
    wait_for_input(from->answer.body, timeout_ms);
    return CHANGELOG_OK;
}

changelog_status input_next(input *from, const changelog_transaction **txn, changelog_error *error)
{
    for (;;) {
        changelog_status status = changelog_reader_next(from->reader, txn, error);

        if (status == CHANGELOG_END)
            CL_TRY(remote_finish(&from->answer, error));
        if (status != CHANGELOG_AGAIN || from->log != NULL)
            return status;
        /* Only standard input can have come to us non-blocking. */
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    }
}

void input_report_leftovers(const input *from)
{
    uint64_t cut_off = changelog_reader_count(from->reader, CHANGELOG_COUNT_CUT_OFF_BYTES);
    uint64_t undecided = changelog_reader_count(from->reader, CHANGELOG_COUNT_UNDECIDED);

    if (cut_off > 0)
        notice_info("the input is cut off: its last %" PRIu64 " %s no whole transaction, as when "
                    "the receiver is still writing or was killed",
                    cut_off, cut_off == 1 ? "byte holds" : "bytes hold");
    if (undecided > 0)
        notice_info("the input ends before the outcome of %" PRIu64
                    " streamed or prepared transaction%s",
                    undecided, undecided == 1 ? "" : "s");
}
