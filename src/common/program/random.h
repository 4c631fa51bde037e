/* Numbers that no other run will draw. */
#ifndef PROGRAM_RANDOM_H
#define PROGRAM_RANDOM_H

#include <stdint.h>
#include <sys/random.h>

#include "common/point.h"

static inline uint64_t random_number(void)
{
    uint64_t number;

    return getrandom(&number, sizeof(number), 0) == sizeof(number) ? number : (uint64_t)cl_now();
}

#endif
