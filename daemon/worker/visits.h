/* A worker on the daemon's machine that makes its visits to the spool (spool.h), one at a time and
 * as the job's user. It remembers nothing between two. Returns the exit code. */
#pragma once

int visits_serve(void);
