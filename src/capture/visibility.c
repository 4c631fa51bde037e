#include "capture/visibility.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program/text.h"

/* The text is xmin:xmax:xid,xid,... with 64 bits in each, of which the stream has the lower 32. */
void visibility_set_xids(visibility *view, const char *snapshot)
{
    const char *at = strchr(snapshot, ':');
    char *end;

    id_list_free(&view->running);
    view->xmax = 0;
    if (at == NULL)
        return;
    view->xmax = (uint32_t)strtoull(at + 1, &end, 10);
    while (end[0] != '\0' && end[1] != '\0')
        id_list_add(&view->running, (uint32_t)strtoull(end + 1, &end, 10));
}

bool visibility_includes(const visibility *view, commit_mark commit)
{
    if (commit.position <= view->through)
        return true;
    if (commit.xid == 0)
        return commit.position <= view->own_through;
    return view->xmax != 0 && xid_precedes(commit.xid, view->xmax) &&
           !id_list_has(&view->running, commit.xid);
}

void visibility_free(visibility *view)
{
    id_list_free(&view->running);
}

cl_buffer visibility_text(const visibility *view)
{
    CL_AUTO(cl_buffer) running = id_list_text(&view->running, ',');
    cl_buffer text = {0};

    text_format(&text, "visible %" PRIX64 " %" PRIX64 " :%" PRIu32 ":%s", view->through,
                view->own_through, view->xmax, running.text);
    return text_finish(&text);
}

bool visibility_parse(visibility *view, const char *text)
{
    if (sscanf(text, "visible %" SCNx64 " %" SCNx64, &view->through, &view->own_through) != 2)
        return false;
    visibility_set_xids(view, text);
    return true;
}
