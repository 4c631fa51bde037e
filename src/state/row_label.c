#include "state/row_label.h"

#include "common/program/escape.h"
#include "state/description.h"

enum { LONGEST_SHOWN_VALUE = 64 };

/* The longest beginning of the text that is within the limit and splits no character. */
static size_t clipped(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    while (limit > 0 && (text[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

static void add_value(cl_buffer *out, changelog_value value)
{
    char text[LONGEST_SHOWN_VALUE + 2];
    size_t size = changelog_value_text(value, text, sizeof(text));
    size_t shown = clipped(text, size, LONGEST_SHOWN_VALUE);

    if (changelog_value_state(value) != CHANGELOG_VALUE)
        text_add(out, value_is_known(value) ? "NULL" : "?");
    else if (size > 0 && strspn(text, "-.0123456789") == size)
        text_add_bytes(out, text, shown);
    else
        escape_quoted(out, text, shown, '\'');
    if (shown < size)
        text_add(out, "...");
}

void row_label_of(const layout *columns, changelog_change change, cl_buffer *scratch,
                  row_label *label)
{
    scratch->size = 0;
    for (size_t i = 0; i < columns->width && scratch->size <= LONGEST_LABEL; i++) {
        if (!columns->roles[i].identifies)
            continue;
        text_add(scratch, scratch->size > 0 ? ", " : "");
        escape_name(scratch, table_column_name(columns->shape, i));
        text_add_char(scratch, '=');
        add_value(scratch, changelog_change_after(change, i));
    }
    if (scratch->size > LONGEST_LABEL) {
        scratch->size = clipped(scratch->text, scratch->size, LONGEST_LABEL - strlen("..."));
        text_add(scratch, "...");
    }
    memcpy(label->text, text_string(scratch), scratch->size + 1);
}
