/* What the engine needs to know of the machine. */
#pragma once

#include "daemon/backend/backend.h"

/* A number that differs after each reboot. */
bool host_boot(int64_t *boot, struct error *error);
/* The daemon's own account, and the environment that a login would give it. */
void host_account(struct account *account, struct buffer *login_env);
void host_account_free(struct account *account);
