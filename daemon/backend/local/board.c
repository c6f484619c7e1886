#include "daemon/backend/board.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/limits.h"
#include "daemon/backend/local/board_seat.h"
#include "daemon/backend/local/codec.h"
#include "daemon/backend/local/worker_files.h"
#include "daemon/backend/run_request.h"
#include "daemon/worker/board_layout.h"

_Static_assert(BOARD_PLACE_COUNT == BOARD_PLACES, "the engine numbers the places");
_Static_assert(BOARD_SLOTS > LIMIT_WORKERS, "slots count from 1");

struct board {
    char *path;
    int file;
    struct board_head *head; /* NULL while there is no file */
    LIST_HEAD(, board_seat) seats;
    int64_t last_order;
    bool has_requests;
    struct {
        int64_t attempt, timeout;
    } filled[BOARD_PLACES];
    /* The places on offer, in order. Workers take them from the front. */
    uint8_t offers[BOARD_PLACES];
    size_t collected, offered;
};

struct board *board_new(int64_t serial)
{
    struct board *board = xcalloc(1, sizeof(*board));
    board->path = worker_files_board_path(serial);
    board->file = -1;
    return board;
}

static bool map(struct board *board)
{
    void *head =
        mmap(NULL, sizeof(*board->head), PROT_READ | PROT_WRITE, MAP_SHARED, board->file, 0);
    board->head = head == MAP_FAILED ? NULL : head;
    return board->head != NULL;
}

/* The head gets its blocks at once, since a store to a mapping cannot fail gracefully. */
bool board_make(struct board *board)
{
    if (board->head)
        return true;
    board->file = open(board->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (board->file < 0 || posix_fallocate(board->file, 0, sizeof(*board->head)) != 0 ||
        !map(board))
        close_pointee(&board->file);
    return board->head != NULL;
}

/* From the back, so that a worker never passes over a job. */
static void withdraw_unclaimed(struct board *board)
{
    for (; board->offered > board->collected; board->offered--) {
        struct board_place *place = &board->head->places[board->offers[board->offered - 1]];
        if (!atomic_compare_exchange_strong(&place->state, &(int64_t){-place->order}, 0))
            return;
    }
}

void board_free(struct board *board)
{
    withdraw_unclaimed(board);
    while (!LIST_EMPTY(&board->seats))
        board_leave(LIST_FIRST(&board->seats));
    if (board->head)
        munmap(board->head, sizeof(*board->head));
    close_pointee(&board->file);
    free(board->path);
    free(board);
}

void board_assign(struct board *board, size_t place, int64_t job)
{
    board->head->places[place].state = 0;
    board->head->places[place].job = job;
    board->head->job_slots[place] = 0;
}

bool board_fill(struct board *board, size_t place, const struct launch *launch)
{
    AUTO_BUFFER struct buffer request = run_request_encode(launch, &(struct run_context){0});
    board->has_requests = true;
    board->filled[place].attempt = launch->attempt;
    board->filled[place].timeout = launch->spec->timeout;
    board->head->places[place].length = (int64_t)request.length;
    return request.length <= BOARD_REQUEST_BYTES &&
           pwrite(board->file, request.data, request.length, board_request_offset(place)) ==
               (ssize_t)request.length;
}

void board_erase_requests(struct board *board)
{
    if (board->has_requests)
        board->has_requests = ftruncate(board->file, sizeof(*board->head)) < 0;
}

void board_offer(struct board *board, size_t place)
{
    board->offers[board->offered++] = (uint8_t)place;
    board->head->places[place].order = ++board->last_order;
    board->head->places[place].state = -board->last_order;
}

static struct board_claim read_claim(const struct board *board, const struct board_place *place)
{
    const int64_t word = place->state;
    const uint32_t slot = word & ((1 << BOARD_SLOT_BITS) - 1);
    const uint16_t job_slot = board->head->job_slots[place - board->head->places];
    return (struct board_claim){slot < BOARD_SLOTS ? board->head->serials[slot] : 0, slot,
                                word >> BOARD_SLOT_BITS, place->order, job_slot ? job_slot : slot};
}

static void raise_claimed(const struct board *board, size_t place)
{
    const struct board_claim by = read_claim(board, &board->head->places[place]);
    const int64_t timeout = board->filled[place].timeout;
    const struct claim claim = {
        .job = board->head->places[place].job,
        .attempt = board->filled[place].attempt,
        .same_boot = true,
        .timeout = timeout == UNBOUNDED ? UNBOUNDED : timeout - (clock_wall_ms() - by.at),
    };
    struct board_seat *seat;
    LIST_FOREACH (seat, &board->seats, link)
        if (seat->slot == by.slot)
            seat->claimed(seat, &claim, by.at);
}

void board_collect(struct board *board)
{
    while (board->collected < board->offered &&
           board->head->places[board->offers[board->collected]].state > 0)
        raise_claimed(board, board->offers[board->collected++]);
}

void board_withdraw(struct board *board)
{
    withdraw_unclaimed(board);
    board_collect(board);
    board->collected = board->offered = 0;
}

void board_claim(struct board *board, size_t place, struct board_claim claim)
{
    board->head->serials[claim.slot] = claim.serial;
    board->head->job_slots[place] = (uint16_t)claim.job_slot;
    board->head->places[place].order = ++board->last_order;
    board->head->places[place].state = board_claim_word(claim.slot, claim.at);
}

struct board *board_recover(int64_t serial)
{
    struct board *board = board_new(serial);
    struct stat status;
    board->file = open(board->path, O_RDWR | O_CLOEXEC);
    if (board->file < 0 || fstat(board->file, &status) < 0 ||
        status.st_size < (off_t)offsetof(struct board_head, job_slots) || !map(board))
        return board;
    for (size_t place = 0; place < BOARD_PLACES; place++) {
        int64_t state = board->head->places[place].state;
        if (state < 0)
            atomic_compare_exchange_strong(&board->head->places[place].state, &state, 0);
    }
    return board;
}

enum board_verdict board_judge(const struct board *board, size_t place, int64_t job,
                               struct board_claim *claim)
{
    if (!board->head || board->head->places[place].job != job)
        return BOARD_UNKNOWN;
    if (board->head->places[place].state == 0)
        return BOARD_UNCLAIMED;
    *claim = read_claim(board, &board->head->places[place]);
    return claim->serial && claim->slot ? BOARD_CLAIMED : BOARD_UNKNOWN;
}

const char *board_path(const struct board *board)
{
    return board->path;
}

bool board_has_file(const struct board *board)
{
    return board->head != NULL;
}

void board_sit(struct board *board, struct board_seat *seat, int64_t serial)
{
    if (seat->link.le_prev)
        return;
    board->head->serials[seat->slot] = serial;
    LIST_INSERT_HEAD(&board->seats, seat, link);
}

void board_leave(struct board_seat *seat)
{
    if (seat->link.le_prev)
        LIST_REMOVE(seat, link);
    seat->link.le_prev = NULL;
}
