/* A terminal that shows one page at a time, and is left as it was found. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"

struct screen;

/* NULL unless standard input and output are a terminal. */
struct screen *screen_open(void);
void screen_free(struct screen *screen);
DEFINE_AUTO(screen)

/* Replaces the page with as much of `text` as fits. */
void screen_show(struct screen *screen, const char *text);

/* Returns after that time, a key or a resize. False if the user wants to leave. */
bool screen_wait(struct screen *screen, uint64_t timeout_ns);
