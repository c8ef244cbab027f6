/* Points the function slots of an ITT static part at the collector. */
#include <stdlib.h>

#include "collector/itt/objects.h"
#include "spiked.h"

#define PREFIX "__itt_"
#define STATIC_PART_MAGIC "\xED\xAB\xAB\xEC\x0D\xEE\xDA\x30"

struct itt_slot {
    const char *name;
    void (**target)(void);
    void (*first_call_stub)(void);
    void (*fallback)(void);
    int groups;
};

struct itt_static_part {
    char magic[8];
    unsigned long version[3];
    _Atomic long initialized;
    char unused[80];
    const struct itt_slot *slots; /* up to one with a NULL name */
};

_Static_assert(offsetof(struct itt_static_part, slots) == 120, "ITT's layout");

/* Some programs take NULL to mean that there is no collector. */
static const char *api_version(void) {
    return "spiked " SPIKED_VERSION;
}

static const struct itt_function object_functions[] = {
    ITT_FUNCTION("api_version", api_version),
    ITT_FUNCTION("domain_create", itt_domain_create),
    ITT_FUNCTION("string_handle_create", itt_string_handle_create),
    {0},
};

static const struct itt_function *const tables[] = {
    object_functions,   itt_span_functions,    itt_clock_functions,
    itt_note_functions, itt_counter_functions, itt_control_functions,
};

static const struct itt_function *function_named(const char *name) {
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof tables / sizeof(void *); i++)
        for (const struct itt_function *entry = tables[i]; entry->name; entry++)
            if (strcmp(name + strlen(PREFIX), entry->name) == 0)
                return entry;
    return NULL;
}

static bool is_static_part(const struct itt_static_part *part) {
    return part && memcmp(part->magic, STATIC_PART_MAGIC, sizeof part->magic) == 0;
}

/* Each static part in the process calls this once, and again after its library is reloaded. */
ITT_EXPORT void itt_api_init(struct itt_static_part *part, int groups) __asm__("__itt_api_init");

void itt_api_init(struct itt_static_part *part, int groups UNUSED) {
    if (!is_static_part(part))
        return;
    for (const struct itt_slot *slot = part->slots; slot->name; slot++) {
        const struct itt_function *entry = function_named(slot->name);
        *slot->target = entry ? entry->function : slot->fallback;
    }
}

/* A collector named in the environment comes first, so that other profilers still work. */
void spiked_connect_itt(void *static_part) {
    struct itt_static_part *part = static_part;
    const char *named = getenv("INTEL_LIBITTNOTIFY64");
    if ((named && *named) || !is_static_part(part) || atomic_exchange(&part->initialized, 1))
        return;
    itt_api_init(part, -1);
}
