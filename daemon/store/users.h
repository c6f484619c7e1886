/* The users of a shared daemon, as the user database last described them. */
#pragma once

#include "daemon/store/store.h"

struct user {
    int64_t uid;
    struct buffer name, home;
    struct buffer groups; /* their names, as words */
};

void user_free(struct user *user);
/* `user` is zeroed, or holds an earlier load. */
bool store_user_load(struct store *store, int64_t uid, struct user *user);
/* Returns 0 for a name that it does not have. */
int64_t store_user_by_name(struct store *store, const struct buffer *name);
/* Writes only if it differs, and says so. */
bool store_user_save(struct store *store, const struct user *user);

/* The job whose id the user was given last, by a submit or `schedule run`; or 0. */
int64_t store_last_job(struct store *store, int64_t uid);
void store_set_last_job(struct store *store, int64_t uid, int64_t id);
