/* Bytes go as JSON until a part is large, and then through memory that the daemon shares with
 * us. That belongs to one connection, so after a break the daemon refuses the part, and we ask for
 * new memory. While we get none, parts go as JSON. */
#include "client/submit/sender.h"

#include <sys/mman.h>

#include "client/io/json.h"

enum { JSON_BYTES = 256 << 10, LARGE_BYTES = 16 << 10 };

static void map_shared(struct sender *sender, const struct call *call)
{
    if (call->descriptors.count != 1)
        return;
    sender->shared_size = (size_t)json_get_int(call->result, "size");
    char *memory =
        mmap(NULL, sender->shared_size, PROT_WRITE, MAP_SHARED, call->descriptors.fds[0], 0);
    sender->shared = memory == MAP_FAILED ? NULL : memory;
}

static void unmap_shared(struct sender *sender)
{
    if (sender->shared)
        munmap(sender->shared, sender->shared_size);
    sender->shared = NULL;
}

static bool is_invalid(const struct call *call)
{
    struct error error;
    return call->refusal && !rpc_error(call, &error) && error.reason == ERROR_INVALID;
}

static void take_answer(struct sender *sender, const struct call *call)
{
    if (sender->sending == 0) {
        map_shared(sender, call);
    } else if (sender->shared && is_invalid(call)) {
        unmap_shared(sender);
    } else {
        rpc_result(call);
        sender->stored += (off_t)sender->sending;
        sender->asked = false;
    }
}

static struct call append_call(const struct sender *sender, const char *key, json_t *value)
{
    json_t *params = json_pack("{sI so}", "offset", (json_int_t)sender->stored, key, value);
    json_object_update(params, sender->append_params);
    return rpc_new(sender->append_method, params, sender->resend);
}

static struct call next_shared(struct sender *sender)
{
    sender->sending = sender->read(sender, sender->shared, sender->shared_size);
    return sender->sending
               ? append_call(sender, "shared", json_integer((json_int_t)sender->sending))
               : (struct call){0};
}

static struct call next_unshared(struct sender *sender)
{
    AUTO_FREE char *bytes = xreallocarray(NULL, JSON_BYTES, 1);
    sender->sending = sender->read(sender, bytes, JSON_BYTES);
    if (sender->sending == 0)
        return (struct call){0};
    if (sender->sending < LARGE_BYTES || sender->asked)
        return append_call(sender, "data", json_bytes(bytes, sender->sending));
    sender->sending = 0;
    sender->asked = true;
    return rpc_new(sender->share_method, json_incref(sender->share_params), RESEND_READ);
}

bool sender_advance(struct sender *sender, struct call *call)
{
    if (call->answered) {
        take_answer(sender, call);
        rpc_free(call);
    }
    if (!call->method)
        *call = sender->shared ? next_shared(sender) : next_unshared(sender);
    return call->method != NULL;
}

void sender_free(struct sender *sender)
{
    unmap_shared(sender);
    json_decref(sender->append_params);
    json_decref(sender->share_params);
}
