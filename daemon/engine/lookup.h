/* Asking the user database, which may be a slow server, off the loop. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "common/account.h"
#include "common/error.h"

struct lookup {
    STAILQ_ENTRY(lookup) link;
    struct lookups *lookups;
    uv_work_t work;
    uid_t uid;
    char *other_name;
    /* NULL once abandoned. The lookup is freed when it returns. */
    void (*done)(void *context, const struct lookup *lookup);
    void *context;
    /* The result: */
    bool found; /* both, if two were asked for */
    struct error error;
    struct account account, other;
    struct buffer groups; /* the names of `account`'s groups, as words */
};

/* Zeroed is empty, but for `loop`. */
struct lookups {
    uv_loop_t *loop;
    STAILQ_HEAD(, lookup) waiting;
    int running;
};

/* Looks a user up, and with `other_name`, which may be NULL, a second one. */
struct lookup *lookup_begin(struct lookups *lookups, uid_t uid, const char *other_name,
                            void (*done)(void *context, const struct lookup *lookup),
                            void *context);
/* `done` will not be called. Accepts NULL. */
void lookup_abandon(struct lookup *lookup);
