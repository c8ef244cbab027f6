/* The daemon's status, for people. */
#pragma once

#include <stdio.h>

#include "common/json.h"

void status_print(FILE *out, json_object *status);
