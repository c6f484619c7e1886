/* The local back end's `deliver` and `check_delivery`. */
#pragma once

#include "daemon/backend/backend.h"

bool delivery_start(struct delivery delivery, const struct launch *launch, struct error *error);
enum delivery_state delivery_check(struct delivery delivery, struct error *error);
