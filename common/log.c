#include "common/log.h"

#include <errno.h>
#include <stdio.h>
#include <syslog.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

static bool journal;

void log_use_journal(void)
{
    journal = true;
}

__attribute__((format(printf, 3, 0))) static void log_line(int priority, const char *level,
                                                           const char *format, va_list args)
{
    int saved = errno;
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer line = {0};

    buffer_vprintf(&message, format, args);
    if (journal)
        buffer_printf(&line, "<%d>", priority);
    else
        buffer_printf(&line, "%s %s", time_format(clock_wall_ms()).text, level);
    text_escape(&line, message.data, message.length);
    buffer_append(&line, "\n", 1);
    /* One write, so that the lines of the daemon and its workers do not mix. */
    fwrite(line.data, 1, line.length, stderr);
    errno = saved;
}

void log_info(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_line(LOG_INFO, "", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_line(LOG_WARNING, "warning: ", format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_line(LOG_ERR, "error: ", format, args);
    va_end(args);
}

void log_lines(void (*log)(const char *format, ...), const struct buffer *text)
{
    for (const char *line = buffer_text(text), *end; (end = strchr(line, '\n')); line = end + 1)
        log("%.*s", (int)(end - line), line);
}
