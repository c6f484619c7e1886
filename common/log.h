/* The daemon's log: one line on stderr for each call, with users' text escaped. */
#pragma once

#include "common/buffer.h"

/* From now on a line starts with its syslog priority instead of the time. */
void log_use_journal(void);

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);

/* Logs each line of a text through one of the above. */
void log_lines(void (*log)(const char *format, ...), const struct buffer *text);
