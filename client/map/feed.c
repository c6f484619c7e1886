#include "client/map/feed.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/io/report.h"
#include "client/map/digest.h"
#include "client/map/options.h"
#include "common/limits.h"

enum { READY_BYTES = 1 << 20, REFERENCE_SLACK = 16 };

/* With room for each word's pointer, and for a longer number in each reference of a line. */
static size_t command_bytes(const struct job_spec *job)
{
    return job->argv.length + job->command.length + job->args.length + job->env.length +
           REFERENCE_SLACK * buffer_count_words(job->argv.length ? &job->argv : &job->args);
}

static bool fill(const struct feed *feed, const struct buffer *cells, struct job_spec *job,
                 struct error *error)
{
    AUTO_FREE char **vector = buffer_vector(cells);
    const struct values values = {vector, buffer_count_words(cells), .number = feed->number};
    return pattern_fill(feed->pattern, values, job, error);
}

static size_t measure(const struct feed *feed, const struct buffer *cells)
{
    struct job_spec job = {0};
    fill(feed, cells, &job, &(struct error){0});
    const size_t bytes = command_bytes(&job);
    fields_free(&job_fields, &job);
    return bytes;
}

void feed_begin(struct feed *feed, size_t width)
{
    const size_t most = (size_t)map_flags->max_args;
    feed->groups =
        (struct groups){most || map_flags->fill ? most : 1, map_flags->fill, .width = width};
    if (map_flags->fill)
        feed->bare_bytes = measure(feed, &(struct buffer){0});
    if (map_flags->pipe)
        feed->blocks = blocks_new(feed->product->sources->lines.fd, &feed->fault);
}

static void append_tag(const struct feed *feed, const struct buffer *cells, struct buffer *text)
{
    if (feed->blocks)
        buffer_printf(text, "%lld", feed->number);
    WORDS_FOREACH (cell, cells)
        buffer_printf(text, "%s%s", cell == buffer_text(cells) ? "" : " ", cell);
    buffer_append(text, "", 1);
}

static void add_job(struct feed *feed, const struct buffer *cells, const struct buffer *digests,
                    const char *upload)
{
    AUTO_BUFFER struct buffer text = {0};
    struct job_spec job = {0};
    struct error error;
    if (!fill(feed, cells, &job, &error) ||
        (upload && !field_read_text(&job_fields, JOB_UPLOAD, upload, &job, &error)) ||
        (feed->records_items &&
         !field_read_text(&job_fields, JOB_ITEMS, digests->data, &job, &error))) {
        input_fault_set(&feed->fault, EX_USAGE, "for job number %lld, %s", feed->number,
                        error.message);
    } else {
        feed->write(feed->pattern, &job, &text);
        buffer_append(&text, "", 1);
        if (map_flags->tag)
            append_tag(feed, cells, &text);
        rows_add(&feed->jobs, feed->number, text.data, text.length);
    }
    fields_free(&job_fields, &job);
}

static uint64_t digest_of(const struct buffer *item)
{
    return XXH3_64bits(item->data, item->length);
}

/* A job that goes by the places of its items, or by its number, needs them all if it needs any. */
static void make_job(struct feed *feed, size_t count)
{
    const struct pattern *pattern = feed->pattern;
    const bool needs_all =
        pattern->uses_number || (pattern->columns_used && pattern->columns.numbers_go_on);
    AUTO_BUFFER struct buffer cells = {0}, digests = {0};
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        const struct row item = groups_take(&feed->groups);
        const uint64_t digest = digest_of(&item.words);
        const bool is_done = !map_flags->fill && resume_take_item(&feed->done, digest);
        done += is_done;
        if (is_done && !needs_all)
            continue;
        buffer_append(&cells, item.words.data, item.words.length);
        resume_append_digest(&digests, digest);
    }
    feed->number++;
    feed->skipped += (long long)(done == count || !needs_all ? done : 0);
    if (done < count)
        add_job(feed, &cells, &digests, NULL);
}

static bool check_item(struct feed *feed, const struct buffer *item, long long line)
{
    const struct pattern *pattern = feed->pattern;
    const size_t width = buffer_count_words(item);
    const bool others_follow = map_options_group_items() || feed->product->count > 1;
    const size_t least = others_follow ? pattern->columns.count : pattern->columns_used;
    if (pattern->columns_used && (width < least || (others_follow && width > least)))
        return input_fault_set(&feed->fault, EX_USAGE,
                               "the item of line %lld has %zu column%s, and the command needs %zu",
                               line, width, report_plural((long long)width), least);
    return map_flags->fill || feed->groups.bytes + item->length <= LIMIT_MAP_JOB_BYTES ||
           input_fault_set(&feed->fault, EX_USAGE,
                           "at line %lld the items of one job pass the limit of %s; use -X", line,
                           size_format(LIMIT_MAP_JOB_BYTES).text);
}

/* False if there is none now. */
static bool take_item(struct feed *feed, struct buffer *item)
{
    const long long line = product_next(feed->product, item);
    if (!line || !check_item(feed, item, line))
        return false;
    if (!map_flags->fill)
        groups_add(&feed->groups, item, item->length);
    else if (resume_take_item(&feed->done, digest_of(item)))
        feed->skipped++;
    else
        groups_add(&feed->groups, item,
                   MAX(measure(feed, item), feed->bare_bytes + REFERENCE_SLACK) - feed->bare_bytes);
    return true;
}

static bool has_room(const struct feed *feed, size_t most)
{
    return !feed->fault.code && feed->jobs.count < most && rows_bytes(&feed->jobs) < READY_BYTES;
}

/* After a fault, the items that would make only a part of a job make none. */
static void advance_items(struct feed *feed, size_t most)
{
    const struct product *product = feed->product;
    AUTO_BUFFER struct buffer item = {0};
    while (has_room(feed, most) && !feed->ended) {
        const size_t count = groups_next(&feed->groups, product->ended);
        if (count > 0)
            make_job(feed, count);
        else if (product->ended)
            feed->ended = true;
        else if (take_item(feed, &item))
            continue;
        else if (!product->ended)
            return;
        else if (product->sources->lines.fault.code)
            feed->fault = product->sources->lines.fault;
    }
}

static void advance_blocks(struct feed *feed, size_t most, struct call *upload)
{
    for (struct block block;
         has_room(feed, most) && blocks_advance(feed->blocks, upload, &block);) {
        AUTO_BUFFER struct buffer digests = {0};
        const bool is_done = resume_take_item(&feed->done, block.digest);
        feed->number++;
        feed->skipped += is_done;
        resume_append_digest(&digests, block.digest);
        if (!is_done)
            add_job(feed, &(struct buffer){0}, &digests, upload ? block.upload : NULL);
        blocks_go_on(feed->blocks, !is_done);
    }
    feed->ended = blocks_have_ended(feed->blocks);
}

void feed_advance(struct feed *feed, size_t most, struct call *upload)
{
    if (feed->blocks)
        advance_blocks(feed, most, upload);
    else
        advance_items(feed, most);
    feed->ended |= feed->fault.code != 0;
}

int feed_input(const struct feed *feed)
{
    const struct source *first = feed->product->sources;
    const bool wanted = feed->blocks ? blocks_want_input(feed->blocks)
                                     : !first->lines.ended && first->rows.count == 0;
    return wanted && !feed->ended ? first->lines.fd : -1;
}

void feed_read(struct feed *feed)
{
    if (feed->blocks)
        blocks_read(feed->blocks);
    else
        source_read(feed->product->sources);
}

void feed_free(struct feed *feed)
{
    free(feed->done.sorted);
    rows_free(&feed->jobs);
    rows_free(&feed->groups.items);
    blocks_free(feed->blocks);
}
