#include "common/program/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

#include "common/duration.h"
#include "common/program/text.h"
#include "common/settings.h"

/* getopt_long returns an option's letter or, if it has none, this plus its place in the table. */
enum { FIRST_LONG = 256, MOST_OPTIONS = 64 };

changelog_status option_flag(const option_spec *option, char *value, changelog_error *error)
{
    (void)value;
    (void)error;
    *(bool *)option->target = true;
    return CHANGELOG_OK;
}

changelog_status option_text(const option_spec *option, char *value, changelog_error *error)
{
    (void)error;
    *(const char **)option->target = value;
    return CHANGELOG_OK;
}

changelog_status option_count(const option_spec *option, char *value, changelog_error *error)
{
    if (*value == '\0' || value[strspn(value, "0123456789")] != '\0')
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "give a whole number");
    *(int64_t *)option->target = strtoll(value, NULL, 10);
    return CHANGELOG_OK;
}

changelog_status option_size(const option_spec *option, char *value, changelog_error *error)
{
    return cl_size_parse(value, option->target, error);
}

changelog_status option_duration(const option_spec *option, char *value, changelog_error *error)
{
    if (cl_duration_parse(value, option->target, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    return cl_hint(error, "Give a duration, such as 90s, 5min or 2h.");
}

changelog_status option_number(const char *value, int least, int most, int *number,
                               changelog_error *error)
{
    char *end;
    long given = strtol(value, &end, 10);

    if (end == value || *end != '\0' || given < least || given > most)
        return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "give a number from %d to %d", least,
                       most);
    *number = (int)given;
    return CHANGELOG_OK;
}

changelog_status option_word(const char *value, const char *const *words, int *index,
                             changelog_error *error)
{
    CL_AUTO(cl_buffer) choices = {0};

    for (int i = 0; words[i] != NULL; i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *index = i;
            return CHANGELOG_OK;
        }
        if (i > 0)
            text_add(&choices, words[i + 1] ? ", " : " or ");
        text_add(&choices, words[i]);
    }
    return cl_fail(error, CHANGELOG_ERROR_USAGE, NULL, "choose %s", text_string(&choices));
}

static bool is_end(const option_spec *option)
{
    return option->name == NULL && option->letter == 0;
}

static int code_of(const option_spec *table, const option_spec *option)
{
    if (option->take == NULL)
        option--;
    return option->letter ? option->letter : FIRST_LONG + (int)(option - table);
}

static const option_spec *find(const option_spec *table, int code)
{
    for (const option_spec *option = table; !is_end(option); option++)
        if (code_of(table, option) == code)
            return option;
    return NULL;
}

/* `word` is the last one that getopt_long has finished with, and optopt says what it disliked. */
static changelog_status refuse_word(const option_spec *table, const char *word,
                                    changelog_error *error)
{
    int length = (int)strcspn(word, "=");
    int matches = 0;

    if (optopt != 0 && find(table, optopt) == NULL)
        return cl_fail_argument(error, "unknown option \"-%c\"", optopt);
    if (optopt != 0)
        return cl_fail_argument(error, "option \"%.*s\" takes no value", length, word);
    for (; !is_end(table); table++)
        matches += table->name && strncmp(table->name, word + 2, (size_t)length - 2) == 0;
    if (matches > 1)
        return cl_fail_argument(error, "option \"%.*s\" is the beginning of several options",
                                length, word);
    return cl_fail_argument(error, "unknown option \"%.*s\"", length, word);
}

static changelog_status take(const option_spec *option, char *value, changelog_error *error)
{
    changelog_status status = option->take(option, value, error);

    if (status != CHANGELOG_ERROR_USAGE)
        return status;
    cl_prefix(error, "invalid value \"%s\" for --%s", value, option->name);
    return cl_recode(error, CL_ERROR_ARGUMENT);
}

inquiry options_inquiry(int argc, char *const *argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-?") == 0)
            return ASKS_FOR_HELP;
        if (strcmp(argv[i], "--version") == 0 || strcmp(argv[i], "-V") == 0)
            return ASKS_FOR_VERSION;
    }
    return ASKS_NOTHING;
}

changelog_status options_read(int argc, char **argv, const option_spec *table, char ***operands,
                              changelog_error *error)
{
    struct option long_options[MOST_OPTIONS + 1] = {0};
    CL_AUTO(cl_buffer) letters = {0};
    size_t count = 0;
    int code;

    text_add_char(&letters, ':');
    for (const option_spec *each = table; !is_end(each) && count < MOST_OPTIONS; each++) {
        if (each->letter)
            text_format(&letters, "%c%s", each->letter, each->is_flag ? "" : ":");
        if (each->name)
            long_options[count++] =
                (struct option){each->name, !each->is_flag, NULL, code_of(table, each)};
    }
    opterr = 0;
    while ((code = getopt_long(argc, argv, text_string(&letters), long_options, NULL)) != -1) {
        if (code == ':')
            return cl_fail_argument(error, "option \"%s\" needs a value", argv[optind - 1]);
        if (code == '?')
            return refuse_word(table, argv[optind - 1], error);
        CL_TRY(take(find(table, code), optarg, error));
    }
    *operands = argv + optind;
    return CHANGELOG_OK;
}
