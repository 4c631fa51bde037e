#include "capture/reload/resolve.h"

static bool any_is_listed(const PGresult *listing, const id_list *family)
{
    for (int row = 0; row < PQntuples(listing); row++)
        if (id_list_has(family, result_id(listing, row, LISTED_RELATION)))
            return true;
    return false;
}

static changelog_status resolve_table(channel *from, plugin_options *options, PGresult **listing,
                                      const char *name, request *asked, changelog_error *error)
{
    CL_AUTO(id_list) family = {0};
    AUTO_RESULT *tree = NULL;
    uint32_t id = 0;

    if (server_find_table(from->db, name, &id, error) != CHANGELOG_OK)
        return cl_prefix(error, "could not find table %s", name);
    CL_TRY(server_query(from->db, &tree, error,
                        "SELECT id, format('%%s.%%I', relnamespace::regnamespace, relname) "
                        "FROM pg_class, LATERAL (SELECT oid UNION "
                        "SELECT relid::oid FROM pg_partition_tree(oid)) AS t (id) WHERE oid = '%u'",
                        id));
    if (PQntuples(tree) == 0)
        return cl_refuse(error, "table %s does not exist", name);
    for (int row = 0; row < PQntuples(tree); row++) {
        id_list_add(&family, result_id(tree, row, 0));
        id_list_add(&asked->tables, result_id(tree, row, 0));
    }
    if (any_is_listed(*listing, &family))
        return CHANGELOG_OK;

    const char *qualified = PQgetvalue(tree, 0, 1);
    plugin_options_add_tables(options, qualified);
    text_format(&asked->added, "%s%s", asked->added.size ? ", " : "", qualified);
    CL_TRY(channel_await_tables(from, listing, error));
    if (any_is_listed(*listing, &family))
        return CHANGELOG_OK;
    return cl_fail(error, CL_ERROR_REFUSED,
                   "It must be a logged table that exclude-tables does not name. With the option "
                   "publications, add it to one of them first.",
                   "the log's stream has no rows of %s", qualified);
}

changelog_status resolve_tables(channel *from, plugin_options *options, char *const *names,
                                request *asked, changelog_error *error)
{
    AUTO_RESULT *listing = NULL;

    CL_TRY(from->source->prepare(from, error));
    CL_TRY(channel_await_tables(from, &listing, error));
    for (int row = 0; *names == NULL && row < PQntuples(listing); row++)
        id_list_add(&asked->tables, result_id(listing, row, LISTED_RELATION));
    for (; *names != NULL; names++)
        CL_TRY(resolve_table(from, options, &listing, *names, asked, error));
    return asked->tables.count > 0 ? CHANGELOG_OK
                                   : cl_refuse(error, "the log's stream has no tables");
}
