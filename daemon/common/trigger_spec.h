/* The syntax of --trigger. */
#pragma once

#include "contract/options.h"

/* NULL with an error that shows the right form. */
struct trigger_spec *trigger_spec_parse(const char *text, GError **error);
void trigger_spec_free(struct trigger_spec *spec);
DEFINE_AUTO(trigger_spec)
