#include "daemon/engine/job_counts.h"

#include <stdlib.h>

#include "common/alloc.h"

static struct job_counts counts;
static struct user_count {
    int64_t uid, unfinished;
} * users;
static size_t user_count;

const struct job_counts *const job_counts = &counts;

static struct user_count *count_of(int64_t uid)
{
    for (size_t i = 0; i < user_count; i++)
        if (users[i].uid == uid)
            return &users[i];
    users = xreallocarray(users, user_count + 1, sizeof(*users));
    users[user_count] = (struct user_count){.uid = uid};
    return &users[user_count++];
}

void job_counts_add(enum job_state state, int64_t uid, int64_t change)
{
    if (state_is_final(state)) {
        counts.finished += change;
        return;
    }
    counts.waiting += state == STATE_WAITING ? change : 0;
    counts.queued += state == STATE_QUEUED ? change : 0;
    counts.running += state == STATE_RUNNING ? change : 0;
    counts.unfinished += change;
    count_of(uid)->unfinished += change;
}

int64_t job_counts_unfinished_of(int64_t uid)
{
    return count_of(uid)->unfinished;
}

void job_counts_clear(void)
{
    free(users);
    users = NULL;
    user_count = 0;
    counts = (struct job_counts){0};
}
