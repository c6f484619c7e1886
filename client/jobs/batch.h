/* Batches by name. */
#pragma once

#include "client/rpc/rpc.h"

struct call batch_get_call(const char *name);
/* The NAME:N of a batch's record, after the USER/ of `asked`, if that has one. */
json_t *batch_full_name(const char *asked, const json_t *batch);
/* Makes NAME:N of the selector's `batch`, if it has one, since NAME alone moves on to the next. */
enum conn_event batch_pin(struct conn *conn, json_t *selector);
/* A batch's name from the path of a program or a file, or else `fallback`. The caller frees it. */
char *batch_name_from(const char *path, const char *fallback);
