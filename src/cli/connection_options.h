/* The options that name a server, as PostgreSQL's own clients have them. */
#ifndef CLI_CONNECTION_OPTIONS_H
#define CLI_CONNECTION_OPTIONS_H

#include "common/program/options.h"
#include "server/connection.h"

option_handler option_dbname; /* server_address */
option_handler option_prompt; /* server_address */
option_handler option_plugin; /* const source * */

/* clang-format off */
#define SERVER_OPTIONS(address) \
    OPTION("dbname", 'd', option_dbname, address), \
    OPTION("host", 'h', option_text, &(address)->host), \
    OPTION("port", 'p', option_text, &(address)->port), \
    OPTION("username", 'U', option_text, &(address)->user), \
    {"no-password", 'w', option_prompt, address, true}, \
    {"password", 'W', option_prompt, address, true}
/* For a struct subject. */
#define SUBJECT_OPTIONS(about) \
    OPTION("log", 'l', option_text, &(about)->path), \
    OPTION("slot", 'S', option_text, &(about)->slot), \
    OPTION("plugin", 0, option_plugin, &(about)->source), \
    SERVER_OPTIONS(&(about)->address)
#define SERVER_HELP \
    "Connection options:\n" \
    "  -d, --dbname=CONNINFO       a database name, connection string or URI\n" \
    "  -h, --host=HOST             the server's host or socket folder\n" \
    "  -p, --port=PORT             the server's port\n" \
    "  -U, --username=NAME         the role to connect as\n" \
    "  -w, --no-password           never ask for a password\n" \
    "  -W, --password              ask for a password before connecting\n"
/* clang-format on */

/* The address before any option. It may ask for a password if standard input is a terminal. */
server_address default_address(void);

#endif
