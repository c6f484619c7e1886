/* Asking the user database, which may be a slow server, off the loop. Equal questions that wait
 * share one answer, so a user who connects in a flood delays the others by one look-up at most. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "common/account.h"
#include "common/error.h"

TAILQ_HEAD(lookup_list, lookup);

struct lookup {
    TAILQ_ENTRY(lookup) link;
    struct lookup_list *list;   /* the one that it is in; NULL once it runs */
    struct lookup_list sharers; /* the same question, asked before this one began */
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

/* Looks a user up, and with `other_name`, which may be NULL, a second one. */
struct lookup *lookup_begin(uid_t uid, const char *other_name,
                            void (*done)(void *context, const struct lookup *lookup),
                            void *context);
/* `done` will not be called. Accepts NULL. */
void lookup_abandon(struct lookup *lookup);
