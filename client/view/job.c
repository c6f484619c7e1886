#include "client/view/job.h"

#include <stdio.h>
#include <sys/param.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/shell_line.h"
#include "common/text.h"

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

bool job_is_final(const json_t *job)
{
    return !json_text_is(job, "state", "waiting") && !json_text_is(job, "state", "queued") &&
           !json_text_is(job, "state", "running");
}

static int exit_code_of(const json_t *job)
{
    if (json_text_is(job, "state", "succeeded"))
        return 0;
    if (json_text_is(job, "state", "timed-out"))
        return EXIT_TIMED_OUT;
    if (!json_text_is(job, "state", "failed"))
        return EXIT_NO_STATUS;
    if (json_has(job, "signal"))
        return EXIT_SIGNAL_BASE + (int)json_get_int(job, "signal");
    return json_get_int(job, "exit_code") ? (int)json_get_int(job, "exit_code") : EXIT_NO_STATUS;
}

int job_exit_as(const json_t *job)
{
    int code = exit_code_of(job);
    bool own = json_text_is(job, "state", "failed") && code == json_get_int(job, "exit_code");
    bool never_ran =
        (code == EXIT_CANNOT_EXECUTE || code == EXIT_NOT_FOUND) && json_has(job, "reason");
    if (code != 0 && (!own || never_ran))
        job_report(job);
    else
        job_hint_reason(job);
    return code;
}

/* Appends what sets the job apart in its batch: its arguments, or the end of its command. */
static void append_item(struct buffer *line, const json_t *job)
{
    enum { SHOWN = 60 };
    AUTO_BUFFER struct buffer words = {0};
    const json_t *args = json_object_get(job, "args");
    if (json_array_size(args) > 0)
        job_append_words(&words, args);
    else
        words = job_command(job);
    const char *from = buffer_text(&words) + (words.length > SHOWN ? words.length - SHOWN : 0);
    while (words.length > SHOWN && (*from & 0xc0) == 0x80)
        from++;
    buffer_printf(line, " (%s%s)", words.length > SHOWN ? "..." : "", from);
}

/* The job's own status comes first, since the reason may be about a hook or the like. */
static struct buffer describe_end(const json_t *job)
{
    struct buffer line = {0};
    buffer_printf(&line, "job %lld", json_get_int(job, "id"));
    if (json_has(job, "name"))
        buffer_printf(&line, " (%s)", json_get_text(job, "name"));
    else if (json_has(job, "batch"))
        append_item(&line, job);
    buffer_printf(&line, " %s", json_get_text(job, "state"));
    const char *reason = json_get_text(job, "reason");
    const bool has_status = json_text_is(job, "state", "failed") && job_status(job).text[0] &&
                            !text_starts_with(reason, "cannot run ");
    if (has_status)
        buffer_printf(&line, ": %s %s", json_has(job, "signal") ? "killed by" : "exit code",
                      job_status(job).text);
    if (*reason)
        buffer_printf(&line, "%s %s",
                      has_status                                ? ";"
                      : json_text_is(job, "state", "succeeded") ? ", but"
                                                                : ":",
                      reason);
    return line;
}

void job_report(const json_t *job)
{
    AUTO_BUFFER struct buffer line = describe_end(job);
    report_note("%s", line.data);
}

void job_hint_reason(const json_t *job)
{
    if (!json_has(job, "reason"))
        return;
    AUTO_BUFFER struct buffer line = describe_end(job);
    report_hint("%s", line.data);
}

const char *job_standstill(const json_t *job)
{
    static const struct {
        const char *cause, *word;
    } words[] = {{"held", "held"},
                 {"dependency", "dependent"},
                 {"time", "delayed"},
                 {"batch-limit", "batch-limit"},
                 {"rate", "batch-rate"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (json_text_is(job, "cause", words[i].cause))
            return words[i].word;
    return json_get_bool(job, "paused") ? "paused" : NULL;
}

const char *job_state_colour(const char *state)
{
    static const struct {
        const char *state, *colour;
    } colours[] = {
        {"waiting", COLOUR_YELLOW},  {"queued", COLOUR_YELLOW}, {"running", COLOUR_CYAN},
        {"succeeded", COLOUR_GREEN}, {"cancelled", COLOUR_DIM}, {"discarded", COLOUR_DIM},
        {"skipped", COLOUR_DIM},
    };
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        if (strcmp(state, colours[i].state) == 0)
            return colours[i].colour;
    return COLOUR_RED;
}

const char *job_colour(const json_t *job)
{
    return job_state_colour(json_get_text(job, "state"));
}

struct short_text job_status(const json_t *job)
{
    if (json_has(job, "signal"))
        return signal_format((int)json_get_int(job, "signal"));
    struct short_text status = {{0}};
    if (json_has(job, "exit_code"))
        snprintf(status.text, sizeof status.text, "%lld", json_get_int(job, "exit_code"));
    return status;
}

/* While the job is in that state, the span goes on. */
static int64_t span(const json_t *job, const char *from, const char *to, const char *state)
{
    const int64_t began = json_get_time(job, from);
    const int64_t ended =
        json_text_is(job, "state", state) ? clock_wall_ms() : json_get_time(job, to);
    return began && ended ? MAX(ended - began, 0) : -1;
}

int64_t job_wait_ms(const json_t *job)
{
    return span(job, "queued_at", "started_at", "queued");
}

int64_t job_run_ms(const json_t *job)
{
    return span(job, "started_at", "finished_at", "running");
}

struct short_text job_run_time(const json_t *job)
{
    const int64_t ms = job_run_ms(job);
    return ms < 0 ? (struct short_text){{0}} : elapsed_format(ms);
}

void job_append_words(struct buffer *out, const json_t *words)
{
    for (size_t i = 0; i < json_array_size(words); i++) {
        AUTO_BUFFER struct buffer word = json_to_buffer(json_array_get(words, i));
        buffer_append(out, " ", i > 0);
        shell_line_append_quoted(out, buffer_text(&word));
    }
}

struct buffer job_command(const json_t *job)
{
    struct buffer command = {0};
    job_append_words(&command, json_object_get(job, "argv"));
    json_bytes_read(json_object_get(job, "command"), &command);
    const json_t *args = json_object_get(job, "args");
    if (json_array_size(args) > 0) {
        buffer_printf(&command, "  # $@: ");
        job_append_words(&command, args);
    }
    return command;
}

const char *const job_final_states[JOB_FINAL_STATES] = {
    "succeeded", "failed", "timed-out", "cancelled", "discarded", "skipped", "interrupted", "lost",
};

json_int_t job_count_ended(const json_t *states)
{
    json_int_t count = 0;
    for (size_t i = 0; i < JOB_FINAL_STATES; i++)
        count += json_get_int(states, job_final_states[i]);
    return count;
}

json_int_t job_count_unsuccessful(const json_t *states)
{
    return job_count_ended(states) - json_get_int(states, "succeeded");
}

void job_output_lines(struct buffer *lines, const json_t *output)
{
    AUTO_BUFFER struct buffer text = json_to_buffer(output);
    for (size_t at = 0; at < text.length;) {
        const char *end = memchr(text.data + at, '\n', text.length - at);
        const size_t length = end ? (size_t)(end - text.data) - at : text.length - at;
        terminal_plain_line(lines, text.data + at, length);
        buffer_append(lines, "", 1);
        at += length + 1;
    }
}
