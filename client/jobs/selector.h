/* Choosing jobs on the command line: ids, ranges and filters. */
#pragma once

#include "client/cli/command.h"
#include "client/rpc/rpc.h"

#define SELECTOR_HELP "SELECTOR is ids, ranges (7 9-12) or last, and the filters; all must match.\n"

extern const struct option_group selector_group;
/* Only the filters that outlive a job: pool, name, user, since and until. */
extern const struct option_group selector_usage_group;

/* Stands for the id of the caller's latest job. */
#define SELECTOR_LAST "last"

/* That id. The daemon is asked only once, so the word means one job throughout a command. */
json_int_t selector_last(struct conn *conn);
/* The first operand, as a job's id. Exits if it is none. */
json_int_t selector_read_id(const struct invocation *invocation);
/* Whether the word is meant as an id or a range. */
bool selector_is_like_id(const char *word);
/* For a selector that found nothing: tells of a --match that can only match a whole command. */
void selector_hint_of_match(const json_t *selector);
/* The protocol's selector, from the filters and the operands after the first `skip`; {} if there
 * are none. */
json_t *selector_read(const struct invocation *invocation, size_t skip);
/* The same for the commands that never default to all jobs. */
json_t *selector_require(const struct invocation *invocation, size_t skip);

/* Sets *pages to an array of arrays of [first, last]: the ids that match now, each page fit for
 * one request. Any event but CONN_READY leaves it incomplete. */
enum conn_event selector_resolve(struct conn *conn, json_t *selector, json_t **pages);
/* The same, but it returns the pages, and exits on any other event. */
json_t *selector_pages(struct conn *conn, json_t *selector);

/* {"pool": name}. Exits if no pool could have that name. */
json_t *selector_of_pool(const char *name);
