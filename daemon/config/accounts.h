/* Whether the users and groups that a config names exist. */
#pragma once

#include "daemon/config/config.h"

/* Adds a warning for each that does not. It is no error, since accounts come and go while a daemon
 * runs. The user database may be slow, so this is not for the daemon's loop. */
void config_check_accounts(const struct config *config, const char *path,
                           struct config_report *report);
