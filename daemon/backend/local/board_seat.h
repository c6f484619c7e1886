/* How a local executor takes part in its pool's board. */
#pragma once

#include <sys/queue.h>

#include "daemon/backend/board.h"

struct board_seat {
    LIST_ENTRY(board_seat) link;
    uint32_t slot;
    /* Its worker has taken this attempt, at that time. */
    void (*claimed)(struct board_seat *seat, const struct claim *claim, int64_t at);
};

const char *board_path(const struct board *board);
bool board_has_file(const struct board *board);
/* From now on the worker may claim. Each is harmless if there is nothing to do. */
void board_sit(struct board *board, struct board_seat *seat, int64_t serial);
void board_leave(struct board_seat *seat);
