/* What is allowed in a job, but seldom does what its author meant. The same rules hold for flags,
 * job files and the config. Warnings are appended as words, a sentence each. */
#pragma once

#include "common/schedule_fields.h"

/* False if $POOLD_HINTS is 0. The functions that warn then find nothing. */
bool pitfalls_are_wanted(void);
void pitfalls_of_job(const struct job_spec *spec, struct buffer *warnings);
/* The same for one in a file, whose words no shell has split. */
void pitfalls_of_written_job(const struct job_spec *spec, struct buffer *warnings);
/* Habits from a crontab that do not work in a schedule's job. */
void pitfalls_of_scheduled_job(const struct job_spec *spec, const struct schedule_spec *timing,
                               struct buffer *warnings);
void pitfalls_of_notices(const struct job_spec *spec, struct buffer *warnings);
/* Of a line for /bin/sh, and of K=V words. */
void pitfalls_of_line(const char *line, struct buffer *warnings);
void pitfalls_of_env(const struct buffer *env, struct buffer *warnings);

/* Fails if the program is NAME=VALUE. `instead` says how a variable is set. */
bool pitfalls_check_assignment(const struct job_spec *spec, const char *instead,
                               struct error *error);
/* Fails if the words are one, with blanks in it. `instead` says how a shell line is given. */
bool pitfalls_check_lone_word(const struct job_spec *spec, const char *instead,
                              struct error *error);
