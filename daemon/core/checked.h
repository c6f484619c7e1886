/* The core has no way to go on without memory. */
#pragma once

#include <stdlib.h>

static inline void *checked(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}
