/* The daemon's one ledger, and the names that go with its numbers. */
#pragma once

#include "common/pool_fields.h"
#include "daemon/core/ledger.h"
#include "daemon/store/jobs.h"

extern struct ledger *const ledger;

/* Brings the totals in line with the engine's config, and with the machine. */
void resources_apply_config(void);
void resources_unload(void);

/* Every resource that the config has had is below this. */
int64_t resources_count(void);
const char *resources_name(int64_t resource);
/* False for a name that the config no longer has. */
bool resources_exist(int64_t resource);
/* "4 CPUs", "12GiB of memory", "1 of db". */
void resources_describe(struct buffer *out, int64_t resource, int64_t amount);
const char *resources_card_id(int64_t card);
/* Sets the ids, parted by commas. */
void resources_name_cards(uint64_t cards, struct buffer *ids);

/* Fills in what the job needs in such a pool, and returns that; or NULL if it needs nothing. */
const struct need *resources_need_of(const struct job *job, const struct pool_settings *pool,
                                     struct need *need);
/* Refuses a job that could never start in such a pool, with its defaults; `pool` may be NULL. */
bool resources_check(const struct job_spec *spec, const struct pool_settings *pool,
                     struct error *error);

/* What the job's memory is learned from: its batch, or else its name. */
int64_t resources_subject_of(const struct job *job);
#define NO_SUBJECT (-1)
/* The memory to reserve for such a job. resources_forget_figure() is due when its peaks change. */
int64_t resources_figure_of(int64_t subject);
void resources_forget_figure(void);

/* Has a running job hold what it needs, and any other hold nothing. */
void resources_account_for(const struct job *job, const struct pool_settings *pool,
                           const void *queue);
/* Asks the machine how much it can give to the jobs whose memory is learned. */
void resources_measure_room(void);
