#include "state/definitions.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIELDS = 8 };

static void write_field(cl_buffer *bytes, const char *text)
{
    text_add(bytes, text ? text : "");
    text_add_char(bytes, '\0');
}

static void write_number(cl_buffer *bytes, int64_t number)
{
    text_format(bytes, "%" PRId64, number);
    text_add_char(bytes, '\0');
}

void definition_write(cl_buffer *bytes, const definition *record)
{
    write_field(bytes, (char[]){(char)record->kind, '\0'});
    write_number(bytes, record->id);
    write_field(bytes, record->schema);
    write_field(bytes, record->name);
    write_number(bytes, record->uses);
    write_number(bytes, record->number);
    write_field(bytes, record->text);
    write_field(bytes, record->more);
}

bool definitions_load(definitions *set, cl_span bytes)
{
    size_t fields = 0;

    definitions_free(set);
    for (size_t i = 0; i < bytes.size; i++)
        fields += bytes.data[i] == '\0';
    if (fields % FIELDS != 0 || (bytes.size > 0 && bytes.data[bytes.size - 1] != '\0'))
        return false;
    text_add_bytes(&set->bytes, (const char *)bytes.data, bytes.size);
    set->all = allocated(calloc(fields / FIELDS + 1, sizeof(definition)));
    for (const char *next = set->bytes.text; set->count < fields / FIELDS; set->count++) {
        const char *field[FIELDS];

        for (int i = 0; i < FIELDS; next += strlen(next) + 1)
            field[i++] = next;
        set->all[set->count] = (definition){(definition_kind)field[0][0],
                                            (uint32_t)strtoul(field[1], NULL, 10),
                                            field[2],
                                            field[3],
                                            (uint32_t)strtoul(field[4], NULL, 10),
                                            strtoll(field[5], NULL, 10),
                                            field[6],
                                            field[7]};
    }
    return true;
}

void definitions_free(definitions *set)
{
    cl_buffer_free(&set->bytes);
    free(set->all);
    *set = (definitions){0};
}

const definition *definitions_find(const definitions *set, uint32_t id)
{
    size_t low = 0;
    size_t high = set->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (set->all[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->count && set->all[low].id == id ? &set->all[low] : NULL;
}

const definition *definitions_end_of(const definitions *set, const definition *type)
{
    const definition *end = type + 1;

    while (end < set->all + set->count && end->kind == DEFINES_PART)
        end++;
    return end;
}

bool definitions_equal(const definitions *a, const definitions *b)
{
    return cl_spans_equal(cl_buffer_span(&a->bytes), cl_buffer_span(&b->bytes));
}

bool definition_equals(const definition *a, const definition *b)
{
    return a->kind == b->kind && a->id == b->id && a->uses == b->uses && a->number == b->number &&
           strcmp(a->schema, b->schema) == 0 && strcmp(a->name, b->name) == 0 &&
           strcmp(a->text, b->text) == 0 && strcmp(a->more, b->more) == 0;
}
