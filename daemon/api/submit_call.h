/* What job.submit and job.submit_many share: the receipt, and the wait for room. Either is carried
 * out within one turn, so its jobs and its receipt are stored whole or not at all. */
#pragma once

#include "daemon/api/receipt.h"
#include "daemon/engine/submit.h"

struct submit_options {
    uint64_t given;
    int64_t caller_can_run, block;
};

extern const struct field_table submit_option_fields;

struct taking {
    json_t *result; /* NULL if the submitter is now in line */
    bool has_job;
};

/* Part of a method's own state. */
struct submit_call {
    struct call *call;
    struct submit_options options;
    struct receipt receipt;
    struct blocker blocker;
    /* Offers the jobs to their pools; while in line, once a turn. */
    bool (*take)(struct submit_call *submit, struct taking *taking, struct error *error);
};

/* Replies, or else parks the call in line, where the method's state holds `bytes`. */
bool submit_call_run(struct submit_call *submit, size_t bytes, struct error *error);
void submit_call_free(struct submit_call *submit);

struct submission submit_call_submission(struct submit_call *submit, const struct job_spec *spec);
/* The result's `run`: what a caller needs to run the job as a worker would. */
json_t *submit_call_instructions(const struct submit_call *submit, int64_t id);
