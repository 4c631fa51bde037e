/* A list of tables by their OIDs. */
#ifndef PROGRAM_ID_LIST_H
#define PROGRAM_ID_LIST_H

#include "common/memory.h"

/* Zeroed is empty. */
typedef struct id_list {
    uint32_t *ids;
    size_t count;
} id_list;

void id_list_add(id_list *list, uint32_t id);
void id_list_assign(id_list *to, const id_list *from);
bool id_list_has(const id_list *list, uint32_t id);
/* A new buffer with the ids in decimal, and a NUL after them. */
cl_buffer id_list_text(const id_list *list, char separator);
void id_list_free(id_list *list);

/* For qsort and its like: each argument points to an id. */
int compare_ids(const void *first, const void *second);

#endif
