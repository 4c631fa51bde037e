/*
 * Prints the changes in files that pg_recvlogical wrote. Names and values are printed as they are;
 * `changelog cat` also escapes them for a terminal.
 *
 *     cc print_file.c $(pkg-config --cflags --libs libchangelog) -o print_file
 *     ./print_file changes.bin
 */
#include <stdio.h>
#include <stdlib.h>

#include <changelog.h>

static void print_value(changelog_value value)
{
    char text[64];

    switch (changelog_value_state(value)) {
    case CHANGELOG_VALUE: {
        size_t length = changelog_value_text(value, text, sizeof(text));

        printf("'%s'%s", text, length < sizeof(text) ? "" : "...");
        break;
    }
    case CHANGELOG_NULL:
        printf("NULL");
        break;
    case CHANGELOG_UNCHANGED:
        printf("unchanged");
        break;
    default:
        printf("unknown");
    }
}

static void print_change(changelog_change change)
{
    const changelog_table *table = changelog_change_table(change); /* NULL for messages and DDL */
    changelog_op op = changelog_change_op(change);
    bool is_row = table != NULL && op != CHANGELOG_TRUNCATE;

    printf("%s", changelog_op_name(op));
    if (table != NULL)
        printf(" %s.%s", changelog_table_schema(table, CHANGELOG_LEAF),
               changelog_table_name(table, CHANGELOG_LEAF));
    for (size_t i = 0; is_row && i < changelog_table_column_count(table); i++) {
        printf(" %s=", changelog_column_name(changelog_table_column(table, i)));
        print_value(op == CHANGELOG_DELETE ? changelog_change_before(change, i)
                                           : changelog_change_after(change, i));
    }
    printf("\n");
}

static changelog_status print_all(changelog_reader *reader, changelog_error *error)
{
    const changelog_transaction *txn;
    changelog_change change;
    changelog_status status;

    /* An error among the changes comes again from changelog_reader_next. */
    while ((status = changelog_reader_next(reader, &txn, error)) == CHANGELOG_OK)
        while (changelog_reader_next_change(reader, &change, error) == CHANGELOG_OK)
            print_change(change);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s FILE...\n", argv[0]);
        return 2;
    }

    changelog_error error = {.message = "out of memory"};
    changelog_reader *reader = changelog_reader_new();
    changelog_status status = reader != NULL ? CHANGELOG_OK : CHANGELOG_ERROR_MEMORY;

    for (int i = 1; i < argc && status == CHANGELOG_OK; i++)
        status = changelog_reader_add_file(reader, argv[i], &error);
    if (status == CHANGELOG_OK)
        status = print_all(reader, &error);
    changelog_reader_free(reader);
    if (status < 0)
        fprintf(stderr, "error: %s\n", error.message);
    return status < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
