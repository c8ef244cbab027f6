/* The status in Prometheus's text format. */
#pragma once

#include "service/status.h"
#include "service/tally.h"

char *metrics_page(const struct status *status, const struct tally *tally);
