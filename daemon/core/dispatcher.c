#include "daemon/core/dispatcher.h"

#include <stdlib.h>

#include "daemon/core/ordered_set.h"

/* Two sets, so that the victim of an eviction is found without a search. */
struct dispatcher {
    struct ordered_set evictable, kept;
    struct ordered_set expected;
};

struct dispatcher *dispatcher_new(void)
{
    struct dispatcher *dispatcher = calloc(1, sizeof(*dispatcher));
    if (!dispatcher)
        abort();
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    ordered_set_free(&dispatcher->evictable);
    ordered_set_free(&dispatcher->kept);
    ordered_set_free(&dispatcher->expected);
    free(dispatcher);
}

static enum wait_reason ask_gate(const struct supply *supply, struct ticket ticket)
{
    return supply->gate.check ? supply->gate.check(supply->gate.context, ticket.id) : WAIT_NONE;
}

/* No job passes one that the gate keeps back. */
struct ticket dispatcher_next(const struct dispatcher *dispatcher, const struct supply *supply)
{
    if (supply->shortage)
        return (struct ticket){0};
    const struct ticket next =
        supply->reserved.id ? supply->reserved : dispatcher_after(dispatcher, TICKET_START);
    return next.id && !ask_gate(supply, next) ? next : (struct ticket){0};
}

enum wait_reason dispatcher_why(const struct dispatcher *dispatcher, const struct supply *supply,
                                struct ticket ticket)
{
    const enum wait_reason own = supply->shortage ? supply->shortage : ask_gate(supply, ticket);
    return own ? own : ask_gate(supply, dispatcher_after(dispatcher, TICKET_START));
}

static struct set_entry entry_of(struct ticket ticket)
{
    return (struct set_entry){-(int64_t)ticket.priority, ticket.id};
}

static struct ticket ticket_of(const struct set_entry *entry)
{
    return entry ? (struct ticket){entry->id, (int32_t)-entry->key} : (struct ticket){0};
}

void dispatcher_add(struct dispatcher *dispatcher, struct ticket ticket, bool evictable)
{
    ordered_set_add(evictable ? &dispatcher->evictable : &dispatcher->kept, entry_of(ticket));
}

bool dispatcher_remove(struct dispatcher *dispatcher, struct ticket ticket)
{
    return ordered_set_remove(&dispatcher->evictable, entry_of(ticket)) ||
           ordered_set_remove(&dispatcher->kept, entry_of(ticket));
}

int64_t dispatcher_length(const struct dispatcher *dispatcher)
{
    return (int64_t)(dispatcher->evictable.count + dispatcher->kept.count);
}

struct ticket dispatcher_after(const struct dispatcher *dispatcher, struct ticket ticket)
{
    struct set_entry from = entry_of(ticket);
    from.id++;
    const struct set_entry *evictable = ordered_set_from(&dispatcher->evictable, from);
    const struct set_entry *kept = ordered_set_from(&dispatcher->kept, from);
    return ticket_of(!kept || (evictable && set_entry_before(*evictable, *kept)) ? evictable
                                                                                 : kept);
}

void dispatcher_expect(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_add(&dispatcher->expected, entry_of(ticket));
}

void dispatcher_stop_expecting(struct dispatcher *dispatcher, struct ticket ticket)
{
    ordered_set_remove(&dispatcher->expected, entry_of(ticket));
}

struct ticket dispatcher_foresee(const struct dispatcher *dispatcher, struct gate gate,
                                 struct ticket ticket)
{
    const struct ticket next = dispatcher_after(dispatcher, ticket);
    const struct ticket expected = ticket_of(ordered_set_from(&dispatcher->expected, SET_START));
    if (!next.id || (expected.id && ticket_before(expected, next)))
        return (struct ticket){0};
    return dispatcher_next(dispatcher, &(struct supply){WAIT_NONE, next, gate});
}

int64_t dispatcher_position(const struct dispatcher *dispatcher, struct ticket ticket)
{
    return 1 + (int64_t)(ordered_set_rank(&dispatcher->evictable, entry_of(ticket)) +
                         ordered_set_rank(&dispatcher->kept, entry_of(ticket)));
}

struct ticket dispatcher_victim(const struct dispatcher *dispatcher)
{
    const struct set_entry *last = ordered_set_last(&dispatcher->evictable);
    return ticket_of(
        last ? ordered_set_from(&dispatcher->evictable, (struct set_entry){last->key, 0}) : NULL);
}
