/* libyaml's errors, reworded to name the cause. */
#pragma once

#include <yaml.h>

#include "daemon/config/problems.h"

struct place syntax_place(yaml_mark_t mark);
/* For a parser that has just failed on `text`. */
void syntax_explain(const yaml_parser_t *parser, const char *text, size_t length,
                    struct problems *errors);
/* Reports a scalar that is legal, but cannot be what was meant. */
void syntax_check_scalar(const yaml_event_t *event, struct problems *errors);
