/* map --dry-run. */
#pragma once

#include "client/map/feed.h"

/* Prints the feed's jobs. Exits on a fault of the input. */
void dry_run_print(struct feed *feed, bool json);
