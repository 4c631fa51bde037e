#include "sink/serve/tokens.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/program/lines.h"
#include "common/settings.h"
#include "lib/log/folder.h"

#define HASH_PREFIX "sha256:"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define SEPARATORS ", \t"

enum { TOKEN_BYTES = 24, LONGEST_NAME = 100 };

static const char *const keys[GRANT_KEY_COUNT] = {
    "hash", "tables", "exclude-tables", "exclude-columns", "subscribers", "messages", "contexts"};

changelog_status grant_set_name(grant *own, const char *name, changelog_error *error)
{
    size_t length = strlen(name);

    if (length == 0 || length > LONGEST_NAME || strspn(name, NAME_CHARACTERS) != length)
        return cl_fail_argument(error, "a token's name has 1 to 100 letters, digits, _, - and .");
    own->name = allocated(cl_arena_string(&own->arena, cl_span_of(name)));
    own->hides_messages = own->values[GRANT_MESSAGES] == NULL || own->hides_messages;
    own->hides_contexts = own->values[GRANT_CONTEXTS] == NULL || own->hides_contexts;
    return CHANGELOG_OK;
}

static changelog_status parse_hash(const char *text, uint8_t *hash, changelog_error *error)
{
    size_t size = TOKEN_HASH_SIZE, prefix = strlen(HASH_PREFIX);

    if (strlen(text) == prefix + 2 * size && strncmp(text, HASH_PREFIX, prefix) == 0) {
        gnutls_datum_t digits = {(unsigned char *)text + prefix, 2 * TOKEN_HASH_SIZE};

        if (gnutls_hex_decode(&digits, hash, &size) == 0)
            return CHANGELOG_OK;
    }
    return cl_refuse(error, "it is not " HASH_PREFIX " and 64 hexadecimal digits");
}

static changelog_status parse_hiding(const char *text, bool *hides, changelog_error *error)
{
    CL_TRY(cl_bool_parse(text, hides, error));
    *hides = !*hides;
    return CHANGELOG_OK;
}

static changelog_status parse_value(grant *own, grant_key key, const char *text,
                                    changelog_error *error)
{
    cl_selection *lists = &own->selection;

    switch (key) {
    case GRANT_HASH:
        return parse_hash(text, own->hash, error);
    case GRANT_TABLES:
        CL_TRY(cl_list_parse(text, CL_LIST_TABLES, &own->arena, &lists->tables, error));
        return lists->tables ? CHANGELOG_OK : cl_refuse(error, "nothing is named");
    case GRANT_EXCLUDE_TABLES:
        return cl_list_parse(text, CL_LIST_TABLES, &own->arena, &lists->exclude_tables, error);
    case GRANT_EXCLUDE_COLUMNS:
        return cl_list_parse(text, CL_LIST_COLUMNS, &own->arena, &lists->exclude_columns, error);
    case GRANT_SUBSCRIBERS:
        if (strspn(text, NAME_CHARACTERS SEPARATORS) == strlen(text))
            return CHANGELOG_OK;
        return cl_refuse(error, "it is not a list of subscribers' names");
    case GRANT_MESSAGES:
        return parse_hiding(text, &own->hides_messages, error);
    default:
        return parse_hiding(text, &own->hides_contexts, error);
    }
}

changelog_status grant_set(grant *own, grant_key key, const char *value, changelog_error *error)
{
    if (own->values[key] != NULL)
        return cl_fail_argument(error, "%s is given twice; join the two with a comma", keys[key]);
    if (strpbrk(value, "\r\n") != NULL)
        return cl_fail_argument(error, "%s must be on one line", keys[key]);
    own->values[key] = allocated(cl_arena_string(&own->arena, cl_span_of(value)));
    /* The value is not shown, because someone may have put a token there. */
    if (parse_value(own, key, own->values[key], error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    cl_prefix(error, "%s is invalid", keys[key]);
    return cl_recode(error, CL_ERROR_ARGUMENT);
}

void grant_free(grant *own)
{
    cl_arena_free(&own->arena);
}

bool grant_has_subscriber(const grant *own, const char *name)
{
    const char *at = own->values[GRANT_SUBSCRIBERS];

    while (at != NULL && *(at += strspn(at, SEPARATORS)) != '\0') {
        size_t length = strcspn(at, SEPARATORS);

        if (cl_span_is((cl_span){(const uint8_t *)at, length}, name))
            return true;
        at += length;
    }
    return own->name == NULL;
}

bool grant_hides_tables(const grant *own)
{
    const cl_selection *lists = &own->selection;

    return lists->exclude_tables || lists->exclude_columns ||
           (lists->tables && strcmp(own->values[GRANT_TABLES], "*") != 0);
}

static changelog_status begin_section(tokens *all, char *line, changelog_error *error)
{
    size_t length = strlen(line);

    if (line[length - 1] != ']')
        return cl_refuse(error, "expected [NAME]");
    line[length - 1] = '\0';
    line = trim(line + 1);
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->grants[i].name, line) == 0)
            return cl_refuse(error, "there is already a token named \"%s\"", line);
    all->grants = allocated(realloc(all->grants, (all->count + 1) * sizeof(grant)));
    all->grants[all->count] = (grant){0};
    return grant_set_name(&all->grants[all->count++], line, error);
}

static changelog_status take_line(char *line, void *context, changelog_error *error)
{
    tokens *all = context;
    char *name, *value;

    if (line[0] == ';')
        return CHANGELOG_OK;
    if (line[0] == '[')
        return begin_section(all, line, error);
    if (all->count == 0 || !split_assignment(line, &name, &value))
        return cl_refuse(error, "expected [NAME], or KEY = VALUE after that");
    for (grant_key key = 0; key < GRANT_KEY_COUNT; key++)
        if (cl_is_word(name, keys[key]))
            return grant_set(&all->grants[all->count - 1], key, value, error);
    cl_refuse(error, "unknown key");
    return cl_hint(error, "The keys are hash, tables, exclude-tables, exclude-columns, "
                          "subscribers, messages and contexts.");
}

changelog_status tokens_read(const char *path, tokens *all, changelog_error *error)
{
    if (lines_read(path, take_line, all, error) != CHANGELOG_OK)
        return cl_recode(error, CL_ERROR_REFUSED);
    for (const grant *each = all->grants; each < all->grants + all->count; each++) {
        for (grant_key key = GRANT_HASH; key <= GRANT_TABLES; key++)
            if (each->values[key] == NULL)
                return cl_fail(error, CL_ERROR_REFUSED, "Make tokens with changelog token.",
                               "%s: the token \"%s\" has no %s", path, each->name, keys[key]);
        for (const grant *other = all->grants; other < each; other++)
            if (memcmp(other->hash, each->hash, TOKEN_HASH_SIZE) == 0)
                return cl_refuse(error, "%s: \"%s\" and \"%s\" have the same hash", path,
                                 other->name, each->name);
    }
    return CHANGELOG_OK;
}

void tokens_free(tokens *all)
{
    for (size_t i = 0; i < all->count; i++)
        grant_free(&all->grants[i]);
    free(all->grants);
    *all = (tokens){0};
}

static bool hash_token(const char *token, uint8_t *hash)
{
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), hash) == 0;
}

bool tokens_find(const tokens *all, const char *token, grant *found)
{
    const grant *match = NULL;
    uint8_t hash[TOKEN_HASH_SIZE];
    changelog_error ignored;

    if (!hash_token(token, hash))
        return false;
    for (size_t i = 0; i < all->count; i++)
        if (gnutls_memcmp(all->grants[i].hash, hash, sizeof hash) == 0)
            match = &all->grants[i];
    if (match == NULL || grant_set_name(found, match->name, &ignored) != CHANGELOG_OK)
        return false;
    for (grant_key key = 0; key < GRANT_KEY_COUNT; key++)
        if (match->values[key] && grant_set(found, key, match->values[key], &ignored) < 0)
            return false;
    return true;
}

bool tokens_uphold(const tokens *all, const grant *own)
{
    for (const grant *each = all->grants; each < all->grants + all->count; each++) {
        bool is_same = strcmp(each->name, own->name) == 0;

        for (grant_key key = 0; key < GRANT_KEY_COUNT && is_same; key++)
            is_same = cl_spans_equal(cl_span_of(each->values[key]), cl_span_of(own->values[key]));
        if (is_same)
            return true;
    }
    return false;
}

static void add_hex(cl_buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_format(out, "%02x", bytes[i]);
}

static changelog_status append_grant(const char *path, const grant *own, changelog_error *error)
{
    CL_AUTO(cl_buffer) section = {0};
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

    text_format(&section, "\n[%s]\n", own->name);
    for (grant_key key = 0; key < GRANT_KEY_COUNT; key++)
        if (own->values[key] != NULL)
            text_format(&section, "%s = %s\n", keys[key], own->values[key]);

    bool is_written = file >= 0 && cl_write_at(file, cl_buffer_span(&section), 0) && !fsync(file);
    if (!is_written)
        cl_fail_errno(error, NULL, "could not write \"%s\"", path);
    cl_close(&file);
    return is_written ? CHANGELOG_OK : error->code;
}

changelog_status tokens_add(const char *path, grant *own, cl_buffer *token, changelog_error *error)
{
    CL_AUTO(tokens) known = {0};
    CL_AUTO(cl_buffer) written = {0};
    uint8_t secret[TOKEN_BYTES], hash[TOKEN_HASH_SIZE];

    if (access(path, F_OK) == 0)
        CL_TRY(tokens_read(path, &known, error));
    for (size_t i = 0; i < known.count; i++)
        if (strcmp(known.grants[i].name, own->name) == 0)
            return cl_fail(error, CL_ERROR_REFUSED, "Remove its section, or choose another name.",
                           "%s already has a token named \"%s\"", path, own->name);
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return cl_fail_errno(error, NULL, "could not draw a random token");
    text_add(token, "changelog_");
    add_hex(token, secret, sizeof secret);
    if (!hash_token(text_string(token), hash))
        return cl_refuse(error, "GnuTLS could not hash the token");
    text_add(&written, HASH_PREFIX);
    add_hex(&written, hash, sizeof hash);
    CL_TRY(grant_set(own, GRANT_HASH, text_string(&written), error));
    return append_grant(path, own, error);
}
