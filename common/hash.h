/* FNV-1a: for checksums and look-ups, not against an attacker. Its values are stored. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_bytes(const void *data, size_t length)
{
    const unsigned char *bytes = data;
    uint64_t sum = 0xcbf29ce484222325;

    for (size_t i = 0; i < length; i++)
        sum = (sum ^ bytes[i]) * 0x100000001b3; /* NOLINT(*UndefinedBinary*): no padding */
    return sum;
}
