/* Runs the command of one notice, as its user, and writes how that went. It needs no daemon. */
#pragma once

/* Returns the exit code. messages.h says what it inherits. */
int notifier_run(void);
