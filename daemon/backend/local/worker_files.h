/* A worker's files: its record, workers/SERIAL, and its socket, workers/SERIAL.sock. A pool's board
 * is named and removed like them. */
#pragma once

#include "daemon/worker/record.h"

/* Each int is a new descriptor, or -1 with errno set. */
int worker_files_create_record(int64_t serial); /* locked, sound and empty */
int worker_files_open_record(int64_t serial);
int worker_files_open_deleted_record(int64_t serial); /* through the worker that holds it */
int worker_files_listen(int64_t serial);
int worker_files_connect(int64_t serial);
int worker_files_connect_terminal(int64_t job, int64_t attempt);

/* Each reads a record of any version. 0, or a negative errno: -EBADMSG if it is damaged. */
int worker_files_read_record(int fd, uint32_t position, struct record *record);
/* That of this attempt; or, if the file is sound and has none, another. */
int worker_files_find_record(int fd, int64_t job, int64_t attempt, struct record *record);
/* Leaves only a first position that is empty. False if that fails. */
bool worker_files_empty_record(int64_t serial);
/* To be freed. */
char *worker_files_board_path(int64_t serial);
/* Whether the process lives, and holds another file than this as its record. */
bool worker_files_are_elsewhere(pid_t worker, int64_t serial);

void worker_files_remove(int64_t serial);
/* Sends TERM to the workers that hold the records. */
void worker_files_stop_others(bool (*keep)(int64_t serial));
void worker_files_remove_others(bool (*keep)(int64_t serial));
