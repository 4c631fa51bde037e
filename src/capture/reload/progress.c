#include "capture/reload/progress.h"

#include <inttypes.h>

#include "common/program/notice.h"
#include "common/program/text.h"
#include "common/program/units.h"
#include "common/program/wait.h"

enum { IN_PLACE_INTERVAL_MS = 200, NOTICE_INTERVAL_MS = 5000 };

void progress_begin(progress *state, uint64_t lsn)
{
    state->started_ms = state->shown_ms = clock_ms();
    if (state->tables > 0)
        notice_info("copying %s as of %s", count_text(state->tables, "table").text,
                    lsn_text(lsn).text);
}

void progress_show(progress *state)
{
    CL_AUTO(cl_buffer) line = {0};
    int64_t now = clock_ms();

    if (state->tables == 0 ||
        now - state->shown_ms < (state->show_in_place ? IN_PLACE_INTERVAL_MS : NOTICE_INTERVAL_MS))
        return;
    state->shown_ms = now;
    text_format(&line, "copying: %zu of %zu tables, %" PRId64 " rows", state->tables_done,
                state->tables, state->rows);
    if (state->blocks_done > 0 && state->blocks_done < state->blocks) {
        double done = (double)state->blocks_done / (double)state->blocks;
        double left_ms = (double)(now - state->started_ms) * (1 - done) / done;

        text_format(&line, ", %d%%, about %s left", (int)(100 * done),
                    duration_text((int64_t)(1000 * left_ms)).text);
    }
    state->showing = state->show_in_place != NULL;
    if (state->showing)
        state->show_in_place(text_string(&line));
    else
        notice_info("%s", text_string(&line));
}

void progress_erase(progress *state)
{
    if (state->showing)
        state->show_in_place(NULL);
    state->showing = false;
}

void progress_finish(progress *state)
{
    progress_erase(state);
    if (state->tables > 0)
        notice_info("copied %s of %s in %s", count_text((uint64_t)state->rows, "row").text,
                    count_text(state->tables_done, "table").text,
                    duration_text(1000 * (clock_ms() - state->started_ms)).text);
}
