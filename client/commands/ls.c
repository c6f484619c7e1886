#include <sys/stat.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/jobs/selector.h"
#include "client/jobs/sorted.h"
#include "client/view/csv.h"
#include "client/view/job.h"
#include "client/view/job_columns.h"

/* What a terminal gets unless it asks for more. */
enum { SHOWN_UNFINISHED = 25, SHOWN_FINISHED = 15 };
enum { REMARKED_MAX = 5, COLUMNS_MAX = 64 };
/* The first so many are shown unless others are asked for. */
enum { USUAL_COLUMNS = 9 };

static struct ls_options {
    uint64_t given;
    struct buffer columns, sort;
    int64_t csv;
} options;

#define AT(member) .offset = offsetof(struct ls_options, member)
static const struct field ls_fields[] = {
    {"columns", FIELD_LIST, AT(columns), .separators = ", ", .value_name = "LIST",
     .offered = job_column_names, .help = "Show these, with commas between"},
    {"sort", FIELD_LIST, AT(sort), .separators = ", ", .value_name = "KEY",
     .offered = job_column_names, .help = "Sort by a column, or by -KEY for the greatest first"},
    {"csv", FIELD_BOOL, AT(csv), .help = "Print CSV, for a spreadsheet"},
};

struct listing {
    const struct job_column *columns[COLUMNS_MAX];
    struct column layout[COLUMNS_MAX];
    size_t width, count;
    bool json, with_users;
    struct table *table; /* NULL until the first row */
    json_t *remarked;    /* the latest jobs that succeeded, yet have a reason */
};

static void add_column(struct listing *listing, const char *name)
{
    if (listing->width == COLUMNS_MAX)
        report_die(EX_USAGE, "--columns takes up to %d", COLUMNS_MAX);
    listing->columns[listing->width] = job_column_find(name);
    listing->layout[listing->width] = job_column_layout(listing->columns[listing->width]);
    listing->width++;
}

static void choose_columns(struct listing *listing)
{
    listing->width = 0;
    WORDS_FOREACH (name, &options.columns)
        add_column(listing, name);
    for (size_t i = 0; !options.columns.length && i < USUAL_COLUMNS; i++)
        if (listing->with_users || strcmp(job_column_names[i], "user") != 0)
            add_column(listing, job_column_names[i]);
}

static void end_table(struct listing *listing)
{
    if (!listing->table)
        return;
    table_print(listing->table);
    table_free(listing->table);
    listing->table = NULL;
}

/* Only root is shown the jobs of others. The first page that has one begins a table with USER. */
static void note_users(struct listing *listing, const json_t *jobs)
{
    for (size_t i = 0; !listing->with_users && i < json_array_size(jobs); i++) {
        if (json_text_is(json_array_get(jobs, i), "user", "root") || geteuid() != 0)
            continue;
        listing->with_users = true;
        end_table(listing);
        choose_columns(listing);
    }
}

static void print_csv_row(const struct listing *listing, const json_t *job)
{
    for (size_t i = 0; i < listing->width; i++) {
        json_auto_t *value = job ? job_column_value(listing->columns[i], job)
                                 : json_string(job_column_name(listing->columns[i]));
        csv_print_cell(value, i + 1 == listing->width);
    }
}

static void add_table_row(struct listing *listing, json_t *job)
{
    if (json_text_is(job, "state", "succeeded") && json_has(job, "reason"))
        json_array_append(listing->remarked, job);
    if (json_array_size(listing->remarked) > REMARKED_MAX)
        json_array_remove(listing->remarked, 0);
    if (!listing->table)
        listing->table = table_new(listing->layout, listing->width);
    for (size_t i = 0; i < listing->width; i++)
        job_column_show(listing->columns[i], job, listing->table);
}

static void end_page(const struct listing *listing)
{
    if (listing->table)
        table_print(listing->table);
    output_flush();
}

static void add_row(struct listing *listing, json_t *job)
{
    if (options.csv && listing->count == 0)
        print_csv_row(listing, NULL);
    if (listing->json)
        output_json_element(listing->count, job);
    else if (options.csv)
        print_csv_row(listing, job);
    else
        add_table_row(listing, job);
    listing->count++;
}

static void add_page(void *context, const json_t *jobs)
{
    struct listing *listing = context;
    note_users(listing, jobs);
    ARRAY_FOREACH (job, jobs)
        add_row(listing, job);
    end_page(listing);
}

static void show_all(struct conn *conn, json_t *selector, struct listing *listing)
{
    if (options.sort.length) {
        sorted_visit(conn, selector, &options.sort, add_page, listing);
        return;
    }
    for (json_t *page = NULL; rpc_next_page(conn, "job.list", selector, &page);)
        add_page(listing, json_object_get(page, "jobs"));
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
static void show_overview(struct conn *conn, json_t *selector, struct listing *listing)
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
    end_page(listing);

    bool more = json_has(latest, "cursor") || json_has(unfinished, "cursor");
    json_int_t left_out = more ? count_matches(conn, selector) - (json_int_t)listing->count : 0;
    if (left_out > 0)
        report_note("%lld more job%s not shown; add --all to list them", left_out,
                    report_plural(left_out));
}

static int ls_run(struct invocation *invocation)
{
    if (invocation->json && (options.csv || options.columns.length))
        report_die(EX_USAGE,
                   "--json prints whole records, so it goes with neither --csv nor --columns");
    json_auto_t *remarked = json_array();
    struct listing listing = {.json = invocation->json,
                              .with_users =
                                  invocation->json || options.csv || options.columns.length,
                              .remarked = remarked};
    choose_columns(&listing);
    json_auto_t *selector = selector_read(invocation, 0);
    const bool for_reader = output_is_terminal() && !listing.json && !options.csv;
    if (for_reader && !options.sort.length && !json_has(selector, "all") &&
        !json_has(selector, "ids"))
        show_overview(invocation->conn, selector, &listing);
    else
        show_all(invocation->conn, selector, &listing);
    end_table(&listing);
    if (listing.json)
        output_json_end(listing.count);
    if (options.csv && listing.count == 0)
        print_csv_row(&listing, NULL);
    ARRAY_FOREACH (job, remarked)
        job_hint_reason(job);
    if (listing.count == 0 && for_reader)
        report_note("no jobs");
    if (listing.count == 0)
        selector_hint_of_match(selector);
    return 0;
}

const struct command command_ls = {
    .name = "ls",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS("[SELECTOR]"),
    .summary = "List jobs",
    .details =
        SELECTOR_HELP "Without ids or --all, a terminal gets the latest and the unfinished jobs.\n"
                      "STARTED may say held, delayed, dependent, batch-limit or paused.\n"
                      "Root gets a USER column when another user's job is listed.\n",
    .examples = "poolctl ls\n"
                "poolctl ls --pool build --state failed,timed-out\n"
                "poolctl ls --match '*.wav*' --columns id,time,command --sort -time\n"
                "poolctl ls --batch zip --csv >zip.csv\n"
                "poolctl ls --json | jq -r '.[] | select(.cpu_seconds > 60) | .id'\n",
    .groups = {OPTION_GROUP("Options", ls_fields, &options), &selector_group},
    .run = ls_run,
};
