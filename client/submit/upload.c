#include "client/submit/upload.h"

#include <sys/param.h>

#include "client/io/input.h"
#include "client/io/json.h"
#include "common/limits.h"

struct sender upload_sender(enum resend resend)
{
    struct sender sender = {"upload.append", "upload.share", json_object(), .resend = resend};
    upload_begin(&sender);
    return sender;
}

void upload_begin(struct sender *sender)
{
    static long long count;
    json_object_set_new(sender->append_params, "upload",
                        json_sprintf("%s-%lld", rpc_client(), ++count));
    sender->stored = 0;
}

const char *upload_name(const struct sender *sender)
{
    return json_get_text(sender->append_params, "upload");
}

struct part {
    const struct buffer *bytes;
    off_t offset; /* of the first */
};

static size_t read_part(const struct sender *sender, char *into, size_t size)
{
    const struct part *part = sender->source;
    const size_t sent = (size_t)(sender->stored - part->offset);
    const size_t length = MIN(size, part->bytes->length - sent);
    memcpy(into, part->bytes->data + sent, length);
    return length;
}

void upload_stdin(struct conn *conn, struct buffer *start, struct buffer *name)
{
    struct part part = {start, 0};
    struct sender sender = upload_sender(RESEND_CHANGE);
    sender.read = read_part;
    sender.source = &part;
    for (struct call call = {0}; start->length > 0; input_fill(start, LIMIT_SHARED_BYTES)) {
        part.offset = sender.stored;
        while (sender_advance(&sender, &call))
            rpc_finish(conn, &call);
        buffer_clear(start);
    }
    json_decref(rpc_call(conn, "upload.keep", json_incref(sender.append_params), RESEND_CHANGE));
    buffer_set_text(name, upload_name(&sender));
    sender_free(&sender);
}
