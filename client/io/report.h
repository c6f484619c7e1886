/* Messages on stderr, always escaped, and the exit codes that go with them. */
#pragma once

#include <stdnoreturn.h>
#include <sysexits.h>

#include "common/buffer.h"
#include "common/error.h"

/* Beside those of sysexits.h. */
enum {
    EXIT_UNSUCCESSFUL = 1,
    EXIT_TIMED_OUT = 124,
    EXIT_NO_STATUS = 125,
    EXIT_SIGNAL_BASE = 128,
};

void report_note(const char *format, ...) PRINTF_LIKE(1);
#define report_warning(...) report_note("warning: " __VA_ARGS__)
/* A warning of something that may be intended. POOLD_HINTS=0 silences it. */
void report_hint(const char *format, ...) PRINTF_LIKE(1);
/* A hint for each sentence. Frees the buffer. */
void report_hints(struct buffer *sentences);
/* Another program's line, without our name in front. */
void report_quote(const char *line);
/* Draws over the terminal's current line, unescaped. NULL erases it, as any message does. */
void report_status(const char *line);

noreturn void report_die(int code, const char *format, ...) PRINTF_LIKE(2);
/* With the exit code for the error's reason. */
noreturn void report_die_of(const struct error *error);
/* Sets a function that both of those call first. */
void report_before_dying(void (*prepare)(void));
/* Makes both exit with EXIT_NO_STATUS, since the other codes are the job's. */
void report_exit_as_job(void);

int report_exit_code(enum error_reason reason);

static inline const char *report_plural(long long count)
{
    return count == 1 ? "" : "s";
}
