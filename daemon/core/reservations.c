#include "daemon/core/reservations.h"

#include <stdlib.h>

#include "daemon/core/checked.h"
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

#define FOREACH_BEFORE(entry, ledger, limit)                                                       \
    for (struct reservation *entry = TAILQ_FIRST(&(ledger)->reservations);                         \
         entry && ticket_before(entry->ticket, limit); entry = TAILQ_NEXT(entry, link))

static bool waits_behind_another(const struct ledger *ledger, const struct reservation *own)
{
    FOREACH_BEFORE (other, ledger, own->ticket)
        if (other->in_force && need_amount(own->need, other->resource))
            return true;
    return false;
}

static void plan(struct ledger *ledger)
{
    if (ledger->planned == ledger->changes)
        return;
    ledger->planned = ledger->changes;
    FOREACH_BEFORE (entry, ledger, TICKET_END) {
        const int64_t lacking = ledger_lacks(ledger, entry->need);
        entry->resource = lacking == NO_RESOURCE ? entry->resource : lacking;
        entry->in_force = !waits_behind_another(ledger, entry) &&
                          ledger_never_has(ledger, entry->need) == NO_RESOURCE;
        if (entry->in_force)
            spare_find(ledger, entry->need, &entry->spare);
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
    FOREACH_BEFORE (entry, ledger, ticket) {
        const int64_t resource = delays(ledger, entry, need);
        if (resource != NO_RESOURCE)
            return (struct obstacle){resource, entry->ticket.id};
    }
    return (struct obstacle){NO_RESOURCE, 0};
}

bool reservations_passed_by(struct ledger *ledger, struct ticket ticket, const struct need *need)
{
    plan(ledger);
    FOREACH_BEFORE (entry, ledger, ticket)
        if (entry->in_force && entry->spare.at != NEVER_ENDS && need_amount(need, entry->resource))
            return true;
    return false;
}

static void drop(struct ledger *ledger, struct reservation *reservation)
{
    TAILQ_REMOVE(&ledger->reservations, reservation, link);
    free(reservation);
    ledger_touch(ledger);
}

static void add(struct ledger *ledger, const struct reservation *model)
{
    struct reservation *added = checked(malloc(sizeof(*added))), *after = NULL;
    *added = *model;
    for (struct reservation *entry = TAILQ_FIRST(&ledger->reservations), *next; entry;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (ticket_before(entry->ticket, added->ticket))
            after = entry;
        else if (entry->queue == added->queue && need_amount(entry->need, added->resource))
            drop(ledger, entry);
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
    const struct ticket next = {ticket.id + 1, .priority = ticket.priority};
    FOREACH_BEFORE (entry, ledger, next)
        if (entry->queue == queue && need_amount(need, entry->resource))
            return;
    if (ledger_never_has(ledger, need) == NO_RESOURCE)
        add(ledger, &(struct reservation){
                        .queue = queue, .ticket = ticket, .need = need, .resource = resource});
}

void reservations_drop(struct ledger *ledger, const void *queue, int64_t job)
{
    for (struct reservation *entry = TAILQ_FIRST(&ledger->reservations), *next; entry;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->queue == queue && (!job || entry->ticket.id == job))
            drop(ledger, entry);
    }
}

void reservations_drop_if(struct ledger *ledger, const void *queue, reservation_test *test)
{
    for (struct reservation *entry = TAILQ_FIRST(&ledger->reservations), *next; entry;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->queue == queue && test(queue, entry->ticket, entry->need))
            drop(ledger, entry);
    }
}

bool reservations_find(struct ledger *ledger, int64_t job, int64_t *at)
{
    plan(ledger);
    FOREACH_BEFORE (entry, ledger, TICKET_END) {
        *at = entry->spare.at;
        if (entry->ticket.id == job)
            return entry->in_force;
    }
    return false;
}

int64_t reservations_worker_kept_for(struct ledger *ledger, const void *queue, struct ticket ticket)
{
    plan(ledger);
    FOREACH_BEFORE (entry, ledger, ticket) {
        if (entry->queue != queue || !entry->in_force)
            continue;
        const struct holding *holding;
        TAILQ_FOREACH (holding, &ledger->holdings, link)
            if (holding->queue != queue && need_amount(&holding->need, entry->resource))
                return entry->ticket.id;
    }
    return 0;
}
