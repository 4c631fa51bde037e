/* The input is what a user types: a list, a size, a time, or options as a log stores them. */
#include "fuzz.h"

#include "common/duration.h"
#include "common/point.h"
#include "common/selection.h"
#include "common/settings.h"
#include "server/plugin_options.h"

static void match(const cl_entry *list, const char *text)
{
    const cl_relation relations[] = {{1, "public", "orders"}, {2, text, text}};
    const cl_lineage lineage = {relations, CL_LENGTH(relations)};
    const char *const names[] = {"id", "", "Größe", text};
    const cl_selection selection = {list, NULL, list, list};
    bool marks[CL_LENGTH(names)];
    char spelled[CL_SPELLED_SIZE];
    const cl_pattern *missing;

    REQUIRE(cl_selection_wants(&selection, lineage) == (!list || cl_list_covers(list, lineage)));
    cl_list_mark_columns(list, lineage, names, CL_LENGTH(names), marks);
    if (!cl_selection_watches(&selection, lineage, names, CL_LENGTH(names), marks, &missing) &&
        missing)
        REQUIRE(strlen(cl_pattern_spell(missing, spelled)) < sizeof(spelled));
}

static void parse_lists(const char *text)
{
    for (int form = CL_LIST_NAMES; form <= CL_LIST_COLUMNS; form++) {
        changelog_error error = {0};
        cl_arena arena = {0};
        const cl_entry *list;

        if (cl_list_parse(text, (cl_list_form)form, &arena, &list, &error) == CHANGELOG_OK)
            match(list, text);
        else
            REQUIRE(error.message[0]);
        cl_arena_free(&arena);
    }
}

static void set_on_reader(const char *text)
{
    static const char *const names[] = {"tables", "watch-columns", "messages", "max-row-size"};
    changelog_reader *reader = changelog_reader_new();
    changelog_error error;

    for (size_t i = 0; i < CL_LENGTH(names); i++)
        REQUIRE(changelog_reader_set(reader, names[i], text, &error) == CHANGELOG_OK ||
                strstr(error.message, names[i]));
    changelog_reader_set(reader, text, "on", &error);
    changelog_reader_free(reader);
}

static void store_and_load(const char *text)
{
    plugin_options given = plugin_options_load(text);

    plugin_options_add(&given, text);
    plugin_options_add_tables(&given, text);

    CL_AUTO(cl_buffer) stored = plugin_options_store(&given);
    CL_AUTO(cl_buffer) argument = plugin_options_as_argument(&given);
    CL_AUTO(cl_buffer) list = plugin_options_as_list(&given);
    plugin_options loaded = plugin_options_load(stored.text);
    REQUIRE(loaded.count == given.count);
    for (size_t i = 0; i < given.count; i++)
        REQUIRE(strcmp(loaded.items[i].name, given.items[i].name) == 0 &&
                strcmp(loaded.items[i].value, given.items[i].value) == 0);
    REQUIRE(strlen(argument.text) == argument.size && strlen(list.text) == list.size);
    plugin_options_free(&given);
    plugin_options_free(&loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    int64_t micros;
    cl_point point;

    REQUIRE(text);
    memcpy(text, data, size);
    parse_lists(text);
    set_on_reader(text);
    store_and_load(text);
    cl_point_parse(text, &point, NULL);
    REQUIRE(cl_duration_parse(text, &micros, NULL) != CHANGELOG_OK || micros >= 0);
    free(text);
    return 0;
}
