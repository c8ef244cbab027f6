#include "collector/itt/objects.h"

#include <stdio.h>

/* By the index of their name. */
static struct itt_domain domains[NAMES_MAX];
static struct itt_label handles[NAMES_MAX];

/* Threads that race here store the same values. */
static void fill_label(struct itt_label *label, struct name *name) {
    label->text = name->text;
    atomic_store(&label->name, name);
}

struct itt_domain *itt_domain_create(const char *text) {
    struct name *name = name_of(text);
    struct itt_domain *domain = &domains[name_index(name)];
    /* The program may have switched an existing domain off. */
    if (!atomic_load(&domain->label.name)) {
        domain->enabled = 1;
        fill_label(&domain->label, name);
    }
    return domain;
}

struct itt_label *itt_string_handle_create(const char *text) {
    struct name *name = name_of(text);
    struct itt_label *handle = &handles[name_index(name)];
    if (!atomic_load(&handle->name))
        fill_label(handle, name);
    return handle;
}

struct name *itt_name_of_function(const void *function) {
    char text[sizeof "function 0x0123456789abcdef"];
    snprintf(text, sizeof text, "function %p", function);
    return name_of_bytes(text, sizeof text);
}

static struct number of_unsigned(uint64_t value) {
    return (struct number){.type = CHANNEL_UNSIGNED, .unsigned_value = value};
}

static struct number of_signed(int64_t value) {
    return (struct number){.type = CHANNEL_SIGNED, .signed_value = value};
}

static struct number of_real(double value) {
    return (struct number){.type = CHANNEL_REAL, .real_value = value};
}

struct number itt_number_at(enum itt_type type, const void *array, size_t index) {
    switch (type) {
    case ITT_S64:
        return of_signed(((const int64_t *)array)[index]);
    case ITT_U32:
        return of_unsigned(((const uint32_t *)array)[index]);
    case ITT_S32:
        return of_signed(((const int32_t *)array)[index]);
    case ITT_U16:
        return of_unsigned(((const uint16_t *)array)[index]);
    case ITT_S16:
        return of_signed(((const int16_t *)array)[index]);
    case ITT_FLOAT:
        return of_real(((const float *)array)[index]);
    case ITT_DOUBLE:
        return of_real(((const double *)array)[index]);
    default:
        return of_unsigned(((const uint64_t *)array)[index]);
    }
}
