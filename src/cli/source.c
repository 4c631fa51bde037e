#include "source.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "report.h"

static void print_warning(void *context, const char *message)
{
    (void)context;
    notice_warning("%s", message);
}

void source_init(source *input)
{
    *input = (source){.reader = allocated(changelog_reader_new())};
    changelog_reader_on_warning(input->reader, print_warning, NULL);
}

void source_free(source *input)
{
    changelog_reader_free(input->reader);
    changelog_subscriber_close(input->subscriber);
    *input = (source){0};
}

static int add_standard_input(source *input)
{
    changelog_error error;
    struct stat file;

    if (isatty(STDIN_FILENO)) {
        notice_error("standard input is a terminal, and frames are binary");
        notice_hint("Name a file, or pipe the output of pg_recvlogical into this command.");
        return EXIT_USAGE;
    }
    if (fstat(STDIN_FILENO, &file) != 0 || !S_ISREG(file.st_mode))
        input->may_wait = true;
    if (changelog_reader_add_fd(input->reader, STDIN_FILENO, "standard input", &error) < 0)
        return report_failure(&error);
    return EXIT_SUCCESS;
}

static int add_path(source *input, const char *path)
{
    changelog_error error;
    struct stat file;

    /* The reader opens a file only when its turn comes; a typo should fail before any output. */
    if (stat(path, &file) != 0 || access(path, R_OK) != 0) {
        notice_error("could not open \"%s\": %s", path, strerror(errno));
        notice_hint(
            "Name a readable file that pg_recvlogical wrote, a log, or - for standard input.");
        return EXIT_FAILURE;
    }
    if (!S_ISREG(file.st_mode))
        input->may_wait = true;
    if (changelog_reader_add_file(input->reader, path, &error) < 0)
        return report_failure(&error);
    return EXIT_SUCCESS;
}

bool source_is_log(const char *path)
{
    struct stat file;

    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static int add_log(source *input, const char *path)
{
    unsigned flags = input->follow ? CHANGELOG_FOLLOW : 0;
    changelog_error error;
    changelog_status status =
        input->subscriber != NULL
            ? changelog_reader_subscribe(input->reader, input->subscriber, flags, &error)
            : changelog_reader_add_log(input->reader, path, flags, &error);

    input->log = path;
    return status < 0 ? report_failure(&error) : EXIT_SUCCESS;
}

int source_add(source *input, const char *command_name, int count, char **paths)
{
    int status = EXIT_SUCCESS;
    bool has_standard_input = false;

    if (count == 0)
        return report_usage(command_name,
                            "no source given: name a file, a log, or - for standard input");
    for (int i = 0; i < count && status == EXIT_SUCCESS; i++) {
        if (source_is_log(paths[i])) {
            status = add_log(input, paths[i]);
        } else if (strcmp(paths[i], "-") != 0) {
            status = add_path(input, paths[i]);
        } else if (has_standard_input) {
            status = report_usage(command_name, "standard input (-) can be read only once");
        } else {
            has_standard_input = true;
            status = add_standard_input(input);
        }
    }
    return status;
}

int source_seek(source *input, const cl_point *since)
{
    changelog_status status = CHANGELOG_OK;
    changelog_error error;
    changelog_log *log;

    if (input->log == NULL || since->kind == CL_POINT_NONE)
        return EXIT_SUCCESS;
    if (changelog_log_open(input->log, &log, &error) < 0)
        return report_failure(&error);

    /* A reader takes 0 for "the oldest there is", which would hide what retention has removed. */
    uint64_t position = since->lsn > 1 ? since->lsn - (since->seq != CL_LAST_SEQ) : 1;
    uint64_t last = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN);
    if (since->kind == CL_POINT_TIME)
        status = changelog_log_find_time(log, since->micros + 1, &position, &error);
    changelog_log_close(log);
    changelog_reader_resume(input->reader, position < last ? position : last);
    return status < 0 ? report_failure(&error) : EXIT_SUCCESS;
}

changelog_status source_next(source *input, const changelog_transaction **txn)
{
    changelog_error error;
    changelog_status status;

    /* output_finish reports the failed write. */
    if (input->may_wait && !output_flush())
        return CHANGELOG_END;
    /* Only standard input can have come to us non-blocking. */
    while ((status = changelog_reader_next(input->reader, txn, &error)) == CHANGELOG_AGAIN &&
           input->log == NULL)
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    if (status < 0)
        report_failure(&error);
    return status;
}

void source_note_end(const source *input)
{
    uint64_t cut_off = changelog_reader_count(input->reader, CHANGELOG_COUNT_CUT_OFF_BYTES);
    uint64_t undecided = changelog_reader_count(input->reader, CHANGELOG_COUNT_UNDECIDED);

    if (cut_off > 0)
        notice_info("the input is cut off: its last %" PRIu64 " %s no whole transaction, as when "
                    "the receiver is still writing or was killed",
                    cut_off, cut_off == 1 ? "byte holds" : "bytes hold");
    if (undecided > 0)
        notice_info("the input ends before the outcome of %" PRIu64
                    " streamed or prepared transaction%s",
                    undecided, undecided == 1 ? "" : "s");
}
