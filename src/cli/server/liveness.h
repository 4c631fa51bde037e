/*
 * Notices a server that will never answer. TCP's keepalives are not enough, since a proxy can
 * answer them and forward nothing. A timeout alone would cut off statements that are rightly slow.
 * So after a long silence, a second connection asks the server what the first one's process is
 * doing.
 */
#ifndef CLI_SERVER_LIVENESS_H
#define CLI_SERVER_LIVENESS_H

#include "server/problem.h"

/* The longest wait before calling server_consume again. */
#define LIVENESS_POLL_MS 500

/* Silence counts from here: an answer has become due, or the caller is not listening. */
void liveness_reset(PGconn *connection);

/* PQconsumeInput, which also fails, and closes the socket, when the peer proves dead. */
bool server_consume(PGconn *connection, problem *failure);

#endif
