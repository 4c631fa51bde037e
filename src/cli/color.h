/* Whether to use colour, and the colours. */
#ifndef CLI_COLOR_H
#define CLI_COLOR_H

#include "common/program/options.h"

#define COLOR_OFF "\033[0m"
#define COLOR_BOLD "\033[1m"
#define COLOR_DIM "\033[2m"
#define COLOR_RED "\033[31m"
#define COLOR_GREEN "\033[32m"
#define COLOR_YELLOW "\033[33m"
#define COLOR_MAGENTA "\033[35m"
#define COLOR_CYAN "\033[36m"

typedef enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER } color_choice;

option_handler option_color; /* color_choice */
/* COLOR_AUTO follows NO_COLOR, then PG_COLOR, then whether `fd` is a capable terminal. */
bool color_enabled(color_choice choice, int fd);

#endif
