#include "daemon/api/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Sealed, since memory that the client could shrink would fault when the daemon reads it. */
static int make_sealed(void)
{
    int fd = memfd_create("poold-output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, LIMIT_SHARED_BYTES) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0))
        close_pointee(&fd);
    return fd;
}

/* The stream of the name stands for the area. */
static int open_area(struct connection *connection, struct log_name name)
{
    shared_memory_free(connection, name.stream);
    if (connection->user->bytes + LIMIT_SHARED_BYTES > LIMIT_SHARING_USER_BYTES)
        return -1;
    int fd = make_sealed();
    char *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, LIMIT_SHARED_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        close_pointee(&fd);
    else
        connection->shared[name.stream] = memory;
    return fd;
}

bool shared_memory_reply(struct call *call, size_t area)
{
    call_enclose(call, &(struct enclosure){1, {{.stream = (enum stream)area}}, open_area});
    return call_reply(call, json_pack("{si}", "size", LIMIT_SHARED_BYTES));
}

void shared_memory_free(struct connection *connection, size_t area)
{
    if (connection->shared[area])
        munmap(connection->shared[area], LIMIT_SHARED_BYTES);
    connection->shared[area] = NULL;
}

enum { APPEND_DATA, APPEND_SHARED };

static const struct field fields[] = {
    [APPEND_DATA] = {"data", FIELD_DATA, offsetof(struct append_params, data),
                     .max = LIMIT_REQUEST_BYTES},
    [APPEND_SHARED] = {"shared", FIELD_INT, offsetof(struct append_params, shared),
                       .max = LIMIT_SHARED_BYTES},
    {"offset", FIELD_INT, offsetof(struct append_params, offset), .required = true},
};
const struct field_table append_fields = FIELD_TABLE(fields);

bool shared_memory_find_part(const struct connection *connection, size_t area,
                             const struct append_params *params, struct part *part,
                             struct error *error)
{
    if (field_given(params, APPEND_DATA) == field_given(params, APPEND_SHARED))
        return error_set(error, ERROR_INVALID, "give data or shared, and not both");
    *part = field_given(params, APPEND_DATA)
                ? (struct part){buffer_text(&params->data), params->data.length}
                : (struct part){connection->shared[area], (size_t)params->shared};
    return part->data ||
           error_set(error, ERROR_INVALID, "shared: this connection has no memory from %s.share",
                     area == SHARED_UPLOAD ? "upload" : "job");
}

bool shared_memory_reply_offset(struct call *call, const struct append_params *params,
                                struct part part)
{
    return call_reply(
        call, json_pack("{sI}", "offset", (json_int_t)params->offset + (json_int_t)part.length));
}
