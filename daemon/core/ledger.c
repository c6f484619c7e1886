#include "daemon/core/ledger.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/checked.h"

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){.learned_room = INT64_MAX, .changes = 1};
    TAILQ_INIT(&ledger->holdings);
    TAILQ_INIT(&ledger->reservations);
}

void ledger_clear(struct ledger *ledger)
{
    for (struct holding *holding = TAILQ_FIRST(&ledger->holdings), *next; holding; holding = next) {
        next = TAILQ_NEXT(holding, link);
        ledger_release(ledger, holding);
    }
}

void holding_count_cards(const struct holding *holding, int64_t held[CARDS_MOST], int64_t sign)
{
    for (uint64_t cards = holding->cards; cards; cards &= cards - 1)
        held[__builtin_ctzll(cards)] +=
            sign * MIN(need_amount(&holding->need, RESOURCE_GPUS), WHOLE_CARD);
}

void ledger_count(struct ledger *ledger, const struct holding *holding, int64_t sign)
{
    const struct need *need = &holding->need;
    for (int64_t i = 0; i < need->count; i++)
        ledger->held[need->parts[i].resource] += sign * need->parts[i].amount;
    holding_count_cards(holding, ledger->card_held, sign);
    if (need->subject) {
        ledger->learned.count += sign;
        ledger->learned.reserved += sign * need->parts[0].amount;
        ledger->learned.used += sign * holding->memory_in_use;
    }
}

int64_t holding_ends_at(const struct holding *holding)
{
    const int64_t duration = holding->need.duration;
    return duration == NEVER_ENDS ? NEVER_ENDS : holding->started_at + duration;
}

void ledger_hold(struct ledger *ledger, const struct holding *holding)
{
    struct holding *copy = checked(malloc(sizeof(*copy)));
    *copy = *holding;
    struct holding *before = TAILQ_LAST(&ledger->holdings, holdings);
    while (before && holding_ends_at(before) > holding_ends_at(copy))
        before = TAILQ_PREV(before, holdings, link);
    if (before)
        TAILQ_INSERT_AFTER(&ledger->holdings, before, copy, link);
    else
        TAILQ_INSERT_HEAD(&ledger->holdings, copy, link);
    ledger_count(ledger, copy, 1);
    ledger_touch(ledger);
}

void ledger_release(struct ledger *ledger, struct holding *holding)
{
    ledger_count(ledger, holding, -1);
    TAILQ_REMOVE(&ledger->holdings, holding, link);
    free(holding);
    ledger_touch(ledger);
}

struct holding *ledger_find(const struct ledger *ledger, int64_t job)
{
    struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link)
        if (holding->job == job)
            return holding;
    return NULL;
}

void ledger_note_memory(struct ledger *ledger, struct holding *holding, int64_t in_use)
{
    ledger_count(ledger, holding, -1);
    holding->memory_in_use = in_use;
    ledger_count(ledger, holding, 1);
    ledger_touch(ledger);
}

int64_t ledger_free(const struct ledger *ledger, const struct need *need, int64_t resource)
{
    const int64_t unheld = ledger->total[resource] - ledger->held[resource];
    if (resource != RESOURCE_MEMORY || ledger->learned.count == 0)
        return unheld;
    const int64_t taken = MAX(ledger->learned.reserved, ledger->learned.used);
    const int64_t left = unheld + ledger->learned.reserved - taken;
    return need->subject ? MIN(left, ledger->learned_room - taken) : left;
}

uint64_t ledger_choose_cards(const struct ledger *ledger, const int64_t held[CARDS_MOST],
                             int64_t amount)
{
    const int64_t count = ledger->total[RESOURCE_GPUS] / WHOLE_CARD;
    uint64_t chosen = 0;
    int64_t fullest = -1, missing = amount;
    for (int64_t card = 0; card < count && missing > 0; card++) {
        if (amount >= WHOLE_CARD && held[card] == 0) {
            chosen |= UINT64_C(1) << card;
            missing -= WHOLE_CARD;
        } else if (held[card] + amount <= WHOLE_CARD && held[card] > fullest) {
            chosen = UINT64_C(1) << card;
            fullest = held[card];
        }
    }
    return amount < WHOLE_CARD || missing <= 0 ? chosen : 0;
}

/* A job may hold a card that has left the config, so GPUs are judged card by card alone. */
int64_t ledger_lacks(const struct ledger *ledger, const struct need *need)
{
    for (const struct portion *part = need->parts + need->count; part-- > need->parts;)
        if (part->resource == RESOURCE_GPUS
                ? !ledger_choose_cards(ledger, ledger->card_held, part->amount)
                : part->amount > ledger_free(ledger, need, part->resource))
            return part->resource;
    return NO_RESOURCE;
}

int64_t ledger_never_has(const struct ledger *ledger, const struct need *need)
{
    for (int64_t i = need->count; i-- > 0;)
        if (need->parts[i].amount > ledger->total[need->parts[i].resource])
            return need->parts[i].resource;
    return NO_RESOURCE;
}

/* One that runs alone, or has reserved all that there is, would gain nothing by starting again.
 * While memory is lent it is counted twice, so only the machine's own shortage tells. */
struct holding *ledger_victim(const struct ledger *ledger)
{
    const int64_t total = ledger->total[RESOURCE_MEMORY];
    struct holding *youngest = NULL, *holding;
    int64_t used = 0, holders = 0, room = total;
    bool lent = false;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        const int64_t memory = need_amount(&holding->need, RESOURCE_MEMORY);
        if (!memory || holding->leaving)
            continue;
        holders++;
        lent |= holding->sponsored;
        room -= holding->need.subject ? 0 : memory;
        used += holding->memory_in_use;
        if (holding->need.subject && memory < total &&
            (!youngest || holding->started_at >= youngest->started_at))
            youngest = holding;
    }
    return holders > 1 && (used > ledger->learned_room || (!lent && used > room)) ? youngest : NULL;
}
