#include "client/map/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "client/io/input.h"
#include "client/io/report.h"
#include "client/map/digest.h"
#include "client/map/options.h"
#include "common/limits.h"

enum { DEFAULT_BLOCK_BYTES = 1 << 20 };

struct blocks {
    int fd;
    struct input_fault *fault;
    bool at_end;
    struct cutter cutter;
    struct buffer header;
    /* What has been read: from `unsent` to `cut` it is the block's, and the rest is undecided. */
    struct buffer raw;
    size_t unsent, cut;
    size_t dropped; /* how much of the block came before `unsent` */
    struct sender sender;
    XXH3_state_t *digest;
};

/* Parts are large, since each costs a round trip. */
static bool has_part(const struct blocks *blocks)
{
    return blocks->cutter.is_whole || blocks->cut - blocks->unsent >= LIMIT_SHARED_BYTES;
}

static size_t read_part(const struct sender *sender, char *into, size_t size)
{
    const struct blocks *blocks = sender->source;
    const size_t stored = (size_t)sender->stored, header = blocks->header.length;
    const size_t leading = MIN(header - MIN(header, stored), size);
    const size_t from = blocks->unsent + (stored - MIN(stored, header)) - blocks->dropped;
    const size_t length = MIN(blocks->cut - from, size - leading);
    if (!blocks->cutter.is_whole && blocks->cut - from < LIMIT_SHARED_BYTES)
        return 0;
    memcpy(into, buffer_text(&blocks->header) + MIN(header, stored), leading);
    memcpy(into + leading, blocks->raw.data + from, length);
    return leading + length;
}

struct blocks *blocks_new(int fd, struct input_fault *fault)
{
    struct blocks *blocks = xcalloc(1, sizeof *blocks);
    *blocks = (struct blocks){
        fd,
        fault,
        .cutter = {map_flags->null ? '\0' : '\n', buffer_text(&map_flags->recstart),
                   map_flags->block_size ? (size_t)map_flags->block_size : DEFAULT_BLOCK_BYTES,
                   .records = (size_t)map_flags->max_args},
        .sender = upload_sender(RESEND_READ),
        .digest = xcheck(XXH3_createState()),
    };
    blocks->sender.read = read_part;
    blocks->sender.source = blocks;
    XXH3_64bits_reset(blocks->digest);
    fcntl(fd, F_SETPIPE_SZ, LIMIT_SHARED_BYTES); /* so that the writer goes on during a call */
    return blocks;
}

static bool take_header(struct blocks *blocks)
{
    const char *end = memchr(blocks->raw.data, blocks->cutter.terminator, blocks->raw.length);
    const size_t length = end ? (size_t)(end - blocks->raw.data) + 1 : blocks->raw.length;
    if (length > LIMIT_SHARED_BYTES)
        return input_fault_set(blocks->fault, EX_USAGE, "the header is past the limit of %s",
                               size_format(LIMIT_SHARED_BYTES).text);
    if (end) {
        buffer_set(&blocks->header, blocks->raw.data, length);
        XXH3_64bits_update(blocks->digest, blocks->header.data, length);
        blocks->unsent = blocks->cut = length;
    }
    return end != NULL;
}

static void cut_further(struct blocks *blocks)
{
    if (map_flags->header && blocks->header.length == 0 && !take_header(blocks))
        return;
    const char *data = blocks->raw.data + blocks->cut;
    const size_t length =
        cutter_take(&blocks->cutter, data, blocks->raw.length - blocks->cut, blocks->at_end);
    XXH3_64bits_update(blocks->digest, data, length);
    blocks->cut += length;
}

bool blocks_want_input(const struct blocks *blocks)
{
    return !blocks->at_end && !blocks->fault->code && !has_part(blocks);
}

void blocks_read(struct blocks *blocks)
{
    buffer_consume(&blocks->raw, blocks->unsent);
    blocks->cut -= blocks->unsent;
    blocks->unsent = 0;
    const ssize_t length = input_read(blocks->fd, &blocks->raw);
    if (length < 0 && errno != EINTR)
        input_fault_set(blocks->fault, EX_IOERR, "cannot read the input: %s", strerror(errno));
    blocks->at_end = length == 0;
    cut_further(blocks);
}

bool blocks_have_ended(const struct blocks *blocks)
{
    return blocks->fault->code || (blocks->at_end && blocks->cutter.taken == 0);
}

bool blocks_advance(struct blocks *blocks, struct call *call, struct block *block)
{
    if (blocks_have_ended(blocks))
        return false;
    const bool is_sending = call && sender_advance(&blocks->sender, call);
    const size_t stored = call
                              ? (size_t)MAX(blocks->sender.stored - (off_t)blocks->header.length, 0)
                              : blocks->cutter.taken;
    blocks->unsent += stored - blocks->dropped;
    blocks->dropped = stored;
    if (is_sending || !blocks->cutter.is_whole)
        return false;
    *block = (struct block){upload_name(&blocks->sender), XXH3_64bits_digest(blocks->digest)};
    return true;
}

void blocks_go_on(struct blocks *blocks, bool is_taken)
{
    if (is_taken)
        upload_begin(&blocks->sender);
    blocks->sender.stored = 0;
    blocks->dropped = 0;
    cutter_begin_block(&blocks->cutter);
    XXH3_64bits_reset(blocks->digest);
    XXH3_64bits_update(blocks->digest, buffer_text(&blocks->header), blocks->header.length);
    cut_further(blocks);
}

void blocks_free(struct blocks *blocks)
{
    if (!blocks)
        return;
    sender_free(&blocks->sender);
    XXH3_freeState(blocks->digest);
    buffer_free(&blocks->header);
    buffer_free(&blocks->raw);
    free(blocks);
}
