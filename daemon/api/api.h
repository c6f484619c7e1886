/* The JSON-RPC server. */
#pragma once

#include "daemon/engine/engine.h"

struct api;

/* Serves on a listening socket, which stays the caller's. */
struct api *api_open(struct engine *engine, int listener);
/* Puts a copy of another listening socket in its place, under the same descriptor. */
void api_replace_listener(struct api *api, int fresh);
bool api_has_clients(const struct api *api);
struct engine_hooks api_hooks(struct api *api);
/* Ends every connection. With `for_good`, clients are told that no restart is coming. */
void api_close(struct api *api, bool for_good);
