/* Putting an item into a command, by GNU parallel's placeholders. */
#pragma once

#include "common/job_fields.h"

struct pattern {
    const char *field;   /* the one that `words` are for: "argv" or "args" */
    struct buffer words; /* with a placeholder for the item, if they had none */
};

/* Moves *at to the next placeholder and returns its length, or to the end and returns 0. */
size_t pattern_find(const char **at);
bool pattern_has_placeholder(const char *word);
/* Whether none of a program's words has one, so that the item goes after them. */
bool pattern_appends_item(const struct buffer *argv);

/* The caller frees its `words`. */
struct pattern pattern_new(const struct job_spec *spec);
/* Replaces `words`. Items are numbered from 1. */
void pattern_fill(const struct pattern *pattern, const char *item, long long number,
                  struct buffer *words);
/* Replaces `job` with the JSON of those words. */
void pattern_write_job(const struct pattern *pattern, const struct buffer *words,
                       struct buffer *job);
