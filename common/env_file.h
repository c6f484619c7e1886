/* The syntax of an env_file: NAME=VALUE lines, as systemd, Docker and dotenv files have them. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Appends K=V words. With `lenient`, a line of another form is skipped. An error names the line but
 * quotes none of it, since it may hold a secret. */
bool env_file_parse(const struct buffer *text, bool lenient, struct buffer *env,
                    struct error *error);
