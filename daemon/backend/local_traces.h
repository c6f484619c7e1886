/* A worker's traces on disk: its record, workers/SERIAL, and its socket, workers/SERIAL.sock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each int is a new descriptor, or -1 with errno set. */
int traces_create_record(int64_t serial); /* locked, sound and empty */
int traces_open_record(int64_t serial);
int traces_open_deleted_record(int64_t serial); /* which its worker still holds; else ENOENT */
int traces_listen(int64_t serial);
int traces_connect(int64_t serial);

/* Whether the process lives, and holds another file than this as its record. */
bool traces_are_elsewhere(pid_t worker, int64_t serial);

void traces_remove(int64_t serial);
void traces_remove_others(bool (*keep)(void *context, int64_t serial), void *context);
