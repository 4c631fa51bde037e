/* Which cluster, database and timeline a replication connection leads to. */
#ifndef SERVER_IDENTITY_H
#define SERVER_IDENTITY_H

#include "server/query.h"

enum { SYSTEM_ID_SIZE = 24, DATABASE_NAME_SIZE = 256 };

typedef struct server_identity {
    char system[SYSTEM_ID_SIZE];
    char database[DATABASE_NAME_SIZE];
    char version[128];
    char encoding[32];
    char started[32]; /* when its present run began */
    uint32_t timeline;
    uint64_t flushed;
    bool standby;
} server_identity;

changelog_status server_identify(session *db, server_identity *server, changelog_error *error);
/* Whether a connection of any kind leads to that very server. The failure is transient. */
changelog_status server_check_same(session *db, const server_identity *server,
                                   changelog_error *error);

/* The position at which the server left an earlier timeline; 0 if that is not in its history. */
changelog_status server_timeline_end(session *db, const server_identity *server, uint32_t timeline,
                                     uint64_t *end, changelog_error *error);

/* A position that the stream will reach, and that lies after every commit so far. */
changelog_status server_present_position(session *db, const server_identity *server, uint64_t *lsn,
                                         changelog_error *error);

#endif
