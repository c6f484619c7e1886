/* Environments, as K=V words. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* Replaces `out` with the layers' variables in order of first appearance. The last value of a name
 * wins. A layer may be NULL. */
void env_merge(struct buffer *out, const struct buffer *const *layers, size_t count);
/* The value of a variable, or NULL. */
const char *env_find(const struct buffer *env, const char *name);

/* Appends the word NAME=VALUE. */
void env_add(struct buffer *env, const char *name, const char *value);
void env_add_number(struct buffer *env, const char *name, int64_t value);
/* Appends the POOLD_* variables that tell a job which it is. */
void env_add_identity(struct buffer *env, int64_t job, int64_t attempt, const char *pool,
                      uint32_t worker, int64_t slot, const char *socket);
