#include "client/jobs/selector.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "common/clock.h"
#include "common/instant.h"
#include "common/text.h"

static struct filters {
    uint64_t given;
    struct buffer pool, batch, name, state, user, match;
    int64_t since, until, all;
} filters;

/* `usage` takes only the first so many. */
enum { USAGE_FILTERS = 5 };

static const char *const states[] = {
    "waiting",   "queued",  "running",     "succeeded", "failed",     "timed-out",    "cancelled",
    "discarded", "skipped", "interrupted", "lost",      "unfinished", "unsuccessful", NULL};

#define AT(member) .offset = offsetof(struct filters, member)
static const struct field filter_fields[] = {
    {"pool", FIELD_NAME, AT(pool), .flag = 'p', .help = "Jobs in this pool"},
    {"name", FIELD_LABEL, AT(name), .flag = 'n', .help = "Jobs with this name"},
    {"user", FIELD_LABEL, AT(user), .value_name = "USER", .help = "Jobs of this user"},
    {"since", FIELD_TIME, AT(since),
     .help = "Jobs that ended, or if not were submitted, since 2h ago, monday or a date"},
    {"until", FIELD_TIME, AT(until), .help = "The same, before this time"},
    {"batch", FIELD_LABEL, AT(batch), .flag = 'b',
     .help = "Jobs in this batch: NAME for the latest, or NAME:N"},
    {"match", FIELD_LABEL, AT(match), .value_name = "GLOB",
     .help = "Jobs whose name or whole command fits a pattern, such as '*.wav*'"},
    {"state", FIELD_WORDS, AT(state), .offered = states,
     .help = "Jobs in these states, with commas between"},
    {"all", FIELD_BOOL, AT(all), .flag = 'a', .help = "Every job"},
};
static const struct field_table filter_table = FIELD_TABLE(filter_fields);

static bool read_time(size_t index, const char *text, void *record, struct error *error)
{
    int64_t time = 0;
    if (!instant_parse_past(text, clock_wall_ms(), &time, error))
        return error_prefix(error, "%s: ", filter_fields[index].name);
    return field_read_text(&filter_table, index, time_format(time).text, record, error);
}

static bool read_filter(size_t index, const char *text, void *record, struct error *error)
{
    if (filter_fields[index].type == FIELD_TIME)
        return read_time(index, text, record, error);
    if (filter_fields[index].type != FIELD_WORDS)
        return field_read_text(&filter_table, index, text, record, error);
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;)
        if (!field_read_text(&filter_table, index, strsep(&rest, ","), record, error))
            return false;
    return true;
}

const struct option_group selector_group = {
    .title = "Filters",
    .table = &filter_table,
    .record = &filters,
    .read = read_filter,
};

const struct option_group selector_usage_group = {
    .title = "Filters",
    .table = &(const struct field_table){filter_fields, USAGE_FILTERS},
    .record = &filters,
    .read = read_filter,
};

json_int_t selector_last(struct conn *conn)
{
    static json_int_t id;
    json_auto_t *result = id ? NULL : rpc_read(conn, "job.last", NULL);
    return id = id ? id : json_get_int(result, "id");
}

bool selector_is_like_id(const char *word)
{
    const size_t length = strspn(word, "0123456789-");
    return (length > 0 && *word != '-' && !word[length]) ||
           strcmp(word + length, SELECTOR_LAST) == 0;
}

/* Reads an id and moves past it; 0 if there is none. */
static json_int_t scan_id(struct conn *conn, const char **text)
{
    if (strcmp(*text, SELECTOR_LAST) == 0) {
        *text += strlen(SELECTOR_LAST);
        return selector_last(conn);
    }
    if (!isdigit((unsigned char)**text))
        return 0;
    char *end;
    errno = 0;
    json_int_t id = strtoll(*text, &end, 10);
    *text = end;
    return errno ? 0 : id;
}

json_int_t selector_read_id(const struct invocation *invocation)
{
    const char *word = invocation->operands[0], *rest = word;
    json_int_t id = scan_id(invocation->conn, &rest);
    if (id == 0 || *rest)
        report_die(EX_USAGE, "'%s' is not a job id, which is a number from 1, or last", word);
    return id;
}

static const char *advise_on(const char *word)
{
    if (*word == '@' || strchr(word, ':'))
        return "for a batch use --batch";
    if (strchr(word, ','))
        return "put blanks between ids";
    return text_is_one_of(word, states)
               ? "for a state use --state"
               : "for a name use --name, for a batch --batch, and for a pool --pool";
}

static json_t *parse_ids(struct conn *conn, const char *word)
{
    const char *rest = word;
    json_int_t first = scan_id(conn, &rest);
    if (first && !*rest)
        return json_integer(first);
    if (first && *rest++ == '-') {
        json_int_t last = scan_id(conn, &rest);
        if (last >= first && !*rest)
            return json_pack("[II]", first, last);
    }
    report_die(EX_USAGE, "'%s' is neither a job id nor a range such as 9-12; %s", word,
               advise_on(word));
}

json_t *selector_read(const struct invocation *invocation, size_t skip)
{
    json_t *selector = json_object();
    fields_write_given(&filter_table, &filters, selector);
    if (!json_get_bool(selector, "all"))
        json_object_del(selector, "all");
    if (invocation->operand_count > skip) {
        json_t *ids = json_array();
        json_object_set_new(selector, "ids", ids);
        for (size_t i = skip; i < invocation->operand_count; i++)
            json_array_append_new(ids, parse_ids(invocation->conn, invocation->operands[i]));
    }
    return selector;
}

json_t *selector_require(const struct invocation *invocation, size_t skip)
{
    json_t *selector = selector_read(invocation, skip);
    if (json_object_size(selector) == 0)
        report_die(EX_USAGE,
                   "%s needs job ids, or one of --pool, --batch, --name, --match, --state,"
                   " --user, --since, --until and --all",
                   invocation->command->name);
    return selector;
}

void selector_hint_of_match(const json_t *selector)
{
    const char *pattern = json_get_text(selector, "match");
    if (*pattern && !strpbrk(pattern, "*?["))
        report_hint("--match takes the whole name or command; for a part of it, write '*%s*'",
                    pattern);
}

enum conn_event selector_resolve(struct conn *conn, json_t *selector, json_t **pages)
{
    *pages = json_array();
    json_auto_t *params = json_copy(selector);
    for (;;) {
        AUTO_CALL struct call call = rpc_new("job.select", json_incref(params), RESEND_READ);
        enum conn_event event = rpc_advance(conn, &call, 1);
        if (event != CONN_READY)
            return event;
        const json_t *page = rpc_result(&call), *ids = json_object_get(page, "ids");
        if (!conn->store)
            conn->store = json_incref(json_object_get(page, "store"));
        if (json_array_size(ids) > 0)
            json_array_append_new(*pages, ids_as_ranges(ids));
        if (!rpc_turn_page(params, page))
            break;
    }
    if (json_array_size(*pages) == 0 && json_has(selector, "name"))
        report_note("no job matches --name (-n) '%s'", json_get_text(selector, "name"));
    if (json_array_size(*pages) == 0)
        selector_hint_of_match(selector);
    return CONN_READY;
}

json_t *selector_pages(struct conn *conn, json_t *selector)
{
    json_t *pages;
    enum conn_event event = selector_resolve(conn, selector, &pages);
    if (event != CONN_READY)
        rpc_die_of(conn, event);
    return pages;
}

json_t *selector_of_pool(const char *name)
{
    struct error error;
    if (!field_check_name(name, &error))
        report_die(EX_USAGE, "pool: %s", error.message);
    return json_pack("{ss}", "pool", name);
}
