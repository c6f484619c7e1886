/* Submits many jobs into one batch, a request at a time. The daemon may take only the first few of
 * a request: the caller adds the rest to the next. */
#pragma once

#include "client/cli/command.h"
#include "client/rpc/rpc.h"
#include "common/job_fields.h"

struct bulk_options {
    uint64_t given;
    int64_t limit, halt, rate, append, block;
    bool halt_is_percent;
};

extern const struct option_group bulk_group;
/* Only the options that describe a batch. */
extern const struct option_group bulk_batch_group;
/* Its notices, for a command that has no job options to give them. */
extern const struct option_group bulk_notice_group;
/* What either group has read. */
extern const struct bulk_options *const bulk_flags;

struct bulk {
    struct conn *conn;
    bool joins, blocks;          /* as with --append and --block */
    json_int_t limit;            /* the batch's, once it is open; 0 for none */
    json_t *defaults;            /* with the batch's full name, once it is open */
    struct buffer defaults_text; /* made when first needed */
    struct buffer jobs;          /* the JSON of those that were added, as words */
    size_t count, room;
    json_int_t seq;
    json_int_t taken, discarded, evicted;
    json_int_t existing; /* those of `taken` that their keys found */
    bool gave_up_job;    /* on a signal, while it ran one itself */
    bool stopped, halted, shut_down;
    struct error refusal; /* why it stopped */
};

/* The jobs share `defaults`, except for its words, its batch, and the notices, which that gets. */
struct bulk bulk_new(struct conn *conn, const struct job_spec *defaults);
void bulk_free(struct bulk *bulk);
/* Returns the result of batch.open, or dies. */
json_t *bulk_open_batch(struct conn *conn, const char *name, bool joins);
/* Opens the batch that the jobs go into. */
void bulk_open(struct bulk *bulk, const char *name);
const char *bulk_batch(const struct bulk *bulk);
/* Replaces each @NAME in an array of dependencies with @NAME:N, so that a batch that is opened
 * later does not take its place. `pins` caches the answers. */
void bulk_pin(struct conn *conn, json_t *refs, json_t *pins);

/* Adds a job's JSON to the next request. False if that is full. */
bool bulk_add(struct bulk *bulk, const char *job, size_t length);
struct call bulk_submit_call(struct bulk *bulk);
/* Handles that call's answer, and empties the request. If the daemon hands back a job, it is run.
 * Returns the ids of the jobs taken, borrowed; may set `stopped`. */
const json_t *bulk_take(struct bulk *bulk, const struct call *call);
/* Has the daemon check the request, and empties it. On failure *index is the job at fault, or
 * SIZE_MAX if it does not say. */
bool bulk_check(struct bulk *bulk, size_t *index, struct error *error);
/* Warns of discarded jobs. Returns the exit code. */
int bulk_report_result(const struct bulk *bulk);
