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
/* Writes only if it differs. */
void store_user_save(struct store *store, const struct user *user);
