#include "daemon/core/spare.h"

#include <string.h>
#include <sys/param.h>

#define SUMS_MOST 64

/* What is free of a need's resources, now or once some jobs have ended. */
struct vacancy {
    const struct ledger *ledger;
    const struct need *need;
    int64_t free[NEED_PARTS];
    int64_t card_held[CARDS_MOST];
};

static void vacancy_begin(struct vacancy *vacancy, const struct ledger *ledger,
                          const struct need *need)
{
    *vacancy = (struct vacancy){.ledger = ledger, .need = need};
    for (int64_t i = 0; i < need->count; i++)
        vacancy->free[i] = ledger_free(ledger, need, need->parts[i].resource);
    memcpy(vacancy->card_held, ledger->card_held, sizeof(vacancy->card_held));
}

static void vacancy_release(struct vacancy *vacancy, const struct holding *holding)
{
    for (int64_t i = 0; i < vacancy->need->count; i++)
        vacancy->free[i] += need_amount(&holding->need, vacancy->need->parts[i].resource);
    holding_count_cards(holding, vacancy->card_held, -1);
}

static bool lacks(const struct vacancy *vacancy, int64_t index)
{
    const struct portion part = vacancy->need->parts[index];
    return part.resource == RESOURCE_GPUS
               ? !ledger_choose_cards(vacancy->ledger, vacancy->card_held, part.amount)
               : vacancy->free[index] < part.amount;
}

static bool fits(const struct vacancy *vacancy)
{
    for (int64_t i = 0; i < vacancy->need->count; i++)
        if (lacks(vacancy, i))
            return false;
    return true;
}

/* Below 0 if it is lacking. */
static int64_t left_over(const struct vacancy *vacancy, int64_t index)
{
    const struct portion part = vacancy->need->parts[index];
    if (part.resource != RESOURCE_GPUS)
        return vacancy->free[index] - part.amount;
    int64_t whole = 0;
    for (int64_t card = 0; card < vacancy->ledger->total[RESOURCE_GPUS] / WHOLE_CARD; card++)
        whole += vacancy->card_held[card] == 0 ? WHOLE_CARD : 0;
    return whole - spare_rounded(part.resource, part.amount);
}

/* What the end of a job is sure to free. A card that it shares may stay taken. */
static int64_t freed_by(const struct holding *holding, int64_t resource)
{
    return resource == RESOURCE_GPUS
               ? (need_amount(&holding->need, resource) < WHOLE_CARD
                      ? 0
                      : WHOLE_CARD * (int64_t)__builtin_popcountll(holding->cards))
               : need_amount(&holding->need, resource);
}

/* The least that the end of one holder of `lacking` frees of `resource`. */
static int64_t least_of_one(const struct ledger *ledger, int64_t lacking, int64_t resource)
{
    int64_t least = -1;
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        const int64_t freed = freed_by(holding, resource);
        if (need_amount(&holding->need, lacking) && (least < 0 || freed < least))
            least = freed;
    }
    return MAX(least, 0);
}

static int64_t common_divisor(const struct ledger *ledger, int64_t resource)
{
    int64_t divisor = 0;
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        for (int64_t other = need_amount(&holding->need, resource), rest; other; other = rest) {
            rest = divisor % other;
            divisor = other;
        }
    }
    return divisor;
}

/* The least sum of holdings that reaches `wanted`; 0 if that is too much work to find. Bit N of
 * `sums` says that some of the holdings so far add up to N units. */
static int64_t least_sum(const struct ledger *ledger, int64_t resource, int64_t wanted)
{
    const int64_t unit = common_divisor(ledger, resource);
    const int64_t goal = unit ? (wanted + unit - 1) / unit : SUMS_MOST;
    if (goal >= SUMS_MOST ||
        (resource == RESOURCE_GPUS && !least_of_one(ledger, resource, resource)))
        return 0;
    uint64_t sums = 1;
    int64_t least = 0;
    const struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        const int64_t units = freed_by(holding, resource) / unit, from = MAX(goal - units, 0);
        const int64_t sum = sums >> from ? from + __builtin_ctzll(sums >> from) + units : 0;
        least = sum && (!least || sum < least) ? sum : least;
        sums |= units < goal ? sums << units & ((UINT64_C(1) << goal) - 1) : 0;
    }
    return least * unit;
}

/* The job fits only once, for each resource that it lacks, enough of its holders have ended. */
static int64_t least_left_over(const struct vacancy *now, int64_t index)
{
    const int64_t resource = now->need->parts[index].resource, left = left_over(now, index);
    int64_t freed = lacks(now, index) ? least_sum(now->ledger, resource, -left) : 0;
    for (int64_t i = 0; i < now->need->count; i++) {
        const int64_t one =
            lacks(now, i) ? least_of_one(now->ledger, now->need->parts[i].resource, resource) : 0;
        freed = MAX(freed, one);
    }
    return left + freed;
}

void spare_find(const struct ledger *ledger, const struct need *need, struct spare *spare)
{
    struct vacancy vacancy;
    vacancy_begin(&vacancy, ledger, need);
    spare->at = ledger->now;
    for (const struct holding *holding = TAILQ_FIRST(&ledger->holdings);
         spare->at != NEVER_ENDS && !fits(&vacancy);) {
        spare->at = holding ? holding_ends_at(holding) : NEVER_ENDS;
        if (spare->at != NEVER_ENDS) {
            vacancy_release(&vacancy, holding);
            holding = TAILQ_NEXT(holding, link);
        }
    }
    if (spare->at == NEVER_ENDS)
        vacancy_begin(&vacancy, ledger, need);
    for (int64_t i = 0; i < need->count; i++) {
        const int64_t left = least_left_over(&vacancy, i);
        spare->amounts[i] = MAX(left, 0);
    }
}
