#include "daemon/core/reservations.h"

#include <stdlib.h>

#include "daemon/core/spare.h"

struct reservation {
    TAILQ_ENTRY(reservation) link; /* in the order of their tickets */
    const void *queue;
    struct ticket ticket;
    const struct need *need;
    int64_t resource; /* the one that last kept it back */
    /* As of the latest plan(): */
    bool in_force;
    struct spare spare;
};

#define FOREACH_BEFORE(each, ledger, limit)                                                        \
    for (struct reservation *each = TAILQ_FIRST(&(ledger)->reservations);                          \
         each && ticket_before(each->ticket, limit); each = TAILQ_NEXT(each, link))

static bool waits_behind_another(const struct ledger *ledger, const struct reservation *own)
{
    FOREACH_BEFORE (other, ledger, own->ticket)
        if (other->in_force && need_amount(own->need, other->resource))
            return true;
    return false;
}

/* A job that waits for others may be waiting for one that the reservation would keep back. */
static bool needs_end_of_waiting_job(const struct ledger *ledger, const struct need *need)
{
    for (const struct portion *part = need->parts; part < need->parts + need->count; part++) {
        int64_t room = ledger->total[part->resource];
        const struct holding *holding;
        TAILQ_FOREACH (holding, &ledger->holdings, link)
            if (holding->waits)
                room -= spare_rounded(part->resource, need_amount(&holding->need, part->resource));
        if (room < part->amount)
            return true;
    }
    return false;
}

static void plan(struct ledger *ledger)
{
    if (ledger->planned == ledger->changes)
        return;
    ledger->planned = ledger->changes;
    FOREACH_BEFORE (each, ledger, TICKET_END) {
        const int64_t lacking = ledger_lacks(ledger, each->need);
        each
        ->resource = lacking == NO_RESOURCE ? each
        ->resource : lacking;
        each
        ->in_force =
            !waits_behind_another(ledger, each) && !needs_end_of_waiting_job(ledger, each->need);
        if (each->in_force)
            spare_find(ledger, each->need, &each->spare);
    }
}

/* The resource by which a job that starts now would delay the reserved one, or NO_RESOURCE. */
static int64_t delays(const struct ledger *ledger, const struct reservation *reservation,
                      const struct need *need)
{
    const struct spare *spare = &reservation->spare;
    if (!reservation->in_force ||
        (spare->at != NEVER_ENDS && need->duration <= spare->at - ledger->now))
        return NO_RESOURCE;
    for (int64_t i = reservation->need->count; i-- > 0;) {
        const int64_t resource = reservation->need->parts[i].resource;
        if (spare_rounded(resource, need_amount(need, resource)) > spare->amounts[i])
            return resource;
    }
    return NO_RESOURCE;
}

struct obstacle reservations_obstacle(struct ledger *ledger, struct ticket ticket,
                                      const struct need *need)
{
    const int64_t lacking = ledger_lacks(ledger, need);
    if (lacking != NO_RESOURCE)
        return (struct obstacle){lacking, 0};
    plan(ledger);
    FOREACH_BEFORE (each, ledger, ticket) {
        const int64_t resource = delays(ledger, each, need);
        if (resource != NO_RESOURCE)
            return (struct obstacle)
            {
                resource, each
                ->ticket.id
            };
    }
    return (struct obstacle){NO_RESOURCE, 0};
}

static void drop(struct ledger *ledger, struct reservation *reservation)
{
    TAILQ_REMOVE(&ledger->reservations, reservation, link);
    free(reservation);
    ledger_touch(ledger);
}

static void add(struct ledger *ledger, const struct reservation *model)
{
    struct reservation *added = malloc(sizeof(*added)), *after = NULL;
    if (!added)
        abort();
    *added = *model;
    for (struct reservation *each = TAILQ_FIRST(&ledger->reservations), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (ticket_before(each->ticket, added->ticket))
            after = each;
        else if (each->queue == added->queue && need_amount(each->need, added->resource))
            drop(ledger, each);
    }
    if (after)
        TAILQ_INSERT_AFTER(&ledger->reservations, after, added, link);
    else
        TAILQ_INSERT_HEAD(&ledger->reservations, added, link);
    ledger_touch(ledger);
}

void reservations_consider(struct ledger *ledger, const void *queue, struct ticket ticket,
                           const struct need *need, int64_t resource)
{
    const struct ticket next = {ticket.id + 1, ticket.priority};
    FOREACH_BEFORE (each, ledger, next)
        if (each->queue == queue && need_amount(need, each->resource))
            return;
    if (ledger_never_has(ledger, need) == NO_RESOURCE)
        add(ledger, &(struct reservation){
                        .queue = queue, .ticket = ticket, .need = need, .resource = resource});
}

void reservations_drop(struct ledger *ledger, const void *queue, int64_t job)
{
    for (struct reservation *each = TAILQ_FIRST(&ledger->reservations), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->queue == queue && (!job || each->ticket.id == job))
            drop(ledger, each);
    }
}

bool reservations_find(struct ledger *ledger, int64_t job, int64_t *at)
{
    plan(ledger);
    FOREACH_BEFORE (each, ledger, TICKET_END) {
        *at = each
        ->spare.at;
        if (each->ticket.id == job)
            return each
        ->in_force;
    }
    return false;
}

int64_t reservations_worker_kept_for(struct ledger *ledger, const void *queue, struct ticket ticket)
{
    plan(ledger);
    FOREACH_BEFORE (each, ledger, ticket) {
        if (each->queue != queue || !each->in_force)
            continue;
        const struct holding *holding;
        TAILQ_FOREACH (holding, &ledger->holdings, link)
            if (holding->queue != queue && need_amount(&holding->need, each->resource))
                return each
        ->ticket.id;
    }
    return 0;
}
