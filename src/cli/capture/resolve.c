#include "capture/resolve.h"

#include "server/query.h"
#include "server/snapshot.h"

typedef struct resolver {
    PGconn *connection;
    cl_buffer schema;
    plugin_options options;
    PGresult *listing; /* under those options */
    request *wish;
    problem *failure;
} resolver;

static bool find_table(resolver *state, const char *name, uint32_t *id)
{
    return server_find_table(state->connection, name, id, state->failure) ||
           problem_prefix(state->failure, "could not find table %s", name);
}

static bool list_tables(resolver *state)
{
    PQclear(state->listing);
    state->listing = snapshot_list(state->connection, text_string(&state->schema), &state->options,
                                   state->failure);
    return state->listing != NULL;
}

static bool any_is_listed(const resolver *state, const request *family)
{
    for (int row = 0; row < PQntuples(state->listing); row++)
        if (request_has(family, (uint32_t)result_number(state->listing, row, LISTED_RELATION)))
            return true;
    return false;
}

static bool ensure_selected(resolver *state, const request *family, const char *qualified)
{
    cl_buffer *added = &state->wish->added;

    if (any_is_listed(state, family))
        return true;
    plugin_options_add_tables(&state->options, qualified);
    text_format(added, "%s%s", added->size ? ", " : "", qualified);
    if (!list_tables(state))
        return false;
    if (any_is_listed(state, family))
        return true;
    problem_set(state->failure, "the log's stream has no rows of %s", qualified);
    return problem_hint(state->failure,
                        "It must be a logged table that exclude-tables does not name. With the "
                        "option publications, add it to one of them first.");
}

static bool resolve_table(resolver *state, const char *name)
{
    request family = {0};
    uint32_t id = 0;
    PGresult *tree = find_table(state, name, &id)
                         ? server_query(state->connection, state->failure,
                                        "SELECT id, format('%%s.%%I', relnamespace::regnamespace, "
                                        "relname) FROM pg_class, LATERAL (SELECT oid UNION "
                                        "SELECT relid::oid FROM pg_partition_tree(oid)) AS t (id) "
                                        "WHERE oid = '%u'",
                                        id)
                         : NULL;

    if (tree == NULL)
        return false;
    for (int row = 0; row < PQntuples(tree); row++) {
        request_add(&family, (uint32_t)result_number(tree, row, 0));
        request_add(state->wish, family.tables[row]);
    }

    bool resolved = family.count > 0 ? ensure_selected(state, &family, PQgetvalue(tree, 0, 1))
                                     : problem_set(state->failure, "table %s does not exist", name);
    request_free(&family);
    PQclear(tree);
    return resolved;
}

bool resolve_tables(PGconn *connection, const changelog_log *log, char *const *names, request *wish,
                    problem *failure)
{
    resolver state = {.connection = connection,
                      .options = plugin_options_of_log(log),
                      .wish = wish,
                      .failure = failure};
    bool resolved =
        snapshot_find_functions(connection, &state.schema, failure) && list_tables(&state);

    for (; resolved && *names != NULL; names++)
        resolved = resolve_table(&state, *names);
    PQclear(state.listing);
    plugin_options_free(&state.options);
    cl_buffer_free(&state.schema);
    return resolved;
}
