/* How much is recorded. The CPU budget lowers it. */
#pragma once

enum detail {
    DETAIL_FULL,
    DETAIL_REDUCED, /* fewer samples, and no short waits */
    DETAIL_MINIMAL, /* only what late focus threads do; spikes are still caught */
};
