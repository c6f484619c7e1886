#include "daemon/core/dispatcher.h"

#include <stdlib.h>

#include "daemon/core/shapes.h"

/* A job is in one of four sets, so that the victim of an eviction and the first job that needs
 * nothing are found without a search. Its entry is tagged with its shape. */
enum { EVICTABLE = 1, NEEDS = 2, SETS = 4 };

struct dispatcher {
    struct ordered_set jobs[SETS];
    struct ordered_set expected;
    struct ledger *ledger;
    struct shapes shapes;
    /* While the ledger has had no more than `changes`, no shape before `from` fits. */
    struct {
        int64_t changes, tried;
        struct set_entry from;
    } search;
};

struct dispatcher *dispatcher_new(struct ledger *ledger)
{
    struct dispatcher *dispatcher = calloc(1, sizeof(*dispatcher));
    if (!dispatcher)
        abort();
    dispatcher->ledger = ledger;
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    dispatcher_give_up_reservations(dispatcher);
    for (size_t set = 0; set < SETS; set++)
        ordered_set_free(&dispatcher->jobs[set]);
    ordered_set_free(&dispatcher->expected);
    shapes_free(&dispatcher->shapes);
    free(dispatcher);
}

void dispatcher_give_up_reservations(struct dispatcher *dispatcher)
{
    if (dispatcher->shapes.heads.count > 0)
        reservations_drop(dispatcher->ledger, dispatcher, 0);
}

/* The first job after `ticket` in the sets before `end`. */
static struct ticket first_after(const struct dispatcher *dispatcher, struct ticket ticket,
                                 size_t end)
{
    const struct set_entry from = ticket_entry(ticket, TICKET_TAG_LAST), *first = NULL;
    for (size_t set = 0; set < end; set++) {
        const struct set_entry *own = ordered_set_from(&dispatcher->jobs[set], from);
        first = own && (!first || set_entry_before(*own, *first)) ? own : first;
    }
    return entry_ticket(first);
}

struct ticket dispatcher_after(const struct dispatcher *dispatcher, struct ticket ticket)
{
    return first_after(dispatcher, ticket, SETS);
}

/* The number of the job's shape in this set of jobs with needs; 0 if it is not there. */
static uint32_t shape_in(const struct ordered_set *set, struct ticket ticket)
{
    const struct set_entry *entry = ordered_set_from(set, ticket_entry(ticket, 0));
    const struct ticket found = entry_ticket(entry);
    return entry && found.id == ticket.id && found.priority == ticket.priority ? entry_tag(entry)
                                                                               : 0;
}

const struct need *dispatcher_need(const struct dispatcher *dispatcher, struct ticket ticket)
{
    for (size_t set = NEEDS; set < SETS; set++) {
        const uint32_t shape = shape_in(&dispatcher->jobs[set], ticket);
        if (shape)
            return &dispatcher->shapes.by_number[shape]->need;
    }
    return NULL;
}

static enum wait_reason ask_gate(struct gate gate, struct ticket ticket)
{
    return gate.check ? gate.check(gate.context, ticket.id) : WAIT_NONE;
}

static bool resources_keep_back(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket, const struct need *need)
{
    struct ledger *ledger = dispatcher->ledger;
    return (need && reservations_obstacle(ledger, ticket, need).resource != NO_RESOURCE) ||
           (supply->last_worker && dispatcher->shapes.heads.count > 0 &&
            reservations_worker_kept_for(ledger, dispatcher, ticket));
}

enum wait_reason dispatcher_check(const struct dispatcher *dispatcher, const struct supply *supply,
                                  struct ticket ticket, const struct need *need)
{
    return resources_keep_back(dispatcher, supply, ticket, need) ? WAIT_RESOURCES
                                                                 : ask_gate(supply->gate, ticket);
}

/* If the shape's first job cannot start, that job may get a reservation. */
static bool try_shape(struct dispatcher *dispatcher, const struct set_entry *head)
{
    const struct ticket ticket = entry_ticket(head);
    const struct need *need = &dispatcher->shapes.by_number[entry_tag(head)]->need;
    const int64_t resource = reservations_obstacle(dispatcher->ledger, ticket, need).resource;
    if (resource == NO_RESOURCE)
        return true;
    reservations_consider(dispatcher->ledger, dispatcher, ticket, need, resource);
    dispatcher->search.changes = dispatcher->ledger->changes;
    dispatcher->search.from = (struct set_entry){head->key, head->id + 1};
    dispatcher->search.tried++;
    return false;
}

static struct ticket first_that_fits(struct dispatcher *dispatcher)
{
    const struct ticket plain = first_after(dispatcher, TICKET_START, NEEDS);
    if (dispatcher->shapes.heads.count == 0)
        return plain;
    if (dispatcher->search.changes != dispatcher->ledger->changes) {
        dispatcher->search.from = SET_START;
        dispatcher->search.tried = 0;
    }
    const struct set_entry end = ticket_entry(plain.id ? plain : TICKET_END, 0), *head = NULL;
    for (size_t left = 0; dispatcher->search.tried < DISPATCHER_SHAPES_TRIED; left--, head++) {
        if (left == 0)
            head = ordered_set_run(&dispatcher->shapes.heads, dispatcher->search.from, &left);
        if (!head || !set_entry_before(*head, end))
            break;
        if (try_shape(dispatcher, head))
            return entry_ticket(head);
    }
    return plain;
}

static bool may_start(const struct dispatcher *dispatcher, const struct supply *supply,
                      struct ticket ticket)
{
    return ticket.id &&
           !dispatcher_check(dispatcher, supply, ticket, dispatcher_need(dispatcher, ticket));
}

/* Nothing is kept for a job that could not use it. False if no job can start. */
static bool review_reservations(struct dispatcher *dispatcher, const struct supply *supply)
{
    const struct ticket first =
        entry_ticket(ordered_set_from(&dispatcher->shapes.heads, SET_START));
    if (first.id && supply->shortage)
        reservations_drop_fitting(dispatcher->ledger, dispatcher);
    if (!first.id || supply->shortage)
        return !supply->shortage;
    const bool stopped =
        ask_gate(supply->gate, first) >= (supply->slow_rate ? WAIT_RATE : WAIT_LOAD);
    if (stopped)
        dispatcher_give_up_reservations(dispatcher);
    return !stopped;
}

/* No job passes one that the gate keeps back. */
struct ticket dispatcher_next(struct dispatcher *dispatcher, const struct supply *supply)
{
    if (!review_reservations(dispatcher, supply))
        return (struct ticket){0};
    /* The search comes first in any case, since it makes the reservations. */
    const struct ticket first = first_that_fits(dispatcher);
    if (may_start(dispatcher, supply, supply->reserved))
        return supply->reserved;
    return may_start(dispatcher, supply, first) ? first : (struct ticket){0};
}

enum wait_reason dispatcher_why(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket)
{
    const struct need *need = dispatcher_need(dispatcher, ticket);
    const struct supply own = {.gate = supply->gate,
                               .last_worker = supply->last_worker && !supply->shortage};
    const enum wait_reason reason = dispatcher_check(dispatcher, &own, ticket, need);
    if (supply->shortage)
        return reason == WAIT_RESOURCES && supply->shortage >= WAIT_MAX_SIZE ? reason
                                                                             : supply->shortage;
    const enum wait_reason head =
        ask_gate(supply->gate, dispatcher_after(dispatcher, TICKET_START));
    return reason ? reason : head || !need ? head : WAIT_RESOURCES;
}

void dispatcher_add(struct dispatcher *dispatcher, struct ticket ticket, const struct need *need,
                    bool evictable)
{
    const uint32_t shape = need ? shapes_add(&dispatcher->shapes, ticket, need) : 0;
    const struct set_entry entry = ticket_entry(ticket, shape);
    ordered_set_add(&dispatcher->jobs[(need ? NEEDS : 0) | (evictable ? EVICTABLE : 0)], entry);
    if (need && set_entry_before(entry, dispatcher->search.from))
        dispatcher->search.changes = 0;
}

bool dispatcher_remove(struct dispatcher *dispatcher, struct ticket ticket)
{
    for (size_t set = 0; set < SETS; set++) {
        const uint32_t shape = set & NEEDS ? shape_in(&dispatcher->jobs[set], ticket) : 0;
        if (!ordered_set_remove(&dispatcher->jobs[set], ticket_entry(ticket, shape)))
            continue;
        if (shape) {
            reservations_drop(dispatcher->ledger, dispatcher, ticket.id);
            shapes_remove(&dispatcher->shapes, ticket, shape);
            dispatcher->search.changes = 0;
        }
        return true;
    }
    return false;
}

void dispatcher_refigure(struct dispatcher *dispatcher, int64_t subject,
                         int64_t (*figure_of)(int64_t subject))
{
    shapes_refigure(&dispatcher->shapes, subject, figure_of,
                    dispatcher->ledger->total[RESOURCE_MEMORY]);
    ledger_touch(dispatcher->ledger);
}

int64_t dispatcher_length(const struct dispatcher *dispatcher)
{
    size_t length = 0;
    for (size_t set = 0; set < SETS; set++)
        length += dispatcher->jobs[set].count;
    return (int64_t)length;
}

void dispatcher_expect(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_add(&dispatcher->expected, ticket_entry(ticket, 0));
}

void dispatcher_stop_expecting(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_remove(&dispatcher->expected, ticket_entry(ticket, 0));
}

/* Whether a job with a need can start depends on ends in other pools. */
struct ticket dispatcher_foresee(const struct dispatcher *dispatcher, struct gate gate,
                                 struct ticket ticket)
{
    const struct ticket next = dispatcher_after(dispatcher, ticket);
    const struct ticket expected = entry_ticket(ordered_set_from(&dispatcher->expected, SET_START));
    const bool certain = next.id && !(expected.id && ticket_before(expected, next)) &&
                         !dispatcher_need(dispatcher, next) && !ask_gate(gate, next);
    return certain ? next : (struct ticket){0};
}

int64_t dispatcher_position(const struct dispatcher *dispatcher, struct ticket ticket)
{
    size_t before = 0;
    for (size_t set = 0; set < SETS; set++)
        before += ordered_set_rank(&dispatcher->jobs[set], ticket_entry(ticket, 0));
    return 1 + (int64_t)before;
}

struct ticket dispatcher_victim(const struct dispatcher *dispatcher)
{
    struct ticket victim = {0};
    for (size_t set = EVICTABLE; set < SETS; set += NEEDS) {
        const struct ticket last = entry_ticket(ordered_set_last(&dispatcher->jobs[set]));
        const struct ticket oldest = entry_ticket(ordered_set_from(
            &dispatcher->jobs[set], ticket_entry((struct ticket){0, last.priority}, 0)));
        if (oldest.id && (!victim.id || oldest.priority < victim.priority ||
                          (oldest.priority == victim.priority && oldest.id < victim.id)))
            victim = oldest;
    }
    return victim;
}
