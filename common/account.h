/* Whom a job runs as. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

struct account {
    uid_t uid;
    gid_t gid;
    char *name, *home;
    struct buffer login_env; /* the minimal environment, as K=V words */
};

/* This process's own account, even if the user database does not have it. */
void account_own(struct account *account);
void account_free(struct account *account);
