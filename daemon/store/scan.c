#include "daemon/store/scan.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/store/sql.h"

/* A pattern can take milliseconds for one long command. */
#define MATCH_WINDOW 8

void selector_free(struct selector *selector)
{
    free(selector->ranges);
    free(selector->pool);
    free(selector->name);
    free(selector->match);
    *selector = SELECTOR_ALL;
}

/* The index of the first range that does not end before `id`. */
static size_t range_reaching(const struct selector *selector, int64_t id)
{
    size_t low = 0;
    for (size_t high = selector->range_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (selector->ranges[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool selector_has_id(const struct selector *selector, int64_t id)
{
    if (!selector->ranges)
        return true;
    const size_t index = range_reaching(selector, id);
    return index < selector->range_count && selector->ranges[index].first <= id;
}

int64_t selector_next_id(const struct selector *selector, int64_t id)
{
    const size_t index = range_reaching(selector, id);
    return index < selector->range_count ? MAX(selector->ranges[index].first, id) : 0;
}

int64_t selector_count_ids(const struct selector *selector, struct id_range range)
{
    int64_t count = 0;
    for (size_t i = range_reaching(selector, range.first);
         i < selector->range_count && selector->ranges[i].first <= range.last; i++)
        count += MIN(selector->ranges[i].last, range.last) -
                 MAX(selector->ranges[i].first, range.first) + 1;
    return count;
}

/* The range of the selector that holds `id`, or is next in the scan's direction. */
static bool next_range(const struct selector *selector, int64_t id, bool downward,
                       struct id_range *range)
{
    *range = (struct id_range){1, INT64_MAX};
    if (!selector->ranges)
        return true;
    size_t index = range_reaching(selector, id);
    if (downward && !selector_has_id(selector, id))
        index = index > 0 ? index - 1 : selector->range_count;
    if (index < selector->range_count)
        *range = selector->ranges[index];
    return index < selector->range_count;
}

/* The next id in the scan's direction that has a state near those wanted, or 0. So a search for the
 * few running or finished jobs skips a long queue, and one for unfinished jobs skips history. */
static int64_t next_candidate(struct store *store, unsigned states, const struct scan *scan)
{
    static const unsigned stages[] = {STATES_FINAL, STATES(STATE_RUNNING), STATES(STATE_QUEUED),
                                      STATES(STATE_WAITING)};
    const bool downward = scan->newest_first;
    const char *query = downward ? "SELECT id FROM " SQL_BY_STAGE
                                   " = ? AND id <= ? ORDER BY id DESC"
                                 : "SELECT id FROM " SQL_BY_STAGE " = ? AND id >= ? ORDER BY id";
    int64_t next = 0;
    for (size_t stage = 0; stage < COUNT_OF(stages); stage++) {
        if (!(states & stages[stage]))
            continue;
        const int64_t id =
            sql_read(store, query, "ii", (int64_t)stage, downward ? scan->last : scan->first);
        if (id && (!next || (id > next) == downward))
            next = id;
    }
    return next;
}

/* Takes the next window out of the scan, skipping ids that no job has. */
static struct id_range take_window(struct store *store, const struct selector *selector,
                                   struct scan *scan)
{
    const bool downward = scan->newest_first;
    const int64_t id = next_candidate(store, selector->states, scan);
    const int64_t size = selector->match ? MATCH_WINDOW : SCAN_WINDOW;
    struct id_range window;
    if (!id || !next_range(selector, id, downward, &window)) {
        scan->last = scan->first - 1;
        return (struct id_range){1, 0};
    }
    window.first = MAX(window.first, downward ? scan->first : id);
    window.last = MIN(window.last, downward ? id : scan->last);
    if (downward) {
        window.first = MAX(window.first, window.last - (size - 1));
        scan->last = window.first - 1;
    } else {
        if (window.last - window.first >= size)
            window.last = window.first + (size - 1);
        scan->first = window.last + 1;
    }
    return window;
}

static sqlite3_stmt *match_window(struct store *store, const struct selector *selector,
                                  struct id_range window)
{
    return sql_prepare(
        store,
        "SELECT id, state, finished_at, reason IS NOT NULL, uid, out_kept + err_kept + CASE"
        "  WHEN attempt > (started_at > 0) THEN"
        "  (SELECT ifnull(sum(past.out_kept + past.err_kept), 0)"
        "  FROM attempts AS past WHERE job = jobs.id) ELSE 0 END FROM jobs NOT INDEXED"
        " WHERE id BETWEEN ?1 AND ?2"
        " AND (?3 >> state) & 1 AND (?4 < 0 OR uid = ?4) AND (?5 IS NULL OR pool = ?5)"
        " AND (?6 IS NULL OR name = ?6) AND (?7 = 0 OR batch = ?7 OR NOT ?8 AND EXISTS"
        "  (SELECT 1 FROM keyed_members AS keyed WHERE job = jobs.id AND keyed.batch = ?7))"
        " AND (?9 + ?10 = 0 OR CASE WHEN state > 2 THEN finished_at ELSE submitted_at END"
        "  BETWEEN ?9 AND ifnull(nullif(?10, 0) - 1, 1 << 62))"
        " AND (?11 IS NULL OR match_job(?11, name, command, args, argv)) ORDER BY id",
        "iiiittiiiit", window.first, window.last, (int64_t)selector->states, selector->uid,
        selector->pool, selector->name, selector->batch, (int64_t)selector->without_keyed,
        selector->since, selector->until, selector->match);
}

size_t store_scan(struct store *store, const struct selector *selector, struct scan *scan,
                  struct match matches[SCAN_WINDOW])
{
    size_t count = 0;
    sqlite3_stmt *row = match_window(store, selector, take_window(store, selector, scan));
    while (sql_step(store, row))
        matches[count++] =
            (struct match){sqlite3_column_int64(row, 0), (enum job_state)sqlite3_column_int(row, 1),
                           sqlite3_column_int64(row, 2), sqlite3_column_int(row, 3),
                           sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};
    for (size_t i = 0; scan->newest_first && i < count / 2; i++) {
        const struct match swapped = matches[i];
        matches[i] = matches[count - 1 - i];
        matches[count - 1 - i] = swapped;
    }
    return count;
}

bool store_job_matches(struct store *store, const struct selector *selector, int64_t id)
{
    return selector_has_id(selector, id) &&
           sql_number(store, match_window(store, selector, (struct id_range){id, id})) != 0;
}
