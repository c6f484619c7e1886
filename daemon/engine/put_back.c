#include "daemon/engine/put_back.h"

#include "daemon/engine/context.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/workers.h"

/* While such jobs run, since other programs may take memory too. */
#define LOOK_EVERY_MS 500
#define SHRUNK_SHARE 8
#define SHRUNK_LEAST (16 << 20)

static uv_timer_t timer;
static bool is_due;

static void on_timer(UNUSED uv_timer_t *fired)
{
    is_due = true;
}

void put_back_note_memory(int64_t job, int64_t in_use)
{
    struct holding *holding = ledger_find(ledger, job);
    if (holding && holding->need.subject)
        ledger_note_memory(ledger, holding, in_use);
    is_due = true;
}

/* Whether the job has freed more than its worker would keep quiet about, so that a report is to
 * come. The quick count is never below a sample's, but it can be below a cgroup's. */
static bool has_shrunk(const struct holding *holding)
{
    if (holding->leaving || holding->memory_in_use < SHRUNK_LEAST || enforcement_scope())
        return false;
    struct usage now;
    return workers_usage_of_job(holding->job, &now) && now.processes < WORKERS_USAGE_PROCESSES &&
           now.memory < holding->memory_in_use - holding->memory_in_use / SHRUNK_SHARE;
}

/* On a busy machine a sample can be seconds old. */
static bool figures_are_current(void)
{
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link)
        if (has_shrunk(holding))
            return false;
    return true;
}

void put_back_review(void)
{
    static const struct event_details details = {
        .reason = "memory ran short, so it was put back, to run again with more reserved"};
    if (ledger->learned.count == 0 || engine->failure) {
        timer_stop(&timer);
        return;
    }
    if (!uv_is_active((uv_handle_t *)&timer))
        timer_start(&timer, on_timer, LOOK_EVERY_MS);
    if (!is_due)
        return;
    is_due = false;
    resources_measure_room();
    if (!ledger_victim(ledger) || !figures_are_current())
        return;
    for (struct holding *victim; (victim = ledger_victim(ledger));) {
        victim->leaving = true;
        jobs_apply_to(victim->job, EVENT_PUT_BACK, &details);
    }
}
