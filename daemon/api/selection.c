#include "daemon/api/selection.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/limits.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/users.h"
#include "daemon/store/pools.h"

struct selection {
    uint64_t given;
    const json_t *ids, *states;
    struct buffer pool, name, batch, user, match;
    int64_t since, until, all;
};

#define AT(member) offsetof(struct selection, member)

enum { SELECTION_UNTIL = 4, FIELDS_OF_USAGE };

static const struct field fields[] = {
    {"pool", FIELD_NAME, .offset = AT(pool)},
    {"name", FIELD_LABEL, .offset = AT(name)},
    {"user", FIELD_LABEL, .offset = AT(user)},
    {"since", FIELD_TIME, .offset = AT(since)},
    [SELECTION_UNTIL] = {"until", FIELD_TIME, .offset = AT(until)},
    {"ids", FIELD_JSON, .offset = AT(ids)},
    {"state", FIELD_JSON, .offset = AT(states)},
    {"batch", FIELD_LABEL, .offset = AT(batch)},
    {"match", FIELD_LABEL, .offset = AT(match)},
    {"all", FIELD_BOOL, .offset = AT(all)},
};
static const struct field_table table = FIELD_TABLE(fields);

static bool read_range(const json_t *item, struct id_range *range)
{
    const bool pair = json_array_size(item) == 2;
    const json_t *first = pair ? json_array_get(item, 0) : item;
    const json_t *last = pair ? json_array_get(item, 1) : item;
    *range = (struct id_range){json_integer_value(first), json_integer_value(last)};
    return json_is_integer(first) && json_is_integer(last) && range->first >= 0 &&
           range->first <= range->last;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct id_range *left = a, *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

static void merge_ranges(struct selector *selector)
{
    struct id_range *ranges = selector->ranges;
    qsort(ranges, selector->range_count, sizeof(*ranges), compare_ranges);
    size_t kept = 0;
    for (size_t i = 0; i < selector->range_count; i++) {
        if (kept == 0 || ranges[i].first - 1 > ranges[kept - 1].last)
            ranges[kept++] = ranges[i];
        else if (ranges[i].last > ranges[kept - 1].last)
            ranges[kept - 1].last = ranges[i].last;
    }
    selector->range_count = kept;
}

bool selection_read_ids(const json_t *ids, struct selector *selector, struct error *error)
{
    if (!json_is_array(ids))
        return error_set(error, ERROR_INVALID,
                         "ids: must be an array of ids and [first, last] ranges");
    if (json_array_size(ids) > LIMIT_ID_RANGES)
        return error_set(error, ERROR_TOO_LARGE, "ids: the limit is %d ids and ranges",
                         LIMIT_ID_RANGES);
    selector->range_count = json_array_size(ids);
    selector->ranges = xcalloc(selector->range_count + 1, sizeof(*selector->ranges));
    for (size_t i = 0; i < selector->range_count; i++)
        if (!read_range(json_array_get(ids, i), &selector->ranges[i]))
            return error_set(error, ERROR_INVALID,
                             "ids: item %zu is neither an id nor a [first, last] range", i + 1);
    merge_ranges(selector);
    return true;
}

static bool check_ids_exist(const struct call *call, const json_t *ids, struct error *error)
{
    enum job_state state;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const json_t *id = json_array_get(ids, i);
        if (json_is_integer(id) &&
            !store_job_state(engine->store, json_integer_value(id), users_scope(call->uid), &state))
            return error_set(error, ERROR_NOT_FOUND, "there is no job %lld",
                             json_integer_value(id));
    }
    return true;
}

/* Like every enumerated value, it ignores case and - versus _. */
static unsigned states_named(const char *name)
{
    AUTO_FREE char *plain = xstrdup(name);
    for (char *letter = plain; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    return states_parse(plain);
}

static bool read_states(const json_t *names, unsigned *states, struct error *error)
{
    if (json_array_size(names) == 0)
        return error_set(error, ERROR_INVALID, "state: must be an array of one or more states");
    *states = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const unsigned named = name ? states_named(name) : 0;
        if (named) {
            *states |= named;
            continue;
        }
        AUTO_BUFFER struct buffer known = {0};
        for (enum job_state state = 0; state < STATE_COUNT; state++)
            buffer_printf(&known, "%s, ", state_name(state));
        return error_set(error, ERROR_INVALID,
                         "state: \"%.100s\" is not one of %sunfinished, unsuccessful",
                         name ? name : "", known.data);
    }
    return true;
}

static bool read_batch(const struct call *call, const char *name, struct selector *selector,
                       struct error *error)
{
    selector->batch = batches_require(
        selector->uid == ANY_USER || strchr(name, '/') ? call->uid : selector->uid, name, error);
    const struct batch *batch = store_batch(engine->store, selector->batch);
    if (batch && !selector->ranges) {
        selector->ranges = xcalloc(1, sizeof(*selector->ranges));
        selector->ranges[selector->range_count++] =
            (struct id_range){batch->first_job, batch->last_job};
    }
    return selector->batch != 0;
}

static bool convert(const struct call *call, const struct selection *selection,
                    struct selector *selector, struct error *error)
{
    selector->since = selection->since;
    selector->until = field_given(selection, SELECTION_UNTIL) ? MAX(selection->until, 1) : 0;
    if (selector->until && selector->since > selector->until)
        return error_set(error, ERROR_INVALID, "since: %s is after until, which is %s",
                         time_format(selector->since).text, time_format(selector->until).text);
    if (selection->user.length &&
        !users_select(call->uid, selection->user.data, &selector->uid, error))
        return false;
    if (selection->name.length)
        selector->name = xstrdup(selection->name.data);
    if (selection->match.length)
        selector->match = xstrdup(selection->match.data);
    if (selection->pool.length)
        selector->pool = xstrdup(selection->pool.data);
    /* A pool that has left the config still has its history. */
    if (selector->pool && !pools_require(selector->pool, error) &&
        !store_pool_known(engine->store, selector->pool))
        return false;
    if (selection->states && !read_states(selection->states, &selector->states, error))
        return false;
    if (selection->ids && (!selection_read_ids(selection->ids, selector, error) ||
                           !check_ids_exist(call, selection->ids, error)))
        return false;
    return !selection->batch.length || read_batch(call, selection->batch.data, selector, error);
}

static bool is_empty(const struct selection *selection)
{
    return !selection->ids && !selection->states && !selection->pool.length &&
           !selection->name.length && !selection->batch.length && !selection->all &&
           !selection->user.length && !selection->match.length && !selection->since &&
           !field_given(selection, SELECTION_UNTIL);
}

/* A method's own parameter wins over a filter of the same name. */
static bool read_some(const struct call *call, const json_t *params, const struct field_target *own,
                      const struct field_table *filters, bool explicit, struct selector *selector,
                      struct error *error)
{
    struct selection selection = {0};
    const struct field_target targets[] = {own ? *own : (struct field_target){0},
                                           {filters, &selection}};
    *selector = SELECTOR_ALL;
    selector->uid = users_scope(call->uid);
    bool ok = fields_read(params, targets + !own, own ? 2 : 1, error) &&
              convert(call, &selection, selector, error);
    if (ok && explicit && is_empty(&selection))
        ok = error_set(error, ERROR_INVALID, "say which jobs: give ids, a filter, or all");
    fields_free(&table, &selection);
    return ok;
}

bool selection_read(const struct call *call, const json_t *params, const struct field_target *own,
                    bool explicit, struct selector *selector, struct error *error)
{
    return read_some(call, params, own, &table, explicit, selector, error);
}

bool selection_read_for_usage(const struct call *call, const json_t *params,
                              const struct field_target *own, struct selector *selector,
                              struct error *error)
{
    return read_some(call, params, own, &(struct field_table){fields, FIELDS_OF_USAGE}, false,
                     selector, error);
}

size_t selection_bytes(const struct selector *selector)
{
    return selector->range_count * sizeof(*selector->ranges);
}
