#include "capture/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/program/wait.h"
#include "report.h"
#include "server/query.h"

enum { TERMINAL_INTERVAL_MS = 200, FILE_INTERVAL_MS = 5000 };

#define ERASE_LINE "\r\033[K"

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_duration(cl_buffer *text, int64_t ms)
{
    int64_t seconds = (ms + 999) / 1000;

    if (seconds < 120)
        text_format(text, "%" PRId64 " s", seconds);
    else if (seconds < 7200)
        text_format(text, "%" PRId64 " min", seconds / 60);
    else
        text_format(text, "%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

void progress_begin(progress *state, uint64_t lsn)
{
    state->started_ms = state->shown_ms = clock_ms();
    state->terminal = isatty(STDERR_FILENO);
    notice_info("copying %zu table%s as of " LSN_FORMAT, state->tables,
                plural((int64_t)state->tables), LSN_PARTS(lsn));
}

void progress_show(progress *state)
{
    int64_t now = clock_ms();
    cl_buffer line = {0};

    if (now - state->shown_ms < (state->terminal ? TERMINAL_INTERVAL_MS : FILE_INTERVAL_MS))
        return;
    state->shown_ms = now;
    text_format(&line, "%zu of %zu tables, %" PRId64 " rows", state->tables_done, state->tables,
                state->rows);
    if (state->blocks_done > 0 && state->blocks_done < state->blocks) {
        double done = (double)state->blocks_done / (double)state->blocks;

        text_format(&line, ", %d%%, about ", (int)(100 * done));
        add_duration(&line, (int64_t)((double)(now - state->started_ms) * (1 - done) / done));
        text_add(&line, " left");
    }
    if (state->terminal)
        fprintf(stderr, ERASE_LINE "copying: %s", text_string(&line));
    else
        notice_info("copying: %s", text_string(&line));
    cl_buffer_free(&line);
}

void progress_end(const progress *state, bool succeeded)
{
    cl_buffer took = {0};

    if (state->terminal && state->shown_ms != state->started_ms)
        fputs(ERASE_LINE, stderr);
    if (!succeeded)
        return;
    add_duration(&took, clock_ms() - state->started_ms);
    notice_info("copied %" PRId64 " row%s of %zu table%s in %s", state->rows, plural(state->rows),
                state->tables_done, plural((int64_t)state->tables_done), text_string(&took));
    cl_buffer_free(&took);
}
