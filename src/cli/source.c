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
    report_warning("%s", message);
}

void source_init(source *input)
{
    *input = (source){.reader = allocated(changelog_reader_new())};
    changelog_reader_on_warning(input->reader, print_warning, NULL);
}

void source_free(source *input)
{
    changelog_reader_free(input->reader);
    input->reader = NULL;
}

static int add_standard_input(source *input)
{
    changelog_error error;
    struct stat file;

    if (isatty(STDIN_FILENO)) {
        report_error("standard input is a terminal, and frames are binary");
        report_hint("Name a file, or pipe the output of pg_recvlogical into this command.");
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
        report_error("could not open \"%s\": %s", path, strerror(errno));
        report_hint("Name a readable file that pg_recvlogical wrote, or - for standard input.");
        return EXIT_FAILURE;
    }
    if (S_ISDIR(file.st_mode)) {
        report_error("could not read \"%s\": it is a directory", path);
        report_hint("Name the files in it, oldest first.");
        return EXIT_FAILURE;
    }
    if (!S_ISREG(file.st_mode))
        input->may_wait = true;
    if (changelog_reader_add_file(input->reader, path, &error) < 0)
        return report_failure(&error);
    return EXIT_SUCCESS;
}

int source_add(source *input, const char *command_name, int count, char **paths)
{
    int status = EXIT_SUCCESS;
    bool has_standard_input = false;

    if (count == 0)
        return report_usage(command_name, "no source given: name a file, or - for standard input");
    for (int i = 0; i < count && status == EXIT_SUCCESS; i++) {
        if (strcmp(paths[i], "-") != 0) {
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

changelog_status source_next(source *input, const changelog_transaction **txn)
{
    changelog_error error;
    changelog_status status;

    /* output_finish reports the failed write. */
    if (input->may_wait && !output_flush())
        return CHANGELOG_END;
    /* Only standard input can have come to us non-blocking. */
    while ((status = changelog_reader_next(input->reader, txn, &error)) == CHANGELOG_AGAIN)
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
        report_note("the input is cut off: its last %" PRIu64 " %s no whole transaction, as when "
                    "the receiver is still writing or was killed",
                    cut_off, cut_off == 1 ? "byte holds" : "bytes hold");
    if (undecided > 0)
        report_note("the input ends before the outcome of %" PRIu64
                    " streamed or prepared transaction%s",
                    undecided, undecided == 1 ? "" : "s");
}
