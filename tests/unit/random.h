/* Seeded random numbers that are the same on every machine. */
#pragma once

#include <stdint.h>

/* From 0 to bound - 1. The high bits of Knuth's MMIX generator. */
static inline int64_t random_below(uint64_t *state, int64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(*state >> 33) % bound;
}
