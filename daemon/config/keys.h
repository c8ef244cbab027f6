/* The keys of the two kinds of section. Errors name the key, or the nearest one that exists. */
#pragma once

#include "config/config.h"

bool daemon_key_set(struct config *config, const char *key, const char *value, GError **error);
bool watch_key_set(struct watch_options *options, const char *key, const char *value,
                   GError **error);
