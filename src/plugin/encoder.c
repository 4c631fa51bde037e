#include "plugin/encoder.h"

#include "plugin/allocator.h"
#include "plugin/encoding.h"
#include "plugin/exclusion.h"

#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

static void start_writer(Encoder *encoder, const char *slot, cl_sink *sink, void *sink_context)
{
    cl_start source = {
        .system = psprintf(UINT64_FORMAT, GetSystemIdentifier()),
        .database = name_to_utf8(get_database_name(MyDatabaseId)),
        .slot = slot,
        .server_version = GetConfigOption("server_version", false, false),
        .encoding = GetDatabaseEncodingName(),
        .options = encoder->options.given,
        .option_count = encoder->options.given_count,
    };

    cl_writer_init(&encoder->writer, &encoder->allocator, &encoder->options.writer,
                   slot ? &source : NULL, sink, sink_context);
}

Encoder *encoder_create(List *options, const char *slot, cl_sink *sink, void *sink_context)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_changelog encoder", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Encoder *encoder = palloc0(sizeof(Encoder));

    encoder->memory = memory;
    encoder->row_memory = AllocSetContextCreate(memory, "pg_changelog row", ALLOCSET_DEFAULT_SIZES);
    encoder->allocator = allocator_for(memory);
    encoder->option_arena.allocator = &encoder->allocator;
    encoding_prepare();
    options_parse(&encoder->options, options, &encoder->option_arena);
    publications_check(encoder->options.publications);
    encoder->describer =
        (Describer){&encoder->options, &encoder->pinned,
                    exclusions_resolve(encoder->options.selection.exclude_columns)};
    encoder->row.pinned = &encoder->pinned;
    start_writer(encoder, slot, sink, sink_context);
    encoder->tables = table_cache_create(&encoder->describer, &encoder->writer.builder);
    MemoryContextSwitchTo(caller);
    return encoder;
}
