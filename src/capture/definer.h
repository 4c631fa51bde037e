/* Keeps the log's files of definitions up to date: those of types and tables, and of sequences. */
#ifndef CAPTURE_DEFINER_H
#define CAPTURE_DEFINER_H

#include "capture/repair/watch.h"

/* Set the first field, and leave the rest zero. */
typedef struct definer {
    watch *eye;

    cl_buffer types, tables, sequences; /* as they were last written */
    cl_buffer gathered;                 /* the sequences of a round that is under way */
    uint32_t last_sequence;
    int64_t round_micros; /* that it has cost so far */
    int64_t next_round_ms;
} definer;

/*
 * These write what the last look has found, which has seen the log up to `covered`. The tables come
 * last, after the look's DDL changes have entered the log, because readers take that position to
 * say so.
 */
changelog_status definer_write_types(definer *self, changelog_error *error);
changelog_status definer_write_tables(definer *self, uint64_t covered, changelog_error *error);
/* Reads a few sequences, if that is due and the watch can lend its connection. */
changelog_status definer_step(definer *self, changelog_error *error);
/* Reads all sequences now. */
changelog_status definer_finish(definer *self, changelog_error *error);
void definer_free(definer *self);

#endif
