/*
 * Keeps units_sold(product_id, units) equal to
 *
 *     SELECT product_id, sum(quantity) FROM orders GROUP BY product_id
 *
 * from a log, and prints a line for each transaction that it applies. An update of other columns,
 * such as an order's status, never reaches this program's code or its database. The table orders
 * needs REPLICA IDENTITY FULL, and two integer columns of those names that are NOT NULL.
 *
 *     cc keep_summary.c $(pkg-config --cflags --libs libchangelog libpq) -o keep_summary
 *     ./keep_summary ./log dbname=reports [--once]
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <changelog.h>
#include <libpq-fe.h>

static changelog_error error;

/* Stopping at any point is safe, because the position is committed together with the sums. */
static _Noreturn void fail(const char *message, const char *hint)
{
    fprintf(stderr, "error: %s\n%s%s", message, hint, hint[0] != '\0' ? "\n" : "");
    exit(EXIT_FAILURE);
}

static changelog_status check(changelog_status status)
{
    if (status < 0)
        fail(error.message, error.hint);
    return status;
}

/* Runs a statement with up to two numbers, and returns the first value of its result, or 0. */
static uint64_t run(PGconn *target, const char *sql, int count, int64_t first, int64_t second)
{
    char texts[2][24];

    (void)snprintf(texts[0], sizeof(texts[0]), "%" PRId64, first);
    (void)snprintf(texts[1], sizeof(texts[1]), "%" PRId64, second);

    PGresult *result =
        PQexecParams(target, sql, count, NULL, (const char *[]){texts[0], texts[1]}, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        fail(PQerrorMessage(target), "");

    uint64_t value = PQntuples(result) > 0 ? strtoull(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return value;
}

static int64_t number(changelog_change change, bool after, const char *name)
{
    size_t column = changelog_table_find_column(changelog_change_table(change), name);
    int64_t result;

    if (!changelog_value_int64(after ? changelog_change_after(change, column)
                                     : changelog_change_before(change, column),
                               &result))
        fail("a change to orders lacks its product_id or quantity",
             "The table needs REPLICA IDENTITY FULL, and capture the option row-image=full.");
    return result;
}

static void count_row(PGconn *target, changelog_change change, bool after)
{
    run(target,
        after ? "INSERT INTO units_sold AS s VALUES ($1, $2, 1) ON CONFLICT (product_id) "
                "DO UPDATE SET units = s.units + $2, orders = s.orders + 1"
              : "UPDATE units_sold SET units = units - $2, orders = orders - 1 "
                "WHERE product_id = $1",
        2, number(change, after, "product_id"), number(change, after, "quantity"));
    if (!after)
        run(target, "DELETE FROM units_sold WHERE product_id = $1 AND orders = 0", 1,
            number(change, false, "product_id"), 0);
}

static void apply_change(PGconn *target, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);
    changelog_op op = changelog_change_op(change);

    if (table != NULL && changelog_table_is_partitioned(table))
        fail("orders is partitioned", "This example would miss a partition that is dropped.");
    if (op == CHANGELOG_TRUNCATE) /* which also begins a snapshot */
        run(target, "DELETE FROM units_sold", 0, 0, 0);
    if (op == CHANGELOG_UPDATE || op == CHANGELOG_DELETE)
        count_row(target, change, false);
    if (op == CHANGELOG_UPDATE || op == CHANGELOG_INSERT || op == CHANGELOG_SNAPSHOT)
        count_row(target, change, true);
}

static void apply_transaction(PGconn *target, changelog_reader *reader, uint64_t lsn)
{
    changelog_change change;
    uint64_t count = 0;

    run(target, "BEGIN", 0, 0, 0);
    for (; check(changelog_reader_next_change(reader, &change, &error)) == CHANGELOG_OK; count++)
        apply_change(target, change);
    run(target, "UPDATE units_sold_position SET lsn = $1", 1, (int64_t)lsn, 0);
    run(target, "COMMIT", 0, 0, 0);
    printf("applied %" PRIu64 "\n", count);
    (void)fflush(stdout);
}

/* Returns the position of the last transaction that the sums hold. */
static uint64_t prepare_target(PGconn *target)
{
    static const char *const statements[] = {
        "SET client_min_messages = warning",
        ("CREATE TABLE IF NOT EXISTS units_sold "
         "(product_id bigint PRIMARY KEY, units bigint NOT NULL, orders bigint NOT NULL)"),
        "CREATE TABLE IF NOT EXISTS units_sold_position AS SELECT 0::bigint AS lsn",
    };

    if (PQstatus(target) != CONNECTION_OK)
        fail(PQerrorMessage(target), "");
    for (size_t i = 0; i < sizeof(statements) / sizeof(statements[0]); i++)
        run(target, statements[i], 0, 0, 0);
    return run(target, "SELECT lsn FROM units_sold_position", 0, 0, 0);
}

static changelog_subscriber *subscribe(const char *log, uint64_t applied)
{
    static const char *const filters[] = {"tables",
                                          "public.orders",
                                          "watch-columns",
                                          "public.orders(product_id, quantity)",
                                          "messages",
                                          "off",
                                          NULL};
    changelog_subscriber *subscriber;

    check(changelog_subscriber_open(log, "units_sold", CHANGELOG_CREATE, filters, &subscriber,
                                    &error));
    /* A subscriber may be ahead of the sums, by transactions that its filters dropped. */
    if (applied == 0 || changelog_subscriber_is_new(subscriber))
        check(changelog_subscriber_move(subscriber, applied, &error));
    else
        check(changelog_subscriber_acknowledge(subscriber, applied, &error));
    return subscriber;
}

int main(int argc, char **argv)
{
    bool once = argc == 4 && strcmp(argv[3], "--once") == 0;

    if (argc != 3 && !once) {
        fprintf(stderr, "usage: %s LOG CONNINFO [--once]\n", argv[0]);
        return 2;
    }

    PGconn *target = PQconnectdb(argv[2]);
    changelog_subscriber *subscriber = subscribe(argv[1], prepare_target(target));
    changelog_reader *reader = changelog_reader_new();
    const changelog_transaction *txn;

    if (reader == NULL)
        fail("out of memory", "");
    check(changelog_reader_subscribe(reader, subscriber, once ? 0 : CHANGELOG_FOLLOW, &error));
    do {
        for (int i = 0; i < 1000 && check(changelog_reader_next(reader, &txn, &error)) == 0; i++)
            apply_transaction(target, reader, changelog_transaction_lsn(txn));
        check(changelog_subscriber_acknowledge(subscriber, changelog_reader_position(reader),
                                               &error));
        if (txn == NULL && !once)
            check(changelog_reader_wait(reader, -1, &error));
    } while (txn != NULL || !once);

    changelog_reader_free(reader);
    changelog_subscriber_close(subscriber);
    PQfinish(target);
    return EXIT_SUCCESS;
}
