/* What addresses in modules are called. The names part and the symbol cache share this form. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"

#define INLINED_DEPTH_MAX 64

/* Strings are NULL, and the line 0, where unknown. */
struct source_name {
    const char *function;
    const char *file;
    uint32_t line;
};

struct named_address {
    uint64_t address;
    uint32_t module;
    uint32_t depth;             /* 1 to INLINED_DEPTH_MAX */
    struct source_name names[]; /* innermost first; each is inlined into the next */
};

struct name_table {
    GHashTable *addresses; /* a set of struct named_address */
    GPtrArray *warnings;   /* strings for the user */
    GPtrArray *memory;     /* the blocks that the names' strings lie in */
};

struct name_table *name_table_new(void);
void name_table_free(struct name_table *table);
DEFINE_AUTO(name_table)

/* Copies the names, in place of any that the address had. */
void name_table_set(struct name_table *table, uint32_t module, uint64_t address,
                    const struct source_name *names, size_t depth);
const struct named_address *name_table_get(const struct name_table *table, uint32_t module,
                                           uint64_t address);

/* Adds a warning unless the table has it already. */
void name_table_warn(struct name_table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Equal tables give equal bytes. */
GBytes *name_table_payload(const struct name_table *table);
struct name_table *name_table_parse(GBytes *payload, GError **error);
