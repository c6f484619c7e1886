/* Calls whose answer a command cannot go on without, and results that come in pages. */
#pragma once

#include "client/link/rpc.h"

/* Returns once the call has a result or a refusal. Any other event is the end. */
void query_finish(struct link *link, struct call *call);

/* Points `params` at the page that follows `page`. False if there is none. */
bool query_turn_page(json_t *params, const json_t *page);
/* The array `member` of every page of a method that needs no params, as one. */
json_t *query_all(struct link *link, const char *method, const char *member);
