#include "daemon/engine/resources.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/counts.h"
#include "common/hash.h"
#include "common/limits.h"
#include "common/text.h"
#include "daemon/engine/context.h"
#include "daemon/engine/machine.h"
#include "daemon/store/peaks.h"

_Static_assert(CARDS_MOST == LIMIT_GPUS && NEED_PARTS == RESOURCE_NAMED + LIMIT_USES &&
                   WHOLE_CARD == AMOUNT_ONE && NEVER_ENDS == UNBOUNDED,
               "the core has room for all that a job may ask for");

/* Stands for every name that the table has no room for. There is none of it. */
#define RESOURCE_UNKNOWN (RESOURCES_MOST - 1)
/* The share of the machine's memory that is kept free, up to so many bytes. */
#define KEPT_FREE_SHARE 20
#define KEPT_FREE_MOST (INT64_C(1) << 30)

static struct ledger state;
struct ledger *const ledger = &state;

/* A name keeps its number for the daemon's life, since queued jobs go by that. */
static struct {
    char *name;
    bool exists;
} names[RESOURCES_MOST];
static int64_t name_count = RESOURCE_NAMED;
static char *card_ids[CARDS_MOST];
static int64_t kept_free;
static struct {
    int64_t subject, figure;
} last_figure;

int64_t resources_count(void)
{
    return name_count;
}

const char *resources_name(int64_t resource)
{
    static const char *const own[] = {
        [RESOURCE_MEMORY] = "memory", [RESOURCE_CPUS] = "cpus", [RESOURCE_GPUS] = "gpus"};
    return resource < RESOURCE_NAMED ? own[resource]
           : names[resource].name    ? names[resource].name
                                     : "a resource that has left the config";
}

bool resources_exist(int64_t resource)
{
    return resource < RESOURCE_NAMED || names[resource].exists;
}

/* For a NAME=N word. */
static int64_t find_name(const char *word, bool add)
{
    const size_t length = (size_t)counts_name_length(word);
    for (int64_t i = RESOURCE_NAMED; i < name_count; i++)
        if (strncmp(names[i].name, word, length) == 0 && !names[i].name[length])
            return i;
    if (!add || name_count == RESOURCE_UNKNOWN)
        return RESOURCE_UNKNOWN;
    names[name_count].name = xasprintf("%.*s", (int)length, word);
    return name_count++;
}

void resources_describe(struct buffer *out, int64_t resource, int64_t amount)
{
    if (resource == RESOURCE_MEMORY)
        buffer_printf(out, "%s of memory", size_format(amount).text);
    else if (resource < RESOURCE_NAMED)
        buffer_printf(out, "%s %s%s", amount_format(amount).text,
                      resource == RESOURCE_CPUS ? "CPU" : "GPU", amount == AMOUNT_ONE ? "" : "s");
    else
        buffer_printf(out, "%lld of %s", (long long)amount, resources_name(resource));
}

const char *resources_card_id(int64_t card)
{
    return card_ids[card];
}

void resources_name_cards(uint64_t cards, struct buffer *ids)
{
    buffer_free(ids);
    for (; cards; cards &= cards - 1)
        buffer_printf(ids, "%s%s", ids->length ? "," : "", card_ids[__builtin_ctzll(cards)]);
}

static uint64_t find_cards(const char *ids)
{
    AUTO_FREE char *copy = xstrdup(ids);
    uint64_t cards = 0;
    for (char *rest = copy, *id; (id = strsep(&rest, ","));)
        for (size_t card = 0; card < CARDS_MOST && card_ids[card]; card++)
            cards |= strcmp(card_ids[card], id) == 0 ? UINT64_C(1) << card : 0;
    return cards;
}

static void add_card(const char *id)
{
    const int64_t count = ledger->total[RESOURCE_GPUS] / WHOLE_CARD;
    if (count == CARDS_MOST || find_cards(id))
        return;
    card_ids[count] = xstrdup(id);
    ledger->total[RESOURCE_GPUS] += WHOLE_CARD;
}

static void forget_cards(void)
{
    for (size_t card = 0; card < CARDS_MOST; card++) {
        free(card_ids[card]);
        card_ids[card] = NULL;
    }
    ledger->total[RESOURCE_GPUS] = 0;
}

/* A count takes the machine's first cards, and numbers any more from 0. */
static void set_cards(const struct resource_settings *settings)
{
    AUTO_BUFFER struct buffer found = {0};
    const bool counted = field_given(settings, RESOURCES_GPUS);
    const int64_t most = (counted ? settings->gpus : CARDS_MOST) * WHOLE_CARD;
    forget_cards();
    machine_gpus(&found);
    for (int id = 0; counted && id < CARDS_MOST; id++)
        buffer_printf(&found, "%d%c", id, '\0');
    WORDS_FOREACH (id, settings->gpu_ids.length ? &settings->gpu_ids : &found)
        if (ledger->total[RESOURCE_GPUS] < most)
            add_card(id);
}

/* The list of cards may have changed under the jobs that have them. */
static void find_held_cards(void)
{
    AUTO_JOB struct job job = {0};
    struct holding *holding;
    TAILQ_FOREACH (holding, &ledger->holdings, link) {
        if (!need_amount(&holding->need, RESOURCE_GPUS) ||
            !store_job_load(engine->store, holding->job, &job))
            continue;
        ledger_count(ledger, holding, -1);
        holding->cards = find_cards(buffer_text(&job.latest.cards));
        ledger_count(ledger, holding, 1);
    }
}

void resources_apply_config(void)
{
    const struct resource_settings *settings = &engine->config->resources;
    const int64_t memory = machine_memory();
    if (!ledger->changes)
        ledger_init(ledger);
    kept_free = MIN(memory / KEPT_FREE_SHARE, KEPT_FREE_MOST);
    ledger->total[RESOURCE_MEMORY] =
        field_given(settings, RESOURCES_MEMORY) ? settings->memory : memory;
    ledger->total[RESOURCE_CPUS] =
        field_given(settings, RESOURCES_CPUS) ? settings->cpus : machine_cpus();
    for (int64_t i = RESOURCE_NAMED; i < name_count; i++) {
        ledger->total[i] = 0;
        names[i].exists = false;
    }
    WORDS_FOREACH (word, &settings->named) {
        const int64_t resource = find_name(word, true);
        names[resource].exists = resource != RESOURCE_UNKNOWN;
        ledger->total[resource] = names[resource].exists ? counts_number(word) : 0;
    }
    set_cards(settings);
    find_held_cards();
    resources_forget_figure();
    ledger_touch(ledger);
}

void resources_unload(void)
{
    ledger_clear(ledger);
    forget_cards();
    for (; name_count > RESOURCE_NAMED; name_count--) {
        free(names[name_count - 1].name);
        names[name_count - 1].name = NULL;
        names[name_count - 1].exists = false;
        ledger->total[name_count - 1] = 0;
    }
}

/* A name stands as its hash, so that none is left in the store once its jobs are pruned. */
int64_t resources_subject_of(const struct job *job)
{
    if (job->batch || job->spec.batch.length || !job->spec.name.length)
        return job->batch ? job->batch : NO_SUBJECT;
    AUTO_FREE char *both = xasprintf("%lld/%s", (long long)job->uid, job->spec.name.data);
    return NO_SUBJECT - 1 - (int64_t)(hash_bytes(both, strlen(both)) >> 2);
}

int64_t resources_figure_of(int64_t subject)
{
    if (last_figure.subject != subject) {
        const struct peaks peaks = store_peaks(engine->store, subject);
        last_figure.subject = subject;
        last_figure.figure = forecast_figure(&peaks, ledger->total[RESOURCE_MEMORY]);
    }
    return last_figure.figure;
}

void resources_forget_figure(void)
{
    last_figure.subject = 0;
}

static void add_part(struct need *need, int64_t resource, int64_t amount)
{
    if (amount == 0 || need->count == NEED_PARTS)
        return;
    int64_t at = need->count++;
    for (; at > 0 && need->parts[at - 1].resource > resource; at--)
        need->parts[at] = need->parts[at - 1];
    need->parts[at] = (struct portion){resource, amount};
}

static void list_parts(const struct job_spec *spec, struct need *need, bool add_names)
{
    add_part(need, RESOURCE_MEMORY, spec->memory == AUTOMATIC ? 1 : spec->memory);
    add_part(need, RESOURCE_CPUS, spec->cpus);
    add_part(need, RESOURCE_GPUS, spec->gpus);
    WORDS_FOREACH (word, &spec->uses)
        add_part(need, find_name(word, add_names), counts_number(word));
}

/* It holds its resources during the hooks too. */
static int64_t longest_run(const struct job_spec *spec, const struct pool_settings *pool)
{
    const int64_t hooks = (pool->hooks.before.length > 0) + (pool->hooks.after.length > 0);
    return spec->timeout == UNBOUNDED
               ? NEVER_ENDS
               : spec->timeout + spec->kill_grace + hooks * pool->hooks.timeout;
}

const struct need *resources_need_of(const struct job *job, const struct pool_settings *pool,
                                     struct need *need)
{
    const struct job_spec *spec = &job->spec;
    const int64_t backend = job_state(job) == STATE_RUNNING ? job->backend : pool->backend;
    if (!job_spec_has_needs(spec) || backend != BACKEND_LOCAL)
        return NULL;
    *need = (struct need){.duration = longest_run(spec, pool)};
    list_parts(spec, need, true);
    if (spec->memory == AUTOMATIC) {
        need->subject = resources_subject_of(job);
        need->least = job->memory_least;
        need->most = job->uid != 0 ? pool->ceilings.memory : 0;
        need_set_figure(need, resources_figure_of(need->subject), ledger->total[RESOURCE_MEMORY]);
    }
    return need;
}

static bool check_name(const char *word, struct error *error)
{
    if (names[find_name(word, false)].exists)
        return true;
    AUTO_FREE char *name = xasprintf("%.*s", counts_name_length(word), word);
    AUTO_BUFFER struct buffer known = {0}, list = {0};
    for (int64_t i = 0; i < name_count; i++) {
        if (i < RESOURCE_NAMED && strcmp(name, resources_name(i)) == 0)
            return error_set(error, ERROR_INVALID, "uses: %s has a field of its own, --%s", name,
                             name);
        if (names[i].exists)
            buffer_append_word(&known, names[i].name);
    }
    text_list(&list, &known);
    return error_set(error, ERROR_INVALID, "uses: the config's `resources` has no \"%s\"%s%s", name,
                     list.length ? "; use " : ", and no other name either", buffer_text(&list));
}

static bool check_amounts(const struct job_spec *spec, struct error *error)
{
    struct need need = {0};
    WORDS_FOREACH (word, &spec->uses)
        if (!check_name(word, error))
            return false;
    list_parts(spec, &need, false);
    const int64_t resource = ledger_never_has(ledger, &need);
    if (resource == NO_RESOURCE)
        return true;
    AUTO_BUFFER struct buffer asked = {0}, there = {0};
    resources_describe(&asked, resource, need_amount(&need, resource));
    resources_describe(&there, resource, ledger->total[resource]);
    if (buffer_equal(&asked, &there))
        buffer_printf(&there, " (%lld bytes)", (long long)ledger->total[resource]);
    return error_set(
        error, ERROR_INVALID, "%s: a job that needs %s can never start, since this daemon has %s",
        resource < RESOURCE_NAMED ? resources_name(resource) : "uses", asked.data, there.data);
}

bool resources_check(const struct job_spec *spec, const struct pool_settings *pool,
                     struct error *error)
{
    struct job_spec whole = *spec;
    if (pool)
        pool_settings_fill_job(pool, &whole);
    if (pool && !pool_settings_check_job(pool, &whole, error))
        return false;
    if (!job_spec_has_needs(&whole) || (pool && pool->backend != BACKEND_LOCAL))
        return true;
    return check_amounts(spec, error) &&
           (check_amounts(&whole, error) || error_prefix(error, "the pool's defaults."));
}

void resources_measure_room(void)
{
    ledger->learned_room = machine_memory_available() + ledger->learned.used - kept_free;
    ledger_touch(ledger);
}

static void hold(const struct job *job, const struct pool_settings *pool, const void *queue)
{
    struct holding holding = {.job = job->id,
                              .user = job->uid,
                              .queue = queue,
                              .cards = find_cards(buffer_text(&job->latest.cards)),
                              .started_at = job->latest.started_at};
    if (!resources_need_of(job, pool, &holding.need))
        return;
    if (holding.need.subject)
        holding.need.parts[0].amount = MAX(job->latest.reserved_memory, 1);
    ledger_hold(ledger, &holding);
    if (holding.need.subject && ledger->learned.count == 1)
        resources_measure_room();
}

/* Holdings are in the order of their ends. */
static void move_end(struct holding *holding, int64_t duration)
{
    struct holding moved = *holding;
    moved.need.duration = duration;
    ledger_release(ledger, holding);
    ledger_hold(ledger, &moved);
}

void resources_account_for(const struct job *job, const struct pool_settings *pool,
                           const void *queue)
{
    const bool holds = job_state(job) == STATE_RUNNING && job->backend == BACKEND_LOCAL;
    struct holding *holding = ledger_find(ledger, job->id);
    if (holding && !holds)
        ledger_release(ledger, holding);
    else if (!holding && holds)
        hold(job, pool, queue);
    else if (holding && holding->need.duration != longest_run(&job->spec, pool))
        move_end(holding, longest_run(&job->spec, pool));
    if (holds && job->stop && (holding = ledger_find(ledger, job->id)))
        holding->leaving = true;
}
