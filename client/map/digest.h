/* XXH3, built in from its header. Its values are stored, so what is fed to it may never change. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
