#include "daemon/core/turns.h"

#include <search.h>
#include <stdlib.h>

#include "daemon/core/checked.h"

/* How stale the place of a user whose jobs run may be. */
#define ADVANCE_EVERY_MS 20
/* More than any party's turn. */
#define ROUND (INT64_C(1) << 38)

static int compare_keys(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int compare_uids(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void free_party(void *party)
{
    queue_free(&((struct party *)party)->queue);
    free(party);
}

static void drop_parties(struct turns *turns)
{
    tdestroy(turns->by_key, free_party);
    turns->by_key = NULL;
    numbering_free(&turns->parties);
    ordered_set_free(&turns->order);
}

void turns_free(struct turns *turns)
{
    drop_parties(turns);
    tdestroy(turns->by_uid, free);
}

bool turns_are_divided(const struct turn_rules *rules)
{
    return rules->kind != TURNS_NONE || rules->running_most;
}

static int64_t key_of(const struct turns *turns, struct ticket ticket)
{
    if (!turns_are_divided(&turns->rules))
        return 0;
    return turns->rules.kind == TURNS_BATCH && ticket.batch ? -ticket.batch : ticket.user;
}

struct party *turns_party_of(const struct turns *turns, struct ticket ticket)
{
    const int64_t key = key_of(turns, ticket);
    struct party *const *found = tfind(&key, &turns->by_key, compare_keys);
    return found ? *found : NULL;
}

struct party *turns_party_from(const struct turns *turns, struct set_entry from)
{
    const struct set_entry *entry = ordered_set_from(&turns->order, from);
    return entry ? turns->parties.things[entry_tag(entry)] : NULL;
}

struct ticket party_ticket(const struct party *party, struct ticket ticket)
{
    ticket.user = party->user ? party->user->uid : 0;
    ticket.batch = party->batch;
    return ticket;
}

struct turn_basis turns_basis_of(const struct turns *turns, const struct party *party)
{
    return turns->rules.kind == TURNS_USER ? (struct turn_basis){.use = party->user->use}
                                           : (struct turn_basis){.turn = party->turn};
}

struct set_entry turns_place(const struct turns *turns, const struct turn_basis *basis,
                             int64_t jobs_before, struct ticket ticket, uint32_t tag)
{
    const int64_t older_first = ticket.id << TICKET_TAG_BITS | tag;
    if (turns->rules.kind == TURNS_NONE)
        return ticket_entry(ticket, tag);
    if (turns->rules.kind == TURNS_BATCH)
        return (struct set_entry){jobs_before * ROUND + basis->turn, older_first};
    struct recent_use use = basis->use;
    if (jobs_before > 0)
        recent_use_advance(&use, turns->now, turns->rules.half_life);
    return (struct set_entry){recent_use_level(&use, jobs_before, turns->rules.half_life),
                              older_first};
}

static void reorder(struct turns *turns, struct party *party)
{
    if (!party || !turns_are_divided(&turns->rules))
        return;
    const struct turn_basis basis = turns_basis_of(turns, party);
    const struct set_entry entry = turns_place(
        turns, &basis, 0, queue_after(&party->queue, TICKET_START), entry_tag(&party->entry));
    if (entry.key == party->entry.key && entry.id == party->entry.id)
        return;
    ordered_set_add(&turns->order, entry);
    ordered_set_remove(&turns->order, party->entry);
    party->entry = entry;
    turns->changes++;
}

bool turns_configure(struct turns *turns, const struct turn_rules *rules)
{
    const bool divides_anew = turns_are_divided(rules) != turns_are_divided(&turns->rules) ||
                              (rules->kind == TURNS_BATCH) != (turns->rules.kind == TURNS_BATCH) ||
                              rules->ignores_needs != turns->rules.ignores_needs;
    if (divides_anew)
        drop_parties(turns);
    turns->rules = *rules;
    turns->changes++;
    for (uint32_t number = 1; number <= turns->parties.count; number++)
        reorder(turns, turns->parties.things[number]);
    return divides_anew;
}

static void advance_user(struct turns *turns, struct pool_user *user)
{
    if (turns->rules.kind != TURNS_USER)
        return;
    if (turns->now)
        recent_use_advance(&user->use, turns->now, turns->rules.half_life);
    reorder(turns, turns_party_of(turns, (struct ticket){.user = user->uid}));
}

void turns_advance(struct turns *turns, int64_t now)
{
    turns->now = now;
    if (turns->rules.kind != TURNS_USER || llabs(now - turns->advanced_at) < ADVANCE_EVERY_MS)
        return;
    turns->advanced_at = now;
    struct pool_user *user;
    LIST_FOREACH (user, &turns->running_users, running_link)
        advance_user(turns, user);
}

struct pool_user *turns_find_user(const struct turns *turns, uint32_t uid)
{
    struct pool_user *const *found = tfind(&uid, &turns->by_uid, compare_uids);
    return found ? *found : NULL;
}

struct pool_user *turns_add_user(struct turns *turns, uint32_t uid)
{
    struct pool_user *user = turns_find_user(turns, uid);
    if (user)
        return user;
    user = checked(malloc(sizeof(*user)));
    *user = (struct pool_user){uid, .use.share = 1};
    checked(tsearch(user, &turns->by_uid, compare_uids));
    LIST_INSERT_HEAD(&turns->users, user, link);
    return user;
}

void turns_count_running(struct turns *turns, struct pool_user *user, int64_t cpus, int64_t sign)
{
    advance_user(turns, user);
    if (user->running == 0)
        LIST_INSERT_HEAD(&turns->running_users, user, running_link);
    user->running += sign;
    user->use.cpus += sign * cpus;
    if (user->running == 0)
        LIST_REMOVE(user, running_link);
    advance_user(turns, user);
    turns->changes += turns->rules.running_most != 0;
}

bool turns_is_at_limit(const struct turns *turns, const struct pool_user *user)
{
    return user && user->uid != 0 && turns->rules.running_most &&
           user->running >= turns->rules.running_most;
}

static struct party *add_party(struct turns *turns, struct ticket ticket)
{
    struct party *party = checked(malloc(sizeof(*party)));
    *party = (struct party){
        .key = key_of(turns, ticket),
        .user = turns_are_divided(&turns->rules) ? turns_add_user(turns, ticket.user) : NULL,
        .batch = turns->rules.kind == TURNS_BATCH ? ticket.batch : 0,
        .turn = turns->last_turn - 1,
        .entry = {0, numbering_add(&turns->parties, party)},
    };
    checked(tsearch(party, &turns->by_key, compare_keys));
    ordered_set_add(&turns->order, party->entry);
    turns->changes++;
    return party;
}

static void remove_party(struct turns *turns, struct party *party)
{
    ordered_set_remove(&turns->order, party->entry);
    numbering_remove(&turns->parties, entry_tag(&party->entry));
    tdelete(party, &turns->by_key, compare_keys);
    free_party(party);
    turns->changes++;
}

bool turns_add(struct turns *turns, struct ticket ticket, const struct need *need, bool evictable)
{
    struct party *party = turns_party_of(turns, ticket);
    party = party ? party : add_party(turns, ticket);
    const bool added = queue_add(&party->queue, ticket, need, evictable);
    reorder(turns, party);
    return added;
}

bool turns_remove(struct turns *turns, struct ticket ticket, bool starts)
{
    struct party *party = turns_party_of(turns, ticket);
    if (!party || !queue_remove(&party->queue, ticket))
        return false;
    if (starts && turns->rules.kind == TURNS_BATCH)
        party->turn = turns->last_turn += 2;
    if (starts && turns->rules.kind == TURNS_USER) {
        recent_use_advance(&party->user->use, turns->now, turns->rules.half_life);
        party->user->use.starts++;
    }
    if (queue_length(&party->queue) == 0)
        remove_party(turns, party);
    else
        reorder(turns, party);
    return true;
}

bool turns_tries_first(const struct turns *turns, struct ticket a, struct ticket b)
{
    const struct party *first = turns_party_of(turns, a), *second = turns_party_of(turns, b);
    if (first == second)
        return ticket_before(a, b);
    const struct pool_user *user = turns_find_user(turns, b.user);
    const struct turn_basis basis = {user ? user->use : (struct recent_use){.share = 1},
                                     turns->last_turn - 1};
    return set_entry_before(first->entry,
                            second ? second->entry : turns_place(turns, &basis, 0, b, 0));
}
