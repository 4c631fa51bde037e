#include "plugin/options.h"

#include "common/settings.h"
#include "plugin/option_text.h"

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "utils/pg_lsn.h"

typedef enum OptionType { VERSION, SWITCH, CHOICE, SIZE, POSITION, LIST } OptionType;

typedef struct Option {
    const char *name;
    size_t offset;
    const char *choices[2]; /* of a CHOICE: for false and for true */
    OptionType type;
    cl_list_form form;
    bool needs_entry;
} Option;

#define FIELD(name) offsetof(Options, name)

static const Option known_options[] = {
    {"format-version", .type = VERSION},
    {"compression", FIELD(writer.compress), {"none", "lz4"}, CHOICE},
    {"row-image", FIELD(changed_only), {"full", "changed"}, CHOICE},
    {"max-frame-size", FIELD(writer.max_frame_size), .type = SIZE},
    {"repeat-schemas", FIELD(writer.repeat_schemas), .type = SWITCH},
    {"tables", FIELD(selection.tables), .type = LIST, CL_LIST_TABLES, true},
    {"exclude-tables", FIELD(selection.exclude_tables), .type = LIST, CL_LIST_TABLES},
    {"exclude-columns", FIELD(selection.exclude_columns), .type = LIST, CL_LIST_COLUMNS},
    {"watch-columns", FIELD(selection.watch_columns), .type = LIST, CL_LIST_COLUMNS},
    {"publications", FIELD(publications), .type = LIST, CL_LIST_NAMES, true},
    {"partition-root", FIELD(partition_root), .type = SWITCH},
    {"rewrites", FIELD(rewrites), .type = SWITCH},
    {"origin", FIELD(local_only), {"any", "none"}, CHOICE},
    {"messages", FIELD(messages), .type = SWITCH},
    {"streaming", FIELD(streaming), .type = SWITCH},
    {"skip-to", FIELD(skip_to), .type = POSITION},
};

static const char *accepted(const Option *option)
{
    switch (option->type) {
    case VERSION:
        return psprintf("The only accepted value is %d.", CL_FORMAT_VERSION);
    case SWITCH:
        return "Accepted values are on and off.";
    case CHOICE:
        return psprintf("Accepted values are %s and %s.", option->choices[0], option->choices[1]);
    case SIZE:
        return "Accepted values are sizes from 1kB to 64MB, such as 256kB.";
    case POSITION:
        return "Accepted values are positions in the WAL, such as 0/16B3748.";
    default:
        return cl_list_hint(option->form);
    }
}

static void refuse(const Option *option, const char *value, const char *problem)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid value for option \"%s\": \"%s\"", option->name, value),
            problem ? errdetail("In this list, %s.", problem) : 0, errhint("%s", accepted(option)));
}

static const Option *find_option(const char *name)
{
    StringInfoData names;

    initStringInfo(&names);
    for (size_t i = 0; i < lengthof(known_options); i++) {
        if (cl_is_word(name, known_options[i].name))
            return &known_options[i];
        appendStringInfo(&names, "%s%s", i ? ", " : "", known_options[i].name);
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown option \"%s\" for pg_changelog", name),
            errhint("The options are %s.", names.data));
    return NULL;
}

static void set_list(const Option *option, const char *value, cl_arena *arena,
                     const cl_entry **list)
{
    changelog_error error;

    if (option_parse_list(value, option->form, arena, list, &error) != CHANGELOG_OK)
        refuse(option, value, error.message);
    if (!*list && option->needs_entry)
        refuse(option, value, "nothing is named");
}

static bool set_option(const Option *option, const char *value, cl_arena *arena, void *field)
{
    uint64_t size;
    bool is_malformed;

    switch (option->type) {
    case VERSION:
        return cl_is_word(value, CppAsString2(CL_FORMAT_VERSION));
    case SWITCH:
        return cl_bool_parse(value, field, NULL) == CHANGELOG_OK;
    case CHOICE:
        *(bool *)field = cl_is_word(value, option->choices[1]);
        return *(bool *)field || cl_is_word(value, option->choices[0]);
    case SIZE:
        if (cl_size_parse(value, &size, NULL) != CHANGELOG_OK)
            return false;
        *(size_t *)field = size;
        return size >= CL_SMALLEST_FRAME_SIZE && size <= CL_MAX_BODY_SIZE;
    case POSITION:
        *(XLogRecPtr *)field = pg_lsn_in_internal(value, &is_malformed);
        return !is_malformed;
    default:
        set_list(option, value, arena, (const cl_entry **)field);
        return true;
    }
}

void options_parse(Options *options, List *given, cl_arena *arena)
{
    bool is_given[lengthof(known_options)] = {0};
    ListCell *cell;

    *options = (Options){.writer = {.compress = true, .max_frame_size = CL_DEFAULT_FRAME_SIZE},
                         .partition_root = true,
                         .rewrites = true,
                         .messages = true,
                         .given = palloc(list_length(given) * sizeof(cl_field))};
    foreach (cell, given) {
        DefElem *element = lfirst(cell);
        const Option *option = find_option(element->defname);
        const char *value = element->arg             ? defGetString(element)
                            : option->type == SWITCH ? "on"
                                                     : NULL;

        /* A repeat is refused, because replacing a list would silently undo an exclusion. */
        if (is_given[option - known_options])
            ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                    errmsg("option \"%s\" is given more than once", option->name),
                    errhint("Give it once; separate the entries of a list with commas."));
        is_given[option - known_options] = true;
        if (!value)
            refuse(option, "", NULL);
        if (!set_option(option, value, arena, (char *)options + option->offset))
            refuse(option, value, NULL);
        /* Readers take other options for another stream, and where one begins makes it no other. */
        if (option->type != POSITION)
            options->given[options->given_count++] =
                (cl_field){option->name, pstrdup(option_to_utf8(value))};
    }
}
