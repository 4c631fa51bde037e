#include "cli/connection_options.h"

#include <unistd.h>

#include "capture/source.h"

static const char *ask_password(void)
{
    const char *typed = getpass("Password: ");

    return typed != NULL ? typed : "";
}

server_address default_address(void)
{
    return (server_address){.ask_password = isatty(STDIN_FILENO) ? ask_password : NULL};
}

changelog_status option_dbname(const option_spec *option, char *value, changelog_error *error)
{
    (void)error;
    server_address_take_dbname(option->target, value);
    return CHANGELOG_OK;
}

changelog_status option_prompt(const option_spec *option, char *value, changelog_error *error)
{
    server_address *address = option->target;

    (void)value;
    (void)error;
    address->asks_first = option->letter == 'W';
    address->ask_password = address->asks_first ? ask_password : NULL;
    return CHANGELOG_OK;
}

changelog_status option_plugin(const option_spec *option, char *value, changelog_error *error)
{
    const char *const plugins[] = {pg_changelog_source.plugin, pgoutput_source.plugin, NULL};
    int index;

    CL_TRY(option_word(value, plugins, &index, error));
    *(const source **)option->target = source_named(plugins[index]);
    return CHANGELOG_OK;
}
