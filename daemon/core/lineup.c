#include "daemon/core/lineup.h"

#include <stdlib.h>

#include "daemon/core/checked.h"

struct lineup_party {
    struct turn_basis basis;
    struct ticket first, next;
    int64_t passed;
};

static void place(struct lineup *lineup, const struct turns *turns, uint32_t index)
{
    const struct lineup_party *own = &lineup->parties[index];
    ordered_set_add(&lineup->order,
                    turns_place(turns, &own->basis, own->passed,
                                turns->rules.kind == TURNS_NONE ? own->next : own->first, index));
}

/* Takes in the next party, unless it comes after `limit`. */
static void reach_party(struct lineup *lineup, const struct turns *turns,
                        const struct set_entry *limit)
{
    const struct party *party =
        turns_party_from(turns, lineup->count ? set_entry_next(lineup->reached) : SET_START);
    lineup->complete = !party;
    if (!party || (limit && set_entry_before(*limit, party->entry)))
        return;
    if (lineup->count == lineup->capacity) {
        lineup->capacity = 2 * lineup->capacity + 1;
        lineup->parties =
            checked(reallocarray(lineup->parties, lineup->capacity, sizeof(*lineup->parties)));
    }
    const struct ticket first = party_ticket(party, queue_after(&party->queue, TICKET_START));
    lineup->parties[lineup->count] =
        (struct lineup_party){turns_basis_of(turns, party), first, first, 0};
    lineup->reached = party->entry;
    place(lineup, turns, lineup->count++);
}

void lineup_complete(struct lineup *lineup, const struct turns *turns)
{
    while (!lineup->complete)
        reach_party(lineup, turns, NULL);
}

struct ticket lineup_next(struct lineup *lineup, const struct turns *turns)
{
    if (!lineup->complete)
        reach_party(lineup, turns, ordered_set_from(&lineup->order, SET_START));
    const struct set_entry *first = ordered_set_from(&lineup->order, SET_START);
    if (!first)
        return (struct ticket){0};
    const uint32_t index = entry_tag(first);
    struct lineup_party *own = &lineup->parties[index];
    const struct ticket ticket = own->next;
    const struct party *party = turns_party_of(turns, ticket);
    ordered_set_remove(&lineup->order, *first);
    own->next =
        party ? party_ticket(party, queue_after(&party->queue, ticket)) : (struct ticket){0};
    own->passed++;
    if (own->next.id)
        place(lineup, turns, index);
    return ticket;
}

void lineup_free(struct lineup *lineup)
{
    ordered_set_free(&lineup->order);
    free(lineup->parties);
    *lineup = (struct lineup){0};
}

/* How many of another party's jobs come before that place. */
static int64_t count_before(const struct turns *turns, const struct party *party,
                            struct set_entry limit)
{
    const struct turn_basis basis = turns_basis_of(turns, party);
    const struct ticket first = queue_after(&party->queue, TICKET_START);
    int64_t count = 0;
    for (int64_t end = queue_length(&party->queue); count < end;) {
        const int64_t middle = (count + end) / 2;
        if (set_entry_before(turns_place(turns, &basis, middle, first, 0), limit))
            count = middle + 1;
        else
            end = middle;
    }
    return count;
}

int64_t lineup_position(const struct turns *turns, struct ticket ticket)
{
    const struct party *own = turns_party_of(turns, ticket), *party;
    if (!own)
        return 1;
    const struct turn_basis basis = turns_basis_of(turns, own);
    const struct set_entry limit =
        turns_place(turns, &basis, queue_count_before(&own->queue, ticket),
                    queue_after(&own->queue, TICKET_START), 0);
    int64_t before = 0;
    TURNS_FOREACH (party, turns)
        before += party == own || turns->rules.kind == TURNS_NONE
                      ? queue_count_before(&party->queue, ticket)
                      : count_before(turns, party, limit);
    return 1 + before;
}
