/* Stands in for serve.c where libmicrohttpd is not installed, which no other command needs. */
#include "cli/command.h"

#define ABSENT "this changelog was built without libmicrohttpd"

static changelog_status refuse(int argc, char **argv, changelog_error *error)
{
    (void)argc;
    return cl_fail(error, CL_ERROR_REFUSED, "Install libmicrohttpd-dev, and build it again.",
                   "%s is not available: " ABSENT, argv[0]);
}

const command serve_command = {"serve", "(not available)", "Not available: " ABSENT ".\n", refuse};
const command token_command = {"token", "(not available)", "Not available: " ABSENT ".\n", refuse};
