/* Batches by name. */
#pragma once

#include "client/rpc/rpc.h"

struct call batch_get_call(const char *name);
/* The batch's NAME:N. If `asked` begins with USER/, so does the result. */
json_t *batch_full_name(const char *asked, const json_t *batch);
/* Replaces the selector's batch NAME with NAME:N, since NAME alone always means the latest. */
enum conn_event batch_pin(struct conn *conn, json_t *selector);
/* A batch's name from the path of a program or a file, or else `fallback`. The caller frees it. */
char *batch_name_from(const char *path, const char *fallback);
