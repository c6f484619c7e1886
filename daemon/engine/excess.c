#include "daemon/engine/excess.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/ordered_set.h"
#include "daemon/engine/context.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/task.h"

/* A user's jobs go until they hold this much less than the next, so that two do not swap each time.
 */
#define MARGIN 64

enum measure { MEASURE_JOBS, MEASURE_BYTES, MEASURES };

struct share {
    int64_t held;
    int64_t oldest; /* no job before this one counts towards it */
    /* In this run: */
    int64_t put_off, next;
    bool has_passed_one;
};

static struct holder {
    int64_t uid;
    struct share of[MEASURES];
} * holders; /* by uid */
static size_t holder_count;
static int64_t bytes_held;
static struct ordered_set
    oversized; /* ids, with output, that pass retain_size alone: they go first */
static struct scan uncounted;
static bool counting;
static int64_t next_oversized; /* in this run */

static struct holder *holder_of(int64_t uid)
{
    size_t at = 0;
    for (size_t end = holder_count; at < end;) {
        const size_t middle = (at + end) / 2;
        if (holders[middle].uid < uid)
            at = middle + 1;
        else
            end = middle;
    }
    if (at < holder_count && holders[at].uid == uid)
        return &holders[at];
    holders = xreallocarray(holders, holder_count + 1, sizeof(*holders));
    memmove(holders + at + 1, holders + at, (holder_count++ - at) * sizeof(*holders));
    holders[at] = (struct holder){uid, {{.oldest = NO_JOB}, {.oldest = NO_JOB}}};
    return &holders[at];
}

static int64_t limit_of(enum measure measure)
{
    const struct daemon_settings *settings = &engine->config->daemon;
    return measure == MEASURE_JOBS ? settings->retain_jobs : settings->retain_size;
}

static int64_t amount_of(const struct match *job, enum measure measure)
{
    return measure == MEASURE_JOBS ? 1 : job->output;
}

static void count(const struct match *job, int64_t sign)
{
    struct holder *holder = holder_of(job->uid);
    bytes_held += sign * job->output;
    if (sign > 0 && job->output > limit_of(MEASURE_BYTES))
        ordered_set_add(&oversized, (struct set_entry){job->id, job->output});
    else if (sign < 0)
        ordered_set_remove(&oversized, (struct set_entry){job->id, job->output});
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        struct share *share = &holder->of[measure];
        share->held += sign * amount_of(job, measure);
        if (sign < 0 || !amount_of(job, measure))
            continue;
        share->oldest = MIN(share->oldest, job->id);
        share->has_passed_one |= job->id < share->next;
    }
}

void excess_count(const struct job *job, int64_t sign)
{
    if (counting && (job->id < uncounted.first || job->id > uncounted.last))
        count(&(struct match){job->id, .uid = job->uid,
                              .output = store_job_output(engine->store, job)},
              sign);
}

void excess_forget(void)
{
    free(holders);
    holders = NULL;
    holder_count = 0;
    bytes_held = 0;
    ordered_set_free(&oversized);
    counting = false;
}

static bool is_counted(void)
{
    return counting && uncounted.first > uncounted.last;
}

static void count_some(void)
{
    static const struct selector finished = {.states = STATES_FINAL, .uid = ANY_USER};
    struct match matches[SCAN_WINDOW];
    if (!counting)
        uncounted = (struct scan){1, job_ids_last(), false};
    counting = true;
    const size_t found = store_scan(engine->store, &finished, &uncounted, matches);
    for (size_t i = 0; i < found; i++)
        count(&matches[i], 1);
}

bool excess_is_possible(void)
{
    return job_counts->finished > limit_of(MEASURE_JOBS) ||
           (is_counted() ? bytes_held : UNBOUNDED) > limit_of(MEASURE_BYTES);
}

void excess_begin(void)
{
    next_oversized = 0;
    for (size_t i = 0; i < holder_count; i++)
        for (struct share *share = holders[i].of; share < holders[i].of + MEASURES; share++)
            *share = (struct share){share->held, .oldest = share->oldest};
}

/* Who is to give up how much. Nobody goes below an even part of the limit, whatever others hold
 * that cannot be removed. */
static struct holder *choose(enum measure measure, int64_t *owed)
{
    struct holder *top = NULL;
    int64_t most = 0, second = 0, total = 0, users = 0;
    for (struct holder *holder = holders; holder && holder < holders + holder_count; holder++) {
        const struct share *share = &holder->of[measure];
        const int64_t held = share->held - share->put_off;
        total += held;
        users += held > 0;
        if (share->next == NO_JOB)
            continue;
        second = MAX(second, MIN(held, most));
        top = held > most ? holder : top;
        most = MAX(most, held);
    }
    const int64_t even = limit_of(measure) / MAX(users, 1);
    *owed = MIN(total - limit_of(measure), MIN(most - second + second / MARGIN + 1, most - even));
    return *owed > 0 ? top : NULL;
}

static bool is_oversized(const struct match *job)
{
    const struct set_entry *entry = ordered_set_from(&oversized, (struct set_entry){job->id, 0});
    return entry && entry->key == job->id && job->output > limit_of(MEASURE_BYTES);
}

static void take_from(struct holder *holder, enum measure measure, int64_t owed,
                      enum removal (*remove_job)(int64_t id))
{
    struct share *share = &holder->of[measure];
    const struct selector own = {.states = STATES_FINAL, .uid = holder->uid};
    struct scan scan = {share->next ? share->next : share->oldest, job_ids_last(), false};
    struct match matches[SCAN_WINDOW];
    const size_t found =
        scan.first <= scan.last ? store_scan(engine->store, &own, &scan, matches) : 0;
    size_t at = 0;
    for (; at < found && owed > 0 && (at == 0 || uv_hrtime() < task_deadline()); at++) {
        const int64_t amount = amount_of(&matches[at], measure);
        const bool was_tried = measure == MEASURE_BYTES && is_oversized(&matches[at]);
        const enum removal removal = was_tried ? REMOVAL_REFUSED
                                     : amount  ? remove_job(matches[at].id)
                                               : REMOVAL_DONE;
        share->put_off += removal == REMOVAL_PUT_OFF ? amount : 0;
        share->has_passed_one |= removal != REMOVAL_DONE;
        owed -= removal == REMOVAL_REFUSED ? 0 : amount;
    }
    share->next = at < found ? matches[at].id : scan.first <= scan.last ? scan.first : NO_JOB;
    if (!share->has_passed_one)
        share->oldest = share->next;
}

static bool take_oversized(enum removal (*remove_job)(int64_t id))
{
    const struct set_entry *first =
        ordered_set_from(&oversized, (struct set_entry){next_oversized, 0});
    if (!first)
        return false;
    const struct set_entry job = *first;
    next_oversized = job.key + 1;
    AUTO_JOB struct job kept = {0};
    if (job.id > limit_of(MEASURE_BYTES) && remove_job(job.key) == REMOVAL_PUT_OFF &&
        store_job_load(engine->store, job.key, &kept))
        holder_of(kept.uid)->of[MEASURE_BYTES].put_off += job.id;
    return true;
}

bool excess_step(enum removal (*remove_job)(int64_t id))
{
    if (!excess_is_possible())
        return false;
    if (!is_counted()) {
        count_some();
        return true;
    }
    if (take_oversized(remove_job))
        return true;
    for (enum measure measure = MEASURES; measure-- > 0;) {
        int64_t owed = 0;
        struct holder *holder = choose(measure, &owed);
        if (holder) {
            take_from(holder, measure, owed, remove_job);
            return true;
        }
    }
    return false;
}
