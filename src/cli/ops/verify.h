/* The state of `changelog verify`. */
#ifndef CLI_OPS_VERIFY_H
#define CLI_OPS_VERIFY_H

#include "ops/changes.h"
#include "ops/comparison.h"
#include "ops/target.h"

typedef struct verification {
    target subject;
    int64_t most_keys;
    int64_t memory;
    char **names; /* of the tables to verify, ending in NULL */
    replica *copy;
    change_visit replay;
    cl_buffer schema;    /* of the snapshot functions */
    cl_buffer slot_copy; /* its name; empty if the slot cannot be read */
    uint64_t verdicts[VERDICTS];
} verification;

/* Prints a verdict on each table. The replica and the connection must be at one position. */
bool verify_tables(verification *run, problem *failure);

#endif
