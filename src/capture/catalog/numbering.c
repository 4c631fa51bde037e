#include "capture/catalog/numbering.h"

#include "format/description.h"

void numbering_copy(numbering *to, const numbering *from)
{
    id_list_assign(&to->sent, &from->sent);
    to->last = from->last;
}

void numbering_free(numbering *columns)
{
    id_list_free(&columns->sent);
}

/* Whether a list has a column, given that its number has been given out by then. */
typedef enum presence { NEVER, PERHAPS, ALWAYS } presence;

enum { WAS_SENT = 1, IS_SENT = 2, IS_HIDDEN = 4 };

static presence presence_of(uint8_t marks, bool is_new)
{
    if (is_new)
        return marks & IS_SENT ? ALWAYS : marks & IS_HIDDEN ? NEVER : PERHAPS;
    if (marks == (WAS_SENT | IS_SENT))
        return ALWAYS;
    return marks & (WAS_SENT | IS_SENT) ? PERHAPS : NEVER;
}

static void mark(uint8_t *marks, const id_list *numbers, uint8_t bit)
{
    for (size_t i = 0; i < numbers->count; i++)
        marks[CL_MIN(numbers->ids[i], CL_MAX_COLUMNS)] |= bit;
}

bool numbering_deduce(const numbering *earlier, const numbering *later, const id_list *hidden,
                      size_t count, numbering *between)
{
    uint8_t marks[CL_MAX_COLUMNS + 1] = {0};
    size_t so_far[ALWAYS + 1] = {0};
    size_t certain = SIZE_MAX; /* how many of the one set's columns are there ALWAYS */

    mark(marks, &earlier->sent, WAS_SENT);
    mark(marks, &later->sent, IS_SENT);
    mark(marks, hidden, IS_HIDDEN);
    for (uint32_t last = 0; last <= CL_MIN(later->last, CL_MAX_COLUMNS); last++) {
        so_far[last == 0 ? NEVER : presence_of(marks[last], last > earlier->last)]++;
        if (last < earlier->last || count < so_far[ALWAYS] ||
            count > so_far[ALWAYS] + so_far[PERHAPS])
            continue;

        bool is_one_set = count == so_far[ALWAYS] || count == so_far[ALWAYS] + so_far[PERHAPS];
        if (!is_one_set || (certain != SIZE_MAX && certain != so_far[ALWAYS]))
            return false;
        if (certain == SIZE_MAX)
            between->last = last;
        certain = so_far[ALWAYS];
    }
    if (certain == SIZE_MAX)
        return false;
    for (uint32_t number = 1; number <= between->last; number++)
        if (presence_of(marks[number], number > earlier->last) >=
            (count > certain ? PERHAPS : ALWAYS))
            id_list_add(&between->sent, number);
    return true;
}
