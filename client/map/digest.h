/* XXH3, built in from its header. Its values are stored, so what is fed to it may never change. */
#pragma once

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1 /* GCC cannot follow them under -Og */
#include <xxhash.h>
