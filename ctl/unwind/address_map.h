/* What lay at an address of a process, at a given time. */
#pragma once

#include <glib.h>

#include "common/auto.h"
#include "contract/record.h"

struct address_map;

/* From a snapshot's records, which must outlive it. */
struct address_map *address_map_new(const GPtrArray *records);
void address_map_free(struct address_map *map);
DEFINE_AUTO(address_map)

/* One process at one time. */
struct moment {
    const struct process_map *process; /* NULL if nothing is known of it */
    uint64_t time_ns;
};

struct moment address_map_at(const struct address_map *map, uint32_t pid, uint64_t time_ns);

/* NULL if there was none. */
const struct record_mapping *moment_mapping(struct moment moment, uint64_t address);
const struct record_jit *moment_jit_method(struct moment moment, uint64_t address);
