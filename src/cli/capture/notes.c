#include "capture/notes.h"

#include "server/query.h"

const char *note(const capture *run, const char *name)
{
    return changelog_writer_note(run->writer, name);
}

bool note_set(capture *run, const char *name, const char *value)
{
    const char *old = note(run, name);

    if (old == value || (old != NULL && value != NULL && strcmp(old, value) == 0))
        return true;
    return problem_check(&run->failure,
                         changelog_writer_set_note(run->writer, name, value, &run->failure.error));
}

bool note_format(capture *run, const char *name, const char *format, ...)
{
    cl_buffer value = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&value, format, arguments);
    va_end(arguments);

    bool stored = note_set(run, name, text_string(&value));
    cl_buffer_free(&value);
    return stored;
}

bool log_sync(capture *run, uint64_t complete)
{
    return problem_check(&run->failure,
                         changelog_writer_sync(run->writer, complete, &run->failure.error));
}

bool log_trim(capture *run)
{
    return problem_check(&run->failure, changelog_writer_trim(run->writer, &run->failure.error));
}

uint64_t resume_position(const capture *run)
{
    uint64_t durable = changelog_writer_durable(run->writer);
    uint64_t start = lsn_from_text(note(run, NOTE_SLOT_START));

    return durable > start ? durable : start;
}

plugin_options options_in_force(const capture *run)
{
    plugin_options options = plugin_options_load(note(run, NOTE_OPTIONS));

    plugin_options_add_tables(&options, note(run, NOTE_ADDED_TABLES));
    return options;
}
