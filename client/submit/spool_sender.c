/* Output goes as JSON until a part is large, and then through memory that the daemon shares with
 * us. That belongs to one connection, so after a break the daemon refuses the part, and we ask for
 * new memory. While we get none, parts go as JSON. */
#include "client/submit/spool_sender.h"

#include <sys/mman.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/logs/log_writer.h"

enum { JSON_BYTES = 256 << 10, LARGE_BYTES = 16 << 10 };

static void map_shared(struct spool_sender *sender, const struct call *call)
{
    if (call->descriptors.count != 1)
        return;
    sender->shared_size = (size_t)json_get_int(call->result, "size");
    char *memory =
        mmap(NULL, sender->shared_size, PROT_WRITE, MAP_SHARED, call->descriptors.fds[0], 0);
    sender->shared = memory == MAP_FAILED ? NULL : memory;
}

static bool is_invalid(const struct call *call)
{
    struct error error;
    return call->refusal && !rpc_error(call, &error) && error.reason == ERROR_INVALID;
}

static void take_answer(struct spool_sender *sender, const struct call *call)
{
    if (sender->sending == 0) {
        map_shared(sender, call);
    } else if (sender->shared && is_invalid(call)) {
        spool_sender_free(sender);
    } else {
        rpc_result(call);
        sender->stored += (off_t)sender->sending;
        sender->asked = false;
    }
}

static size_t read_spool(const struct spool_sender *sender, char *into, size_t size)
{
    const ssize_t length = pread(sender->spool, into, size, sender->stored);
    return length > 0 ? (size_t)length : 0;
}

static struct call append_call(const struct spool_sender *sender, const char *key, json_t *value)
{
    json_t *params =
        json_pack("{sI ss sI so}", "id", sender->id, "stream", stream_names[sender->stream],
                  "offset", (json_int_t)sender->stored, key, value);
    return rpc_new("job.append", params, RESEND_READ);
}

static struct call next_shared(struct spool_sender *sender)
{
    sender->sending = read_spool(sender, sender->shared, sender->shared_size);
    return sender->sending
               ? append_call(sender, "shared", json_integer((json_int_t)sender->sending))
               : (struct call){0};
}

static struct call next_unshared(struct spool_sender *sender)
{
    AUTO_FREE char *bytes = xreallocarray(NULL, JSON_BYTES, 1);
    sender->sending = read_spool(sender, bytes, JSON_BYTES);
    if (sender->sending == 0)
        return (struct call){0};
    if (sender->sending < LARGE_BYTES || sender->asked)
        return append_call(sender, "data", json_bytes(bytes, sender->sending));
    sender->sending = 0;
    sender->asked = true;
    json_t *params = json_pack("{sI ss}", "id", sender->id, "stream", stream_names[sender->stream]);
    return rpc_new("job.share", params, RESEND_READ);
}

bool spool_sender_advance(struct spool_sender *sender, struct call *call)
{
    if (call->answered) {
        take_answer(sender, call);
        rpc_free(call);
    }
    if (!call->method)
        *call = sender->shared ? next_shared(sender) : next_unshared(sender);
    return call->method != NULL;
}

void spool_sender_free(struct spool_sender *sender)
{
    if (sender->shared)
        munmap(sender->shared, sender->shared_size);
    sender->shared = NULL;
}
