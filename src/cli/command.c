#include "command.h"

#include "common/duration.h"
#include "common/settings.h"
#include "report.h"

static void refuse_long(const char *name, const char *word, const struct option *options)
{
    int length = (int)strcspn(word, "=");
    int matches = 0;

    for (; options->name != NULL; options++)
        matches += strncmp(options->name, word + 2, (size_t)length - 2) == 0;
    if (optopt != 0)
        report_usage(name, "option \"%.*s\" takes no value", length, word);
    else if (matches > 1)
        report_usage(name, "option \"%.*s\" is the beginning of several options", length, word);
    else
        report_usage(name, "unknown option \"%.*s\"", length, word);
}

int command_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    opterr = 0;

    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option != ':' && option != '?')
        return option;

    const char *word = argv[optind - 1];
    bool is_long = optopt == 0 || optopt >= OPTION_FIRST_LONG || strchr(letters + 1, optopt);
    if (option == ':')
        report_usage(argv[0], "option \"%s\" needs a value", word);
    else if (is_long && strncmp(word, "--", 2) == 0)
        refuse_long(argv[0], word, options);
    else
        report_usage(argv[0], "unknown option \"-%c\"", optopt);
    return OPTION_REFUSED;
}

static bool refuse(const char *name, const char *text, const char *reason)
{
    notice_error("invalid value \"%s\" for --%s: %s", text, name, reason);
    return false;
}

bool size_option(const char *name, const char *text, int64_t *bytes)
{
    return cl_size_parse(text, (uint64_t *)bytes, NULL) == CHANGELOG_OK ||
           refuse(name, text, "give a size, such as 500MB or 10GB");
}

bool duration_option(const char *name, const char *text, int64_t *micros)
{
    changelog_error error;

    if (cl_duration_parse(text, micros, &error) == CHANGELOG_OK)
        return true;
    notice_error("invalid value \"%s\" for --%s: give a duration, such as 90s, 5min or 2h (%s)",
                 text, name, error.message);
    return false;
}

bool count_option(const char *name, const char *text, int64_t *count)
{
    *count = strtoll(text, NULL, 10);
    return (*text != '\0' && text[strspn(text, "0123456789")] == '\0') ||
           refuse(name, text, "give a whole number");
}
