/* The input is read as a worker's record, as a message from a worker, and as a request to one. */
#include "daemon/backend/local/codec.h"
#include "tests/fuzz/fuzz.h"

static void check_reason(const struct record *record)
{
    assert(memchr(record->outcome.reason, '\0', sizeof record->outcome.reason));
}

/* Encoding drops unknown and repeated tags, so the bytes are stable from the second round on. */
static struct buffer rewrite(const struct wire_format *format, const struct buffer *bytes)
{
    AUTO_FREE void *message = xcalloc(1, format->size);
    struct buffer out = {0};

    if (wire_decode(format, bytes, message)) {
        const size_t size = wire_encode(format, message, NULL, 0);

        assert(size <= bytes->length);
        buffer_commit(&out, wire_encode(format, message, buffer_reserve(&out, size), size));
    }
    return out;
}

static void check_round_trip(const struct wire_format *format, const struct buffer *bytes)
{
    AUTO_BUFFER struct buffer first = rewrite(format, bytes);
    AUTO_BUFFER struct buffer second = rewrite(format, &first);

    assert(buffer_equal(&first, &second));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* With no NUL after it, so that a read past the end is caught. */
    AUTO_FREE char *copy = memcpy(xcalloc(MAX(size, 1), 1), data, size);
    const struct buffer bytes = {.data = copy, .length = size};
    struct record record;

    if (codec_decode_record(&bytes, &record))
        check_reason(&record);
    const ssize_t used = codec_decode_message(&bytes, &record);
    assert(used <= (ssize_t)size);
    if (used > 0)
        check_reason(&record);
    check_round_trip(&record_format, &bytes);
    check_round_trip(&request_format, &bytes);
    return 0;
}
