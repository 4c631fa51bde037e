#include "common/settings.h"

#include "common/memory.h"

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool cl_is_word(const char *text, const char *word)
{
    for (text = skip_spaces(text); *word; text++, word++)
        if (*word != (*text >= 'A' && *text <= 'Z' ? *text + ('a' - 'A') : *text))
            return false;
    return *skip_spaces(text) == '\0';
}

bool cl_parse_bool(const char *text, bool *value)
{
    static const char words[][6] = {"off", "on", "false", "true", "no", "yes", "0", "1"};

    for (size_t i = 0; i < CL_LENGTH(words); i++) {
        if (cl_is_word(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool cl_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[][3][4] = {{"b", "", ""},
                                       {"kb", "k", "kib"},
                                       {"mb", "m", "mib"},
                                       {"gb", "g", "gib"},
                                       {"tb", "t", "tib"}};
    double number = 0;
    double place = 1;
    size_t digits = 0;

    for (text = skip_spaces(text); *text >= '0' && *text <= '9'; text++, digits++)
        number = number * 10 + (*text - '0');
    if (*text == '.') {
        for (text++; *text >= '0' && *text <= '9'; text++, digits++) {
            place /= 10;
            number += (*text - '0') * place;
        }
    }
    for (size_t unit = 0; digits && unit < CL_LENGTH(units) && number < 0x1p62; unit++) {
        for (size_t i = 0; i < CL_LENGTH(units[unit]); i++) {
            if (cl_is_word(text, units[unit][i])) {
                *bytes = (uint64_t)number;
                return true;
            }
        }
        number *= 1024;
    }
    return false;
}
