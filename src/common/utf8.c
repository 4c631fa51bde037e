#include "common/utf8.h"

size_t cl_ascii_length(cl_span text)
{
    size_t at = 0;

    for (; at + 16 <= text.size; at += 16) {
        uint64_t words[2];

        memcpy(words, text.data + at, sizeof(words));
        if ((words[0] | words[1]) & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < text.size && text.data[at] < 0x80)
        at++;
    return at;
}

size_t cl_utf8_character(cl_span text)
{
    uint8_t first = text.data[0];
    size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    /* These bounds on the second byte rule out overlong forms, surrogates and too large codes. */
    uint8_t low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    uint8_t high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;

    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4 || text.size < size)
        return 0;
    if (text.data[1] < low || text.data[1] > high)
        return 0;
    for (size_t i = 2; i < size; i++)
        if (!cl_utf8_continues(text.data[i]))
            return 0;
    return size;
}

bool cl_is_utf8(cl_span text)
{
    while (text.size) {
        size_t step = text.data[0] < 0x80 ? cl_ascii_length(text) : cl_utf8_character(text);

        if (step == 0)
            return false;
        text.data += step;
        text.size -= step;
    }
    return true;
}
