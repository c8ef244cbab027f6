/* Where this process has its marker channel. */
#pragma once

#include <string.h>

#include "contract/channel.h"
#include "workload.h"

struct channel_range {
    unsigned char *start;
    unsigned char *end;
};

/* Aborts if it has none. */
static inline struct channel_range own_channel(void) {
    struct channel_range range = {0};
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    while (!range.start && fgets(line, sizeof line, maps))
        if (strstr(line, CHANNEL_MEMFD_NAME))
            sscanf(line, "%p-%p", &range.start, &range.end);
    fclose(maps);
    if (!range.start || !range.end)
        abort();
    return range;
}
