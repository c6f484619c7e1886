/* Mistakes in a job that only the caller's directory, PATH, stdin or stdout can show. */
#pragma once

#include "common/job_fields.h"

/* Exits if its words are certainly a mistake, and warns if they probably are. */
void submission_check_words(const struct job_spec *spec);
/* Not for `map`, which gives each job a word: warns of a $1 that nothing sets. */
void submission_check_parameters(const struct job_spec *spec);
/* For a job whose result nobody waits for: warns if its program is not to be found. */
void submission_check_program(const struct job_spec *spec);
/* Warns if stdin has data that was probably meant for the job. */
void submission_check_stdin(const struct job_spec *spec);
/* Warns if a person has sent stdout to a file, which gets `what` and not the job's output. */
void submission_check_stdout(const char *what, const char *instead);
