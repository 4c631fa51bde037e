#include "topic_name.h"

#include <inttypes.h>

enum { LONGEST_NAME = 249, DIGEST_SIZE = 19 };

static bool is_kept(char byte, bool without_underscores)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || (byte == '_' && !without_underscores);
}

/* A hyphen stays only where no hyphen follows it, so `--` always begins an escape. */
static void add_part(cl_buffer *name, const char *part, bool without_underscores)
{
    text_add_char(name, '.');
    for (; *part; part++) {
        if (is_kept(*part, without_underscores) ||
            (*part == '-' && (!part[1] || is_kept(part[1], without_underscores))))
            text_add_char(name, *part);
        else
            text_format(name, "--%02X", (unsigned char)*part);
    }
}

void topic_name_set(cl_buffer *name, const char *prefix, const char *schema, const char *table,
                    bool without_underscores)
{
    name->size = 0;
    text_add(name, prefix);
    add_part(name, schema, without_underscores);
    add_part(name, table, without_underscores);
    if (name->size > LONGEST_NAME) {
        uint64_t whole = text_digest(name);

        name->size = LONGEST_NAME - DIGEST_SIZE;
        text_format(name, "---%016" PRIX64, whole);
    }
    text_string(name);
}
