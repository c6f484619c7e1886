/* Whom a job runs as. */
#pragma once

#include <pwd.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    gid_t *groups; /* NULL for our own account: a job then keeps our identity as it is */
    size_t group_count;
    char *name, *home;
    struct buffer login_env; /* the minimal environment, as K=V words */
};

/* All but the groups. */
void account_from(struct account *account, const struct passwd *entry);
/* This process's own account, even if the user database does not have it. */
void account_own(struct account *account);
/* Fails unless the user database has this user, or this @group. */
bool account_check_name(const char *name, struct error *error);
void account_free(struct account *account);
