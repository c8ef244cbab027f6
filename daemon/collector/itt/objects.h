/* The objects of Intel's ITT interface, as its static parts lay them out.
 *
 * A static part makes its own objects until it has loaded the collector, and may free them or be
 * unloaded without notice. So objects are known by their text, and no pointer to one is kept. */
#pragma once

#include "collector/names.h"
#include "collector/notes.h"

#pragma GCC visibility push(hidden)

/* The part that domains and string handles have in common. */
struct itt_label {
    const char *text;
    const void *wide_text;
    int spare_number;
    struct name *_Atomic name; /* a spare field that is the collector's to use */
    void *next;
};

struct itt_domain {
    int enabled;
    struct itt_label label;
};

struct itt_id {
    uint64_t words[3];
};

enum itt_type {
    ITT_UNKNOWN_TYPE,
    ITT_U64,
    ITT_S64,
    ITT_U32,
    ITT_S32,
    ITT_U16,
    ITT_S16,
    ITT_FLOAT,
    ITT_DOUBLE,
};

/* Never NULL. One text always gives the same object. */
struct itt_domain *itt_domain_create(const char *text);
struct itt_label *itt_string_handle_create(const char *text);

static inline struct name *itt_name(struct itt_label *label) {
    if (!label)
        return names;
    struct name *name = atomic_load_explicit(&label->name, memory_order_acquire);
    /* The field may hold the note of another copy of the collector. */
    if ((uintptr_t)name - (uintptr_t)names < sizeof names)
        return name;
    name = name_of(label->text);
    atomic_store_explicit(&label->name, name, memory_order_release);
    return name;
}

static inline struct name *itt_domain_name(struct itt_domain *domain) {
    return itt_name(domain ? &domain->label : NULL);
}

/* An id as one word; 0 for none. */
static inline uint64_t itt_id_word(const struct itt_id *id) {
    if (!id)
        return 0;
    return id->words[0] + id->words[1] * 0x9e3779b97f4a7c15ULL +
           id->words[2] * 0xc2b2ae3d27d4eb4fULL;
}

/* An id that differs from the same id in another domain. */
static inline uint64_t itt_id_in(struct itt_domain *domain, const struct itt_id *id) {
    return itt_id_word(id) ^ (uint64_t)itt_domain_name(domain)->offset << 46;
}

/* Element `index` of an array of `type`. An unknown type is taken for ITT_U64. */
struct number itt_number_at(enum itt_type type, const void *array, size_t index);

/* An entry of a table that ends with a NULL name. Names are without their "__itt_" prefix. */
struct itt_function {
    const char *name;
    void (*function)(void);
};

#define ITT_FUNCTION(name, function) \
    { name, (void (*)(void))(function) }

extern const struct itt_function itt_span_functions[];
extern const struct itt_function itt_clock_functions[];
extern const struct itt_function itt_note_functions[];
extern const struct itt_function itt_counter_functions[];
extern const struct itt_function itt_control_functions[];

/* The name of a task that is known only by the address of its function. */
struct name *itt_name_of_function(const void *function);

#pragma GCC visibility pop

/* For the parameters that ITT's signatures impose. */
#define UNUSED __attribute__((unused))

/* For the names that Intel's loaders look up. */
#define ITT_EXPORT __attribute__((visibility("default")))

_Static_assert(sizeof(struct itt_domain) == 48 && sizeof(struct itt_label) == 40, "ITT's layout");
