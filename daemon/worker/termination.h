/* TERM, HUP or INT to a worker, as when a shutdown signals every process. The worker then ends its
 * attempt as interrupted, records that, and exits. The signal is never read, so it stays visible.
 */
#pragma once

#include <stdbool.h>

void termination_catch(void);
/* Readable once one of the signals has come. */
int termination_descriptor(void);
bool termination_wait(int within_ms);
