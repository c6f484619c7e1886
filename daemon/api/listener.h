/* The listening socket. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Fails if the path is too long, if a daemon answers there, or if another kind of file is there. */
bool listener_check_free(const char *path, struct error *error);
/* Replaces a stale socket. Returns the descriptor, or -1. */
int listener_open(const char *path, struct error *error);
