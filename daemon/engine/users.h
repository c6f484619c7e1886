/* Who may use a pool. The daemon's owner always may; on a root daemon, so may those in `allow`.
 *
 * A user is looked up at each connection and before each start, and what is found is stored. Checks
 * in between go by that, so they never wait. */
#pragma once

#include "daemon/engine/context.h"
#include "daemon/engine/lookup.h"
#include "daemon/engine/pools.h"
#include "daemon/store/scan.h"

static inline bool users_is_owner(int64_t uid)
{
    return uid == engine->account.uid;
}

/* Whose jobs this user may see and change: their own, or ANY_USER. */
static inline int64_t users_scope(int64_t uid)
{
    return users_is_owner(uid) ? ANY_USER : uid;
}

/* The name of the user that the job runs as in this pool; empty for its submitter. */
static inline const struct buffer *users_run_as(const struct hosted_pool *pool,
                                                const struct job *job)
{
    return job->run_as.length ? &job->run_as : &pool->settings.worker.user;
}

/* Whether some pool has an `allow`. */
bool users_are_invited(void);
/* Whether the daemon speaks to this other user at all: also to one whom it no longer invites. */
bool users_may_connect(int64_t uid);
void users_remember(const struct lookup *lookup);
/* Rises when that has found a user's name or groups changed. */
int64_t users_changes(void);
void users_close(void);

/* Root names what another user owns as USER/NAME. If *name is such and *uid is root's, moves them
 * on to NAME and that user. False if there is no such user. */
bool users_take_prefix(int64_t *uid, const char **name);

/* The user whose jobs the viewer asks for, by name or uid. Only the owner may name another. */
bool users_select(int64_t viewer, const char *name, int64_t *uid, struct error *error);

/* Each is valid until the next call of this file. An unknown user's name is the uid. */
const char *users_name(int64_t uid);
const char *users_home(int64_t uid);
/* Root's cancel, shutdown and stop all wait out a job's kill_grace, so a user's is bounded. */
bool users_check_grace(int64_t uid, const struct hosted_pool *pool, const struct job_spec *spec,
                       struct error *error);
bool users_check_any_pool(int64_t uid, struct error *error);
bool users_check_allowed(int64_t uid, const struct hosted_pool *pool, struct error *error);
/* Whether the limits on unfinished jobs, this user's and the daemon's, allow one more. */
bool users_have_room(int64_t uid);
bool users_check_room(int64_t uid, struct error *error);
