/* The file of tokens, and what each may read. docs/serve.md describes the file. */
#ifndef SERVE_TOKENS_H
#define SERVE_TOKENS_H

#include "common/program/text.h"
#include "common/selection.h"

enum { TOKEN_HASH_SIZE = 32 };

typedef enum grant_key {
    GRANT_HASH,
    GRANT_TABLES,
    GRANT_EXCLUDE_TABLES,
    GRANT_EXCLUDE_COLUMNS,
    GRANT_SUBSCRIBERS,
    GRANT_MESSAGES,
    GRANT_CONTEXTS,
    GRANT_KEY_COUNT
} grant_key;

/* Zeroed allows everything, as on a server without tokens. */
typedef struct grant {
    const char *name;
    const char *values[GRANT_KEY_COUNT]; /* as written; NULL where the file has none */
    uint8_t hash[TOKEN_HASH_SIZE];
    cl_selection selection;
    bool hides_messages;
    bool hides_contexts;
    cl_arena arena;
} grant;

/* Both check the value, and say what is wrong with it. */
changelog_status grant_set_name(grant *own, const char *name, changelog_error *error);
changelog_status grant_set(grant *own, grant_key key, const char *value, changelog_error *error);
void grant_free(grant *own);

bool grant_has_subscriber(const grant *own, const char *name);
bool grant_hides_tables(const grant *own);

/* Zeroed is empty. */
typedef struct tokens {
    grant *grants;
    size_t count;
} tokens;

changelog_status tokens_read(const char *path, tokens *all, changelog_error *error);
void tokens_free(tokens *all);

/* Copies the token's grant into `found`, which is zeroed. The time does not tell which it is. */
bool tokens_find(const tokens *all, const char *token, grant *found);
/* Whether the file still gives exactly this grant. */
bool tokens_uphold(const tokens *all, const grant *own);

/* Makes up a token, and adds its grant to the file, which it creates if need be. */
changelog_status tokens_add(const char *path, grant *own, cl_buffer *token, changelog_error *error);

#endif
