/* Describing a job from its record: its state, its command and its exit code. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/buffer.h"
#include "common/units.h"

bool job_is_final(const json_t *job);
/* The exit code of a final job, as timeout(1) would give it. If the code is not simply the job's
 * own, the cause goes to stderr. */
int job_exit_as(const json_t *job);
/* One line on stderr: which job, how it ended and why. */
void job_report(const json_t *job);
/* The same line as a hint, and only if the job has a reason. For a job that succeeded, say. */
void job_hint_reason(const json_t *job);

/* In one word, why it is not running, if that is its own doing; else NULL. */
const char *job_standstill(const json_t *job);

const char *job_state_colour(const char *state);
/* These three also take one of its `attempts`. */
const char *job_colour(const json_t *job);
/* "3", "SIGTERM" or "". */
struct short_text job_status(const json_t *job);
/* How long it ran, or has been running; "" if that is unknown. */
struct short_text job_run_time(const json_t *job);

/* How long it was queued, and how long it ran, or has so far; -1 if that is unknown. */
int64_t job_wait_ms(const json_t *job);
int64_t job_run_ms(const json_t *job);

/* Appends an array of words, quoted for a shell. */
void job_append_words(struct buffer *out, const json_t *words);
/* Its command as a shell would take it, not yet escaped for a terminal. To be freed. */
struct buffer job_command(const json_t *job);

/* Appends a word for each line of a job's output, as terminal_plain_line() gives it. */
void job_output_lines(struct buffer *lines, const json_t *output);

enum { JOB_FINAL_STATES = 8 };
extern const char *const job_final_states[JOB_FINAL_STATES];
/* `states` has a count for each state: it is a batch, or the `states` of job.await. */
json_int_t job_count_ended(const json_t *states);
json_int_t job_count_unsuccessful(const json_t *states);
