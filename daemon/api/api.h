/* The JSON-RPC server. engine_close() closes its handles. */
#pragma once

#include "common/error.h"

/* Serves on a listening socket, which stays the caller's. */
void api_open(int fd);
/* Puts a copy of another listening socket in its place, under the same descriptor. */
void api_replace_listener(int fresh);
bool api_has_clients(void);
/* Ends every connection. With `for_good`, clients are told that no restart is coming. */
void api_close(bool for_good);

/* Its parts in a turn, in their order. See daemon/turn.c. */
void api_retry_blocked_submits(void);
/* At a stop, once no job runs: whether clients have had their last answers. */
bool api_may_exit(void);
void api_before_commit(void);
void api_fail_waiting_calls(const struct error *cause);
void api_after_commit(void);
