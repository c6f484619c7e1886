#include "client/io/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/pitfalls.h"
#include "common/text.h"

static bool exits_as_job;

static void print_line(const char *prefix, const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_set_text(&line, prefix);
    text_escape(&line, text, strlen(text));
    buffer_append(&line, "\n", 1);
    report_status(NULL);
    fputs(line.data, stderr);
}

void report_status(const char *line)
{
    static bool shown;
    if (line || shown)
        fprintf(stderr, "\r%s\033[K", line ? line : "");
    shown = line != NULL;
}

__attribute__((format(printf, 2, 0))) static void print_message(const char *prefix,
                                                                const char *format, va_list values)
{
    char text[8192];
    vsnprintf(text, sizeof text, format, values);
    print_line(prefix, text);
}

void report_note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_message("poolctl: ", format, values);
    va_end(values);
}

void report_hint(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (pitfalls_are_wanted())
        print_message("poolctl: warning: ", format, values);
    va_end(values);
}

void report_hints(struct buffer *sentences)
{
    WORDS_FOREACH (sentence, sentences)
        report_hint("%s", sentence);
    buffer_free(sentences);
}

void report_quote(const char *line)
{
    print_line("", line);
}

static void (*before_dying)(void);

void report_before_dying(void (*prepare)(void))
{
    before_dying = prepare;
}

void report_die(int code, const char *format, ...)
{
    if (before_dying)
        before_dying();
    va_list values;
    va_start(values, format);
    print_message("poolctl: ", format, values);
    va_end(values);
    /* Not exit(): whatever stdout holds by now is part of a result that failed. */
    quick_exit(exits_as_job ? EXIT_NO_STATUS : code);
}

int report_exit_code(enum error_reason reason)
{
    static const int codes[] = {
        [ERROR_INVALID] = EX_USAGE,     [ERROR_NOT_FOUND] = EX_NOINPUT,
        [ERROR_REJECTED] = EX_TEMPFAIL, [ERROR_DENIED] = EX_NOPERM,
        [ERROR_TOO_LARGE] = EX_USAGE,   [ERROR_UNAVAILABLE] = EX_UNAVAILABLE,
        [ERROR_CEILING] = EX_NOPERM,
    };
    return codes[reason];
}

void report_die_of(const struct error *error)
{
    report_die(report_exit_code(error->reason), "%s", error->message);
}

void report_exit_as_job(void)
{
    exits_as_job = true;
}
