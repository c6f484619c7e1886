/* INT, TERM and HUP as events, for the commands that have a job to cancel before they go. */
#pragma once

#include <stdbool.h>

/* Starts to catch them, and to ignore PIPE. */
void interrupt_catch(void);
/* For a command that only cleans up first: catches those three and PIPE, unless ignored. */
void interrupt_catch_for_cleanup(void);
/* Dies of the signal, as if it had not been caught. */
void interrupt_raise(int number);
/* Readable while one is pending; -1 before interrupt_catch(). */
int interrupt_fd(void);
bool interrupt_is_pending(void);
/* Clears the pending signal and returns it. Returns 0 if it duplicates the one just before:
 * timeout(1) and shells signal both a process and its group. */
int interrupt_take(void);
