/* A worker's files: its record, workers/SERIAL, and its socket, workers/SERIAL.sock. */
#pragma once

#include "daemon/worker/record.h"

/* Each int is a new descriptor, or -1 with errno set. */
int worker_files_create_record(int64_t serial); /* locked, sound and empty */
int worker_files_open_record(int64_t serial);
int worker_files_open_deleted_record(int64_t serial); /* through the worker that holds it */
int worker_files_listen(int64_t serial);
int worker_files_connect(int64_t serial);

/* Reads a record of any version. 0, or a negative errno: -EBADMSG if it is damaged. */
int worker_files_read_record(int fd, struct record *record);
/* Whether the process lives, and holds another file than this as its record. */
bool worker_files_are_elsewhere(pid_t worker, int64_t serial);

void worker_files_remove(int64_t serial);
void worker_files_remove_others(bool (*keep)(int64_t serial));
