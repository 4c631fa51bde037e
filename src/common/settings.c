#include "common/settings.h"

#include <stdlib.h>

#include "common/scan.h"

bool cl_is_word(const char *text, const char *word)
{
    skip_spaces(&text);
    if (!take_word(&text, word))
        return false;
    return *text == '\0';
}

changelog_status cl_bool_parse(const char *text, bool *value, changelog_error *error)
{
    static const char words[][6] = {"off", "on", "false", "true", "no", "yes", "0", "1"};

    for (size_t i = 0; i < CL_LENGTH(words); i++) {
        if (cl_is_word(text, words[i])) {
            *value = i % 2;
            return CHANGELOG_OK;
        }
    }
    return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "use on or off");
}

changelog_status cl_size_parse(const char *text, uint64_t *bytes, changelog_error *error)
{
    static const char units[][3][4] = {{"b", "", ""},
                                       {"kb", "k", "kib"},
                                       {"mb", "m", "mib"},
                                       {"gb", "g", "gib"},
                                       {"tb", "t", "tib"}};
    double number;
    bool has_number;

    skip_spaces(&text);
    has_number = take_decimal(&text, &number);
    for (size_t unit = 0; has_number && unit < CL_LENGTH(units) && number < 0x1p62; unit++) {
        for (size_t i = 0; i < CL_LENGTH(units[unit]); i++) {
            if (cl_is_word(text, units[unit][i])) {
                *bytes = (uint64_t)number;
                return CHANGELOG_OK;
            }
        }
        number *= 1024;
    }
    return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "give a size, such as 500MB or 10GB");
}

changelog_status cl_fail_setting(changelog_error *error, const char *name, const char *value,
                                 const changelog_error *cause)
{
    return cl_fail(error, cause->code, cause->hint, "invalid value for %s: \"%.500s\": %s", name,
                   value, cause->message);
}

const char *cl_temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");

    return chosen != NULL && *chosen != '\0' ? chosen : "/tmp";
}
