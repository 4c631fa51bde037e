/* JSON Lines. The library renders each change straight into the output buffer. */
#include <inttypes.h>

#include "escape.h"
#include "printer.h"

enum { USUAL_LINE = 64 * 1024 };

/* JSON allows DEL, the C1 controls and direction overrides in strings; a terminal obeys them. */
static void escape_for_terminal(printer *print, size_t start)
{
    buffer *out = print->out;
    buffer *line = &print->scratch;

    line->size = 0;
    buffer_add_bytes(line, out->data + start, out->size - start);
    out->size = start;
    for (size_t at = 0; at < line->size;) {
        character next = character_at(line->data + at, line->size - at);

        if (next.class == CHARACTER_PLAIN)
            buffer_add_bytes(out, line->data + at, next.size);
        else
            buffer_format(out, "\\u%04x", (unsigned)next.code);
        at += next.size;
    }
}

static bool print_change(printer *print, changelog_change change)
{
    unsigned flags = print->options.text ? CHANGELOG_JSON_TEXT : 0;
    buffer *out = print->out;
    size_t start = out->size;
    char *end = buffer_reserve(out, USUAL_LINE);
    size_t room = out->capacity - start;
    size_t length = changelog_change_json(change, flags, end, room);

    if (length >= room)
        changelog_change_json(change, flags, buffer_reserve(out, length + 1), length + 1);
    out->size += length;
    if (print->options.terminal)
        escape_for_terminal(print, start);
    buffer_add_char(out, '\n');
    return true;
}

static void add_gid(buffer *out, const char *gid)
{
    size_t size = strlen(gid);

    buffer_add(out, ",\"gid\":");
    if (!bytes_are_text(gid, size)) {
        buffer_add(out, "null");
        return;
    }
    buffer_add_char(out, '"');
    for (size_t at = 0; at < size;) {
        character next = character_at(gid + at, size - at);

        if (next.class == CHARACTER_PLAIN && next.code != '"' && next.code != '\\')
            buffer_add_bytes(out, gid + at, next.size);
        else
            buffer_format(out, "\\u%04x", (unsigned)next.code);
        at += next.size;
    }
    buffer_add_char(out, '"');
}

static void print_outcome(printer *print, const changelog_transaction *txn)
{
    buffer *out = print->out;
    changelog_outcome outcome = changelog_transaction_outcome(txn);
    const char *gid = changelog_transaction_gid(txn);
    int64_t micros;

    buffer_format(out, "{\"op\":\"%s\",\"xid\":%" PRIu32, outcome_name(txn),
                  changelog_transaction_xid(txn));
    if (outcome == CHANGELOG_COMMITTED) {
        buffer_add(out, ",\"lsn\":\"");
        buffer_add_lsn(out, changelog_transaction_lsn(txn));
        buffer_add_char(out, '"');
    }
    if (changelog_transaction_time(txn, &micros)) {
        buffer_add(out, ",\"time\":\"");
        buffer_add_time(out, micros);
        buffer_add_char(out, '"');
    }
    if (outcome == CHANGELOG_ROLLED_BACK)
        buffer_format(out, ",\"kept\":%" PRIu64, changelog_transaction_kept(txn));
    if (gid != NULL)
        add_gid(out, gid);
    buffer_add(out, "}\n");
}

const printer_format jsonl_format = {
    .name = "jsonl",
    .state_size = sizeof(printer),
    .change = print_change,
    .outcome = print_outcome,
};
