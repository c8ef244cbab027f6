/* What the slow frame did that ordinary frames do not. */
#pragma once

#include "explain/verdict.h"

/* Sets the verdict's `usual`, `ordinary_frames`, `functions` and `tasks` from its profile. */
void verdict_add_contrast(struct verdict *verdict);
