#include <sys/stat.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/jobs/selector.h"
#include "client/view/job.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"

/* What a terminal gets unless it asks for more. */
enum { SHOWN_UNFINISHED = 25, SHOWN_FINISHED = 15 };
enum { REMARKED_MAX = 5 };

enum { USER_COLUMN = 4 };

static const struct column all_columns[] = {
    {"ID", .right = true},
    {.title = "STATE"},
    {"EXIT", .right = true},
    {.title = "POOL"},
    [USER_COLUMN] = {.title = "USER"},
    {"NAME", .limit = 16},
    {.title = "STARTED"},
    {"TIME", .right = true},
    {"COMMAND", .shrinks = true},
};

struct listing {
    struct table *table;
    struct column columns[COUNT_OF(all_columns)];
    bool with_users;
    json_t *remarked; /* the latest jobs that succeeded, yet have a reason */
};

static void begin_table(struct listing *listing)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all_columns); i++)
        if (i != USER_COLUMN || listing->with_users)
            listing->columns[count++] = all_columns[i];
    listing->table = table_new(listing->columns, count);
}

/* Only root is shown the jobs of others. The first page that has one begins a table with USER. */
static void note_users(struct listing *listing, const json_t *jobs)
{
    for (size_t i = 0; !listing->with_users && i < json_array_size(jobs); i++) {
        if (json_text_is(json_array_get(jobs, i), "user", "root") || geteuid() != 0)
            continue;
        listing->with_users = true;
        table_free(listing->table);
        begin_table(listing);
    }
}

/* When it started; or, in one word, why it has not. */
static struct short_text start_of(const json_t *job)
{
    if (json_text_is(job, "cause", "held"))
        return (struct short_text){"held"};
    if (json_text_is(job, "cause", "dependency"))
        return (struct short_text){"dependent"};
    if (json_text_is(job, "cause", "time"))
        return (struct short_text){"delayed"};
    if (json_text_is(job, "cause", "batch-limit"))
        return (struct short_text){"batch-limit"};
    return timestamp_brief(job, "started_at");
}

static void add_row(const struct listing *listing, json_t *job)
{
    if (json_text_is(job, "state", "succeeded") && json_has(job, "reason"))
        json_array_append(listing->remarked, job);
    if (json_array_size(listing->remarked) > REMARKED_MAX)
        json_array_remove(listing->remarked, 0);
    struct table *table = listing->table;
    AUTO_BUFFER struct buffer command = job_command(job);
    table_number(table, job, "id");
    table_cell(table, job_colour(job), json_get_text(job, "state"));
    table_cell(table, NULL, job_status(job).text);
    table_cell(table, NULL, json_get_text(job, "pool"));
    if (listing->with_users)
        table_cell(table, NULL, json_get_text(job, "user"));
    table_cell(table, NULL, json_get_text(job, "name"));
    table_cell(table, NULL, start_of(job).text);
    table_cell(table, NULL, job_run_time(job).text);
    table_cell(table, NULL, buffer_text(&command));
}

static void print_json(struct conn *conn, json_t *params)
{
    size_t count = 0;
    for (json_t *page = NULL; rpc_next_page(conn, "job.list", params, &page);) {
        ARRAY_FOREACH (job, json_object_get(page, "jobs"))
            output_json_element(count++, job);
        output_flush();
    }
    output_json_end(count);
}

/* A page at a time. Returns how many there were. */
static size_t show_all(struct conn *conn, json_t *params, struct listing *listing)
{
    size_t count = 0;
    for (json_t *page = NULL; rpc_next_page(conn, "job.list", params, &page);) {
        const json_t *jobs = json_object_get(page, "jobs");
        note_users(listing, jobs);
        ARRAY_FOREACH (job, jobs)
            add_row(listing, job);
        table_print(listing->table);
        count += json_array_size(jobs);
    }
    return count;
}

/* `states` is stolen, and may be NULL. */
static json_t *first_page(struct conn *conn, json_t *selector, json_t *states, const char *order,
                          int limit)
{
    json_t *params = json_copy(selector);
    json_object_update_new(
        params, json_pack("{so* ss si}", "state", states, "order", order, "limit", limit));
    return rpc_read(conn, "job.list", params);
}

/* Whether every job that the daemon counts is one that we are shown. */
static bool sees_all_jobs(struct conn *conn)
{
    struct stat socket;
    return geteuid() == 0 ||
           (stat(conn_paths(conn)->socket, &socket) == 0 && socket.st_uid == geteuid());
}

static json_int_t count_matches(struct conn *conn, json_t *selector)
{
    if (json_object_size(selector) == 0 && sees_all_jobs(conn)) {
        json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
        return json_get_int(info, "running") + json_get_int(info, "queued") +
               json_get_int(info, "waiting") + json_get_int(info, "finished");
    }
    json_auto_t *pages = selector_pages(conn, selector);
    return ids_count(pages);
}

/* The latest jobs, oldest first, and below them the unfinished in the order that they run. The
 * latest are read first, so that a job that ends meanwhile is not shown twice. */
static size_t show_overview(struct conn *conn, json_t *selector, struct listing *listing)
{
    bool by_state = json_has(selector, "state");
    json_auto_t *latest =
        first_page(conn, selector, by_state ? NULL : json_pack("[ss]", "succeeded", "unsuccessful"),
                   "newest", by_state ? SHOWN_FINISHED + SHOWN_UNFINISHED : SHOWN_FINISHED);
    json_auto_t *unfinished = by_state ? NULL
                                       : first_page(conn, selector, json_pack("[s]", "unfinished"),
                                                    "run", SHOWN_UNFINISHED);
    const json_t *ended = json_object_get(latest, "jobs");
    const json_t *open = json_object_get(unfinished, "jobs");
    note_users(listing, ended);
    note_users(listing, open);
    for (size_t i = json_array_size(ended); i > 0; i--)
        add_row(listing, json_array_get(ended, i - 1));
    ARRAY_FOREACH (job, open)
        add_row(listing, job);
    table_print(listing->table);

    size_t shown = json_array_size(ended) + json_array_size(open);
    bool more = json_has(latest, "cursor") || json_has(unfinished, "cursor");
    json_int_t left_out = more ? count_matches(conn, selector) - (json_int_t)shown : 0;
    if (left_out > 0)
        report_note("%lld more job%s not shown; add --all to list them", left_out,
                    report_plural(left_out));
    return shown;
}

static int ls_run(struct invocation *invocation)
{
    json_auto_t *selector = selector_read(invocation, 0);
    if (invocation->json) {
        print_json(invocation->conn, selector);
        return 0;
    }
    json_auto_t *remarked = json_array();
    struct listing listing = {.remarked = remarked};
    begin_table(&listing);
    bool brief = output_is_terminal() && !json_has(selector, "all") && !json_has(selector, "ids");
    size_t count = brief ? show_overview(invocation->conn, selector, &listing)
                         : show_all(invocation->conn, selector, &listing);
    table_free(listing.table);
    ARRAY_FOREACH (job, remarked)
        job_hint_reason(job);
    if (count == 0 && output_is_terminal())
        report_note("no jobs");
    return 0;
}

const struct command command_ls = {
    .name = "ls",
    ANY_OPERANDS("[SELECTOR]"),
    .summary = "List jobs",
    .details =
        SELECTOR_HELP "Without ids or --all, a terminal gets the latest and the unfinished jobs.\n"
                      "For a waiting job, STARTED says held, delayed, dependent or batch-limit.\n"
                      "Root gets a USER column when another user's job is listed.\n",
    .examples = "poolctl ls\n"
                "poolctl ls --pool build --state failed,timed-out\n"
                "poolctl ls --json | jq -r '.[] | select(.cpu_seconds > 60) | .id'\n",
    .groups = {&selector_group},
    .run = ls_run,
};
