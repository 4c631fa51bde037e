/* Findings on standard output. Only statements are indented as far as they are. */
#include <unistd.h>

#include "color.h"
#include "common/program/escape.h"
#include "ops/doctor.h"
#include "output.h"
#include "print/sql_quote.h"
#include "server/query.h"

enum { MARGIN = 9, STATEMENT_MARGIN = 13, WIDTH = 80 };

void finding(checkup *doctor, severity level, const char *format, ...)
{
    static const char *const names[] = {"ok", "note", "warning", "error"};
    static const char *const colors[] = {COLOR_GREEN, COLOR_CYAN, COLOR_YELLOW, COLOR_RED};
    bool colored = color_enabled(COLOR_AUTO, STDOUT_FILENO);
    cl_buffer *out = output_buffer();
    cl_buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    doctor->findings[level]++;
    text_format(out, "%s%-*s%s", colored ? colors[level] : "", MARGIN, names[level],
                colored ? COLOR_OFF : "");
    escape_controls(out, text.text, text.size);
    text_add_char(out, '\n');
    cl_buffer_free(&text);
}

void finding_explain(const char *text)
{
    cl_buffer *out = output_buffer();

    while (*text != '\0') {
        size_t size = strcspn(text, " ");

        for (size_t end = size; end <= WIDTH - MARGIN && text[size] != '\0'; end++)
            if (text[end] == ' ' || text[end] == '\0')
                size = end;
        text_format(out, "%*s", MARGIN, "");
        escape_controls(out, text, size);
        text_add_char(out, '\n');
        text += size + strspn(text + size, " ");
    }
}

void finding_fix(const char *form, ...)
{
    printer names = {.options.terminal = isatty(STDOUT_FILENO), .out = output_buffer()};
    va_list arguments;

    va_start(arguments, form);
    text_format(names.out, "%*s", STATEMENT_MARGIN, "");
    for (; *form != '\0'; form++) {
        if (*form != '%')
            text_add_char(names.out, *form);
        else if (*++form == 'I')
            sql_add_identifier(&names, va_arg(arguments, const char *));
        else
            text_add(names.out, va_arg(arguments, const char *));
    }
    text_add(names.out, ";\n");
    va_end(arguments);
}

bool finding_fix_setting(checkup *doctor, const char *name, const char *value)
{
    PGconn *connection = doctor->subject.connection;
    PGresult *setting = server_query(connection, &doctor->failure,
                                     "SELECT source, context = 'postmaster' FROM pg_settings "
                                     "WHERE name = '%s'",
                                     name);
    if (setting == NULL)
        return false;

    /* A setting that the role may not see is changed for that role, which disturbs no other. */
    const char *source = PQntuples(setting) > 0 ? PQgetvalue(setting, 0, 0) : "user";
    if (strcmp(source, "command line") == 0) {
        cl_buffer text = {0};

        text_format(&text, "Set %s to %s on the server's command line, and restart it.", name,
                    value);
        finding_explain(text_string(&text));
        cl_buffer_free(&text);
    } else if (strstr("database user global", source) != NULL) {
        finding_fix("ALTER ROLE %I IN DATABASE %I SET %s = %s", doctor->role, PQdb(connection),
                    name, value);
    } else {
        finding_fix("ALTER SYSTEM SET %s = %s", name, value);
        if (result_flag(setting, 0, 1))
            finding_explain("Then restart the server.");
        else
            finding_fix("SELECT pg_reload_conf()");
    }
    PQclear(setting);
    return true;
}
