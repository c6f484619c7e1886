#include "daemon/worker/claim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/fault.h"
#include "daemon/worker/board_layout.h"

static uint32_t slot;
static int file = -1;
static struct board_head *head; /* NULL while this worker may claim nothing */

void claim_forget(void)
{
    if (head)
        munmap(head, sizeof(*head));
    head = NULL;
    close_pointee(&file);
}

/* A daemon names only one board to a worker. */
void claim_prepare(const struct request *run)
{
    if (head || run->board.length == 0 || (file = open(run->board.data, O_RDWR | O_CLOEXEC)) < 0)
        return;
    void *mapped = mmap(NULL, sizeof(*head), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        close_pointee(&file);
    else
        head = mapped;
    slot = run->slot;
}

struct offer {
    size_t place;
    int64_t state; /* 0 if there is none */
};

static struct offer first_offer(void)
{
    struct offer first = {0};
    for (size_t place = 0; place < BOARD_PLACES; place++) {
        const int64_t state = head->places[place].state;
        if (state < 0 && (!first.state || state > first.state))
            first = (struct offer){place, state};
    }
    return first;
}

/* The request is read first, since a place that is claimed may soon be another job's. The second
 * look finds an earlier offer that was made behind the first. */
static bool take(struct offer offer, struct request *request, struct buffer *bytes)
{
    struct board_place *place = &head->places[offer.place];
    const size_t length = MIN((size_t)place->length, BOARD_REQUEST_BYTES);
    buffer_clear(bytes);
    const ssize_t got =
        pread(file, buffer_reserve(bytes, length), length, board_request_offset(offer.place));
    buffer_commit(bytes, (size_t)MAX(got, 0));
    fault_point("worker-claiming");
    return wire_decode(&request_format, bytes, request) && first_offer().state == offer.state &&
           atomic_compare_exchange_strong(&place->state, &offer.state,
                                          board_claim_word(slot, clock_wall_ms()));
}

/* The job was encoded for any worker. */
static void set_slot(struct request *request)
{
    const struct buffer shared = request->pool_env;
    request->pool_env = (struct buffer){0};
    buffer_set(&request->pool_env, shared.data, shared.length);
    env_add_number(&request->pool_env, "POOLD_WORKER", slot);
    env_add_number(&request->pool_env, "POOLD_SLOT", slot);
}

bool claim_next(struct request *request, struct buffer *bytes)
{
    for (struct offer tried = {0}, offer;
         head && (offer = first_offer()).state && offer.state != tried.state; tried = offer) {
        if (take(offer, request, bytes)) {
            set_slot(request);
            fault_point("worker-claimed");
            return true;
        }
    }
    return false;
}
