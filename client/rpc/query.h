/* Results that come in pages. */
#pragma once

#include "client/rpc/rpc.h"

/* Points `params` at the page that follows `page`. False if there is none. */
bool query_turn_page(json_t *params, const json_t *page);
/* The array `member` of every page of a method that needs no params, as one. */
json_t *query_all(struct conn *conn, const char *method, const char *member);
