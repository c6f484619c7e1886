#include "daemon/core/dispatcher.h"

#include <stdlib.h>

#include "daemon/core/checked.h"

struct dispatcher {
    struct turns turns;
    int64_t length, with_needs;
    struct ordered_set expected;
    struct ledger *ledger;
    /* Reservations go by tickets, and turns do not. So a queue with turns has only this job's. */
    struct ticket reserving;
    /* While neither the ledger nor the turns have changed, no job fits before this party's `from`.
     */
    struct search {
        int64_t changes, turn_changes, tried;
        struct set_entry party, from;
        bool has_reserved;
    } search;
};

struct dispatcher *dispatcher_new(struct ledger *ledger)
{
    struct dispatcher *dispatcher = checked(calloc(1, sizeof(*dispatcher)));
    dispatcher->ledger = ledger;
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    dispatcher_give_up_reservations(dispatcher);
    turns_free(&dispatcher->turns);
    ordered_set_free(&dispatcher->expected);
    free(dispatcher);
}

struct turns *dispatcher_turns(struct dispatcher *dispatcher)
{
    return &dispatcher->turns;
}

void dispatcher_give_up_reservations(struct dispatcher *dispatcher)
{
    if (dispatcher->with_needs)
        reservations_drop(dispatcher->ledger, dispatcher, 0);
    dispatcher->reserving.id = 0;
}

bool dispatcher_configure(struct dispatcher *dispatcher, const struct turn_rules *rules)
{
    if (turns_are_divided(rules) || turns_are_divided(&dispatcher->turns.rules) ||
        rules->ignores_needs)
        dispatcher_give_up_reservations(dispatcher);
    const bool emptied = turns_configure(&dispatcher->turns, rules);
    if (emptied)
        dispatcher->length = dispatcher->with_needs = 0;
    return emptied;
}

struct ticket dispatcher_after(const struct dispatcher *dispatcher, struct ticket ticket)
{
    struct ticket first = {0};
    const struct party *party;
    TURNS_FOREACH (party, &dispatcher->turns) {
        const struct ticket own = queue_after(&party->queue, ticket);
        if (own.id && (!first.id || ticket_before(own, first)))
            first = party_ticket(party, own);
    }
    return first;
}

const struct need *dispatcher_need(const struct dispatcher *dispatcher, struct ticket ticket)
{
    const struct party *party =
        dispatcher->with_needs ? turns_party_of(&dispatcher->turns, ticket) : NULL;
    return party ? queue_need(&party->queue, ticket) : NULL;
}

static enum wait_reason ask_gate(struct gate gate, struct ticket ticket)
{
    return gate.check ? gate.check(gate.context, ticket.id) : WAIT_NONE;
}

static struct ticket head_of(const struct dispatcher *dispatcher)
{
    const struct party *party = turns_party_from(&dispatcher->turns, SET_START);
    return party ? queue_after(&party->queue, TICKET_START) : (struct ticket){0};
}

bool dispatcher_is_at_limit(const struct dispatcher *dispatcher, struct ticket ticket)
{
    const struct turns *turns = &dispatcher->turns;
    return turns->rules.running_most &&
           turns_is_at_limit(turns, turns_find_user(turns, ticket.user));
}

/* The job's own ticket, or the nearest that is on the right side of the queue's reservation. */
struct ticket dispatcher_seniority(const struct dispatcher *dispatcher, struct ticket ticket)
{
    const struct ticket reserving = dispatcher->reserving;
    if (!reserving.id)
        return ticket;
    const bool behind = turns_tries_first(&dispatcher->turns, reserving, ticket);
    return behind == ticket_before(reserving, ticket)
               ? ticket
               : (struct ticket){reserving.id + behind, .priority = reserving.priority};
}

static bool resources_keep_back(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket, const struct need *need)
{
    struct ledger *ledger = dispatcher->ledger;
    ticket = dispatcher_seniority(dispatcher, ticket);
    return (need && reservations_obstacle(ledger, ticket, need).resource != NO_RESOURCE) ||
           (supply->last_worker && dispatcher->with_needs &&
            reservations_worker_kept_for(ledger, dispatcher, ticket));
}

enum wait_reason dispatcher_check(const struct dispatcher *dispatcher, const struct supply *supply,
                                  struct ticket ticket, const struct need *need)
{
    if (!supply->lent && dispatcher_is_at_limit(dispatcher, ticket))
        return WAIT_CEILING;
    return resources_keep_back(dispatcher, supply, ticket, need) ? WAIT_RESOURCES
                                                                 : ask_gate(supply->gate, ticket);
}

static void consider_reservation(struct dispatcher *dispatcher, struct ticket ticket,
                                 const struct need *need, int64_t resource)
{
    if (dispatcher->turns.rules.kind != TURNS_NONE) {
        if (dispatcher->search.has_reserved ||
            ledger_never_has(dispatcher->ledger, need) != NO_RESOURCE)
            return;
        if (dispatcher->reserving.id != ticket.id)
            dispatcher_give_up_reservations(dispatcher);
        dispatcher->reserving = ticket;
        dispatcher->search.has_reserved = true;
    }
    reservations_consider(dispatcher->ledger, dispatcher, ticket, need, resource);
}

/* If the shape's first job cannot start, that job may get a reservation. */
static bool try_shape(struct dispatcher *dispatcher, const struct party *party,
                      const struct set_entry *head)
{
    const struct ticket ticket = party_ticket(party, entry_ticket(head));
    const struct need *need = shapes_need(&party->queue.shapes, entry_tag(head));
    int64_t resource = ledger_lacks(dispatcher->ledger, need);
    if (resource == NO_RESOURCE)
        resource = reservations_obstacle(dispatcher->ledger,
                                         dispatcher_seniority(dispatcher, ticket), need)
                       .resource;
    if (resource == NO_RESOURCE)
        return true;
    consider_reservation(dispatcher, ticket, need, resource);
    dispatcher->search.changes = dispatcher->ledger->changes;
    dispatcher->search.from = set_entry_next(*head);
    dispatcher->search.tried++;
    return false;
}

static struct ticket search_party(struct dispatcher *dispatcher, const struct party *party)
{
    if (turns_is_at_limit(&dispatcher->turns, party->user))
        return (struct ticket){0};
    const struct ticket plain = queue_first_plain(&party->queue);
    const struct set_entry end = ticket_entry(plain.id ? plain : TICKET_END, 0), *head = NULL;
    for (size_t left = 0; dispatcher->search.tried < DISPATCHER_SHAPES_TRIED; left--, head++) {
        if (left == 0)
            head = ordered_set_run(&party->queue.shapes.heads, dispatcher->search.from, &left);
        if (!head || !set_entry_before(*head, end))
            break;
        if (try_shape(dispatcher, party, head))
            return party_ticket(party, entry_ticket(head));
    }
    return party_ticket(party, plain);
}

static const struct party *next_party(struct dispatcher *dispatcher, const struct party *party)
{
    struct search *search = &dispatcher->search;
    search->party = set_entry_next(party->entry);
    search->from = SET_START;
    search->tried = 0;
    return turns_party_from(&dispatcher->turns, search->party);
}

/* With no turns, a later party may have an earlier job that fits. */
static struct ticket improve_on(struct dispatcher *dispatcher, const struct party *party,
                                struct ticket best)
{
    const struct search reached = dispatcher->search;
    while ((party = next_party(dispatcher, party)) &&
           ticket_before(entry_ticket(&party->entry), best)) {
        const struct ticket own = search_party(dispatcher, party);
        best = own.id && ticket_before(own, best) ? own : best;
    }
    dispatcher->search = reached;
    return best;
}

static struct ticket first_that_fits(struct dispatcher *dispatcher)
{
    const struct turns *turns = &dispatcher->turns;
    struct search *search = &dispatcher->search;
    const int64_t changes = dispatcher->with_needs ? dispatcher->ledger->changes : 0;
    if (search->changes != changes || search->turn_changes != turns->changes)
        *search = (struct search){changes, turns->changes, .party = SET_START, .from = SET_START};
    for (const struct party *party = turns_party_from(turns, search->party); party;
         party = next_party(dispatcher, party)) {
        const struct ticket found = search_party(dispatcher, party);
        if (!party->user || (found.id && turns->rules.kind != TURNS_NONE))
            return found;
        if (found.id)
            return improve_on(dispatcher, party, found);
    }
    return (struct ticket){0};
}

static bool is_of_user_at_limit(const void *queue, struct ticket ticket,
                                __attribute__((unused)) const struct need *need)
{
    return dispatcher_is_at_limit(queue, ticket);
}

static bool fits_already(const void *queue, __attribute__((unused)) struct ticket ticket,
                         const struct need *need)
{
    return ledger_lacks(((const struct dispatcher *)queue)->ledger, need) == NO_RESOURCE;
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
    if (dispatcher->with_needs && dispatcher->turns.rules.running_most)
        reservations_drop_if(dispatcher->ledger, dispatcher, is_of_user_at_limit);
    if (dispatcher->reserving.id && dispatcher_is_at_limit(dispatcher, dispatcher->reserving))
        dispatcher->reserving.id = 0;
    if (dispatcher->with_needs && supply->shortage)
        reservations_drop_if(dispatcher->ledger, dispatcher, fits_already);
    if (!dispatcher->with_needs || supply->shortage)
        return !supply->shortage;
    const bool stopped =
        ask_gate(supply->gate, head_of(dispatcher)) >= (supply->slow_rate ? WAIT_RATE : WAIT_LOAD);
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
    const bool is_its_own = reason == WAIT_RESOURCES || reason == WAIT_CEILING;
    if (supply->shortage)
        return is_its_own && supply->shortage >= WAIT_MAX_SIZE ? reason : supply->shortage;
    const enum wait_reason head = ask_gate(supply->gate, head_of(dispatcher));
    return reason ? reason : head || !need ? head : WAIT_RESOURCES;
}

void dispatcher_add(struct dispatcher *dispatcher, struct ticket ticket, const struct need *need,
                    bool evictable)
{
    const bool added = turns_add(&dispatcher->turns, ticket, need, evictable);
    dispatcher->length += added;
    dispatcher->with_needs += need && added;
    if (turns_are_divided(&dispatcher->turns.rules) ||
        (need && set_entry_before(ticket_entry(ticket, 0), dispatcher->search.from)))
        dispatcher->search.changes = -1;
}

static bool remove_job(struct dispatcher *dispatcher, struct ticket ticket, bool starts)
{
    if (dispatcher_need(dispatcher, ticket)) {
        reservations_drop(dispatcher->ledger, dispatcher, ticket.id);
        dispatcher->with_needs--;
        dispatcher->search.changes = -1;
    }
    if (dispatcher->reserving.id == ticket.id)
        dispatcher->reserving.id = 0;
    const bool removed = turns_remove(&dispatcher->turns, ticket, starts);
    dispatcher->length -= removed;
    return removed;
}

bool dispatcher_remove(struct dispatcher *dispatcher, struct ticket ticket)
{
    return remove_job(dispatcher, ticket, false);
}

void dispatcher_take(struct dispatcher *dispatcher, struct ticket ticket)
{
    remove_job(dispatcher, ticket, true);
}

void dispatcher_refigure(struct dispatcher *dispatcher, int64_t subject,
                         int64_t (*figure_of)(int64_t subject))
{
    struct party *party;
    TURNS_FOREACH (party, &dispatcher->turns)
        shapes_refigure(&party->queue.shapes, subject, figure_of,
                        dispatcher->ledger->total[RESOURCE_MEMORY]);
    ledger_touch(dispatcher->ledger);
}

int64_t dispatcher_length(const struct dispatcher *dispatcher)
{
    return dispatcher->length;
}

void dispatcher_expect(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_add(&dispatcher->expected, ticket_entry(ticket, 0));
}

void dispatcher_stop_expecting(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_remove(&dispatcher->expected, ticket_entry(ticket, 0));
}

/* Whether a job with a need can start depends on ends in other pools. Among users, whose turn it is
 * depends on how long their jobs take. */
bool dispatcher_is_certain(const struct dispatcher *dispatcher, struct gate gate,
                           struct ticket ticket)
{
    const struct turns *turns = &dispatcher->turns;
    const struct ticket expected = entry_ticket(ordered_set_from(&dispatcher->expected, SET_START));
    if (expected.id && (turns_are_divided(&turns->rules) || ticket_before(expected, ticket)))
        return false;
    if (turns->order.count > 1 && (turns->rules.kind == TURNS_USER || turns->rules.running_most))
        return false;
    return !dispatcher_need(dispatcher, ticket) && !ask_gate(gate, ticket);
}

struct ticket dispatcher_victim(const struct dispatcher *dispatcher)
{
    struct ticket victim = {0};
    int64_t most = 0;
    const struct party *party;
    TURNS_FOREACH (party, &dispatcher->turns) {
        const struct ticket own = queue_victim(&party->queue);
        const int64_t length =
            dispatcher->turns.rules.kind == TURNS_NONE ? 1 : queue_length(&party->queue);
        if (own.id && (length > most || (length == most && ticket_goes_sooner(own, victim)))) {
            most = length;
            victim = party_ticket(party, own);
        }
    }
    return victim;
}

bool dispatcher_makes_way(const struct dispatcher *dispatcher, struct ticket victim,
                          struct ticket newcomer)
{
    const struct turns *turns = &dispatcher->turns;
    return victim.priority <= newcomer.priority ||
           (turns->rules.kind != TURNS_NONE &&
            turns_party_of(turns, victim) != turns_party_of(turns, newcomer));
}
