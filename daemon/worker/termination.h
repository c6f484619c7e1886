/* TERM, HUP or INT to a worker, as when a shutdown signals every process. It then ends its attempt
 * as interrupted, records that, and exits. The signal stays pending, so it can be asked for often.
 */
#pragma once

#include <stdbool.h>

void termination_catch(void);
/* Readable once one has come. */
int termination_descriptor(void);
bool termination_comes(int within_ms);
