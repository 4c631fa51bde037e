#include <ctype.h>

#include "sink/debezium/convert.h"
#include "sink/debezium/json.h"

static bool is_finite(const char *text)
{
    return isdigit((unsigned char)text[text[0] == '-']);
}

bool convert_bool(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    text_add(out, text[0] == 't' || text[0] == '1' ? "true" : "false");
    return true;
}

bool convert_integer(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    text_add(out, text);
    return true;
}

bool convert_float(cl_buffer *out, const char *text, int32_t modifier)
{
    if (!is_finite(text))
        return convert_string(out, text, modifier);
    text_add(out, text);
    if (!strpbrk(text, ".e"))
        text_add(out, ".0");
    return true;
}

/* `number` has its least significant byte first. */
static void multiply_add(cl_buffer *number, uint64_t factor, uint64_t carry)
{
    for (size_t i = 0; i < number->size; i++) {
        carry += (unsigned char)number->text[i] * factor;
        number->text[i] = (char)carry;
        carry >>= 8;
    }
    for (; carry; carry >>= 8)
        text_add_char(number, (char)carry);
}

/* Turns a magnitude into the shortest two's complement, most significant byte first. */
static void apply_sign(cl_buffer *number, bool negative)
{
    text_add_char(number, 0);

    unsigned char *bytes = (unsigned char *)number->text;
    for (size_t i = 0, carry = 1; negative && i < number->size; i++) {
        carry += (unsigned char)~bytes[i];
        bytes[i] = (unsigned char)carry;
        carry >>= 8;
    }
    if (number->size > 1 && bytes[number->size - 1] >> 7 == bytes[number->size - 2] >> 7)
        number->size--;
    for (size_t low = 0, high = number->size - 1; low < high; low++, high--) {
        unsigned char kept = bytes[low];

        bytes[low] = bytes[high];
        bytes[high] = kept;
    }
}

/* The digits among the first `size` characters, as one integer. */
static void add_unscaled(cl_buffer *out, const char *text, size_t size)
{
    cl_buffer number = {0};
    uint64_t group = 0, factor = 1;

    for (size_t i = 0; i < size; i++) {
        if (!isdigit((unsigned char)text[i]))
            continue;
        group = group * 10 + (uint64_t)(text[i] - '0');
        factor *= 10;
        if (factor == UINT64_C(10000000000000000)) {
            multiply_add(&number, factor, group);
            group = 0;
            factor = 1;
        }
    }
    multiply_add(&number, factor, group);
    apply_sign(&number, text[0] == '-');
    json_add_base64(out, number.text, number.size);
    cl_buffer_free(&number);
}

static int count_decimals(const char *text)
{
    const char *point = strchr(text, '.');

    return point ? (int)strlen(point + 1) : 0;
}

bool convert_decimal(cl_buffer *out, const char *text, int32_t modifier)
{
    int scale = numeric_scale(modifier);
    size_t size = strlen(text);
    size_t zeros = scale < 0 ? (size_t)-scale : 0;

    if (!is_finite(text) || count_decimals(text) != (scale < 0 ? 0 : scale))
        return false;
    add_unscaled(out, text, size > zeros ? size - zeros : 0);
    return true;
}

bool convert_variable_decimal(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    if (!is_finite(text))
        return false;
    text_format(out, "{\"scale\":%d,\"value\":", count_decimals(text));
    add_unscaled(out, text, strlen(text));
    text_add_char(out, '}');
    return true;
}

/* The text is such as -$1,234.50. */
bool convert_money(cl_buffer *out, const char *text, int32_t modifier)
{
    (void)modifier;
    add_unscaled(out, text, strlen(text));
    return true;
}
