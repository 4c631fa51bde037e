#include "common/program/id_list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/text.h"

void id_list_add(id_list *list, uint32_t id)
{
    list->ids = allocated(reallocarray(list->ids, list->count + 1, sizeof(uint32_t)));
    list->ids[list->count++] = id;
}

void id_list_assign(id_list *to, const id_list *from)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        id_list_add(to, from->ids[i]);
}

bool id_list_has(const id_list *list, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

cl_buffer id_list_text(const id_list *list, char separator)
{
    cl_buffer ids = {0};

    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            text_add_char(&ids, separator);
        text_format(&ids, "%" PRIu32, list->ids[i]);
    }
    return text_finish(&ids);
}

void id_list_free(id_list *list)
{
    free(list->ids);
    *list = (id_list){0};
}

int compare_ids(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;

    return (a > b) - (a < b);
}
