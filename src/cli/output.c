#include "cli/output.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program/notice.h"

enum { DRAIN_SIZE = 256 * 1024, READER_POLL_MS = 2 };

static cl_buffer pending;
static int write_errno;

cl_buffer *output_buffer(void)
{
    return &pending;
}

bool output_flush(void)
{
    size_t done = 0;

    /* The threads of serve come here with their notices, and must write to nothing shared. */
    if (pending.size == 0)
        return write_errno == 0;
    while (done < pending.size && write_errno == 0) {
        ssize_t written = write(STDOUT_FILENO, pending.text + done, pending.size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* the parent left the descriptor non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            write_errno = errno;
    }
    pending.size = 0;
    return write_errno == 0;
}

bool output_is_pipe(void)
{
    struct stat out;

    return fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode);
}

bool output_await_reader(void)
{
    int unread;

    if (!output_flush())
        return false;
    while (ioctl(STDOUT_FILENO, FIONREAD, &unread) == 0 && unread > 0) {
        if (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, READER_POLL_MS) > 0) {
            write_errno = EPIPE;
            return false;
        }
    }
    return true;
}

bool output_drain(void)
{
    return pending.size < DRAIN_SIZE ? write_errno == 0 : output_flush();
}

int output_finish(int status)
{
    /* A network file system may report a full disk only on close. */
    if (output_flush() && close(STDOUT_FILENO) != 0 && errno != EBADF)
        write_errno = errno;
    cl_buffer_free(&pending);
    if (write_errno == 0 || write_errno == EPIPE)
        return status;
    notice_error("could not write to standard output: %s", strerror(write_errno));
    notice_hint("The output is incomplete. Make room for it or send it elsewhere, and run the "
                "command again.");
    return EXIT_FAILURE;
}
