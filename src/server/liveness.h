/*
 * Notices a server that will never answer. TCP's keepalives are not enough, since a proxy can
 * answer them and forward nothing. A timeout alone would cut off statements that are rightly slow.
 * So after a long silence, a second connection asks the server what the first one's process is
 * doing.
 */
#ifndef SERVER_LIVENESS_H
#define SERVER_LIVENESS_H

#include "server/session.h"

/* The longest wait before calling liveness_consume again. */
#define LIVENESS_POLL_MS 500

/* Silence counts from here: an answer has become due, or the caller is not listening. */
void liveness_reset(session *db);

/* PQconsumeInput, which also fails, and closes the socket, when the peer proves dead. */
changelog_status liveness_consume(session *db, changelog_error *error);

#endif
