#include "daemon/engine/put_back.h"

#include "daemon/engine/context.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/resources.h"

/* While such jobs run, since other programs may take memory too. */
#define LOOK_EVERY_MS 500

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
    for (struct holding *victim; (victim = ledger_victim(ledger));) {
        victim->leaving = true;
        jobs_apply_to(victim->job, EVENT_PUT_BACK, &details);
    }
}
