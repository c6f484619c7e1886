#include "daemon/worker/claim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/fault.h"
#include "daemon/worker/board_layout.h"

static struct buffer path;
static uint32_t slot;
static bool allowed;
static int file = -1;
static struct board_head *head;

void claim_forget(void)
{
    if (head)
        munmap(head, sizeof(*head));
    head = NULL;
    close_pointee(&file);
    buffer_free(&path);
    allowed = false;
}

void claim_prepare(const struct request *run)
{
    if (!buffer_equal(&path, &run->board)) {
        claim_forget();
        buffer_set(&path, run->board.data, run->board.length);
    }
    slot = run->slot;
    allowed = run->may_claim;
}

/* The daemon names the board before it has a use for the file. */
static bool map_board(void)
{
    struct stat status;
    if (head || path.length == 0 || (file = open(path.data, O_RDWR | O_CLOEXEC)) < 0)
        return head != NULL;
    void *mapped = fstat(file, &status) < 0 || status.st_size < (off_t)sizeof(*head)
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(*head), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        close_pointee(&file);
    else
        head = mapped;
    return head != NULL;
}

bool claim_stop_all(void)
{
    if (map_board())
        head->unheard_failures++;
    return head != NULL;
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
}

bool claim_next(struct request *request, struct buffer *bytes)
{
    if (!allowed || !map_board())
        return false;
    for (struct offer tried = {0}, offer;
         !head->unheard_failures && (offer = first_offer()).state && offer.state != tried.state;
         tried = offer) {
        if (take(offer, request, bytes)) {
            set_slot(request);
            fault_point("worker-claimed");
            return true;
        }
    }
    return false;
}
