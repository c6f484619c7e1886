#include "daemon/engine/lookup.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#include "daemon/engine/context.h"

/* Of libuv's four threads, one must stay free for the flush and one for removing logs. */
#define LOOKUPS_AT_ONCE 2
/* Holds the entry of a group with tens of thousands of members. Only what is used is touched. */
#define SCRATCH_BYTES (1 << 20)

static struct lookup_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static int running;

static bool find_groups(struct account *account, struct error *error)
{
    int count = 32;
    for (int room = 0; room < count;) {
        room = count;
        account->groups = xreallocarray(account->groups, (size_t)room, sizeof(gid_t));
        if (getgrouplist(account->name, account->gid, account->groups, &count) >= 0) {
            account->group_count = (size_t)count;
            return true;
        }
    }
    return error_set(error, ERROR_UNAVAILABLE, "cannot look up the groups of %s", account->name);
}

static bool find_account(uid_t uid, const char *name, char *scratch, struct account *account,
                         struct error *error)
{
    struct passwd storage, *entry = NULL;
    const int failure = name ? getpwnam_r(name, &storage, scratch, SCRATCH_BYTES, &entry)
                             : getpwuid_r(uid, &storage, scratch, SCRATCH_BYTES, &entry);
    AUTO_FREE char *who = name ? xstrdup(name) : xasprintf("%u", uid);
    if (failure)
        return error_set(error, ERROR_UNAVAILABLE, "cannot look up the user %s: %s", who,
                         strerror(failure));
    if (!entry)
        return error_set(error, ERROR_DENIED, "the user database has no user %s", who);
    account_from(account, entry);
    return find_groups(account, error);
}

static void look_up(uv_work_t *work)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    AUTO_FREE char *scratch = xreallocarray(NULL, SCRATCH_BYTES, 1);
    lookup->found = find_account(lookup->uid, NULL, scratch, &lookup->account, &lookup->error) &&
                    (!lookup->other_name ||
                     find_account(0, lookup->other_name, scratch, &lookup->other, &lookup->error));
    for (size_t i = 0; i < lookup->account.group_count; i++) {
        struct group storage, *entry = NULL;
        if (getgrgid_r(lookup->account.groups[i], &storage, scratch, SCRATCH_BYTES, &entry) == 0 &&
            entry)
            buffer_append_word(&lookup->groups, entry->gr_name);
    }
}

static void lookup_free(struct lookup *lookup)
{
    account_free(&lookup->account);
    account_free(&lookup->other);
    buffer_free(&lookup->groups);
    free(lookup->other_name);
    free(lookup);
}

static void start_waiting(void);

static void on_looked_up(uv_work_t *work, UNUSED int status)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    if (lookup->done)
        lookup->done(lookup->context, lookup);
    for (struct lookup *sharer; (sharer = TAILQ_FIRST(&lookup->sharers));) {
        TAILQ_REMOVE(&lookup->sharers, sharer, link);
        sharer->list = NULL;
        sharer->done(sharer->context, lookup);
        lookup_free(sharer);
    }
    lookup_free(lookup);
    running--;
    start_waiting();
}

static bool is_same_question(const struct lookup *a, const struct lookup *b)
{
    return a->uid == b->uid &&
           (a->other_name && b->other_name ? strcmp(a->other_name, b->other_name) == 0
                                           : a->other_name == b->other_name);
}

static void gather_sharers(struct lookup *lookup)
{
    TAILQ_INIT(&lookup->sharers);
    for (struct lookup *other = TAILQ_FIRST(&waiting), *next; other; other = next) {
        next = TAILQ_NEXT(other, link);
        if (!is_same_question(other, lookup))
            continue;
        TAILQ_REMOVE(&waiting, other, link);
        other->list = &lookup->sharers;
        TAILQ_INSERT_TAIL(other->list, other, link);
    }
}

static void start_waiting(void)
{
    for (struct lookup *next; running < LOOKUPS_AT_ONCE && (next = TAILQ_FIRST(&waiting));) {
        TAILQ_REMOVE(&waiting, next, link);
        next->list = NULL;
        gather_sharers(next);
        running++;
        uv_queue_work(engine->loop, &next->work, look_up, on_looked_up);
    }
}

struct lookup *lookup_begin(uid_t uid, const char *other_name,
                            void (*done)(void *context, const struct lookup *lookup), void *context)
{
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));
    *lookup = (struct lookup){
        .list = &waiting,
        .uid = uid,
        .other_name = other_name ? xstrdup(other_name) : NULL,
        .done = done,
        .context = context,
    };
    TAILQ_INSERT_TAIL(&waiting, lookup, link);
    start_waiting();
    return lookup;
}

void lookup_abandon(struct lookup *lookup)
{
    if (lookup && lookup->list) {
        TAILQ_REMOVE(lookup->list, lookup, link);
        lookup_free(lookup);
    } else if (lookup) {
        lookup->done = NULL;
    }
}
