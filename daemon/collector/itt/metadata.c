/* ITT's metadata, markers and stack stitching. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "collector/itt/objects.h"

static void add_marker(struct itt_domain *domain UNUSED, struct itt_id id UNUSED,
                       struct itt_label *label, int scope UNUSED) {
    note_marker(itt_name(label));
}

#define NUMBER_TEXT_SIZE 24

static size_t print_number(char *text, struct number number) {
    if (number.type == CHANNEL_REAL)
        return (size_t)snprintf(text, NUMBER_TEXT_SIZE, "%g ", number.real_value);
    if (number.type == CHANNEL_SIGNED)
        return (size_t)snprintf(text, NUMBER_TEXT_SIZE, "%" PRId64 " ", number.signed_value);
    return (size_t)snprintf(text, NUMBER_TEXT_SIZE, "%" PRIu64 " ", number.unsigned_value);
}

/* A list that is too long loses whole numbers, and ends in dots. */
static void add_list(const struct name *key, enum itt_type type, size_t count, const void *values) {
    static const char dots[] = "...";
    char text[CHANNEL_TEXT_SIZE + 1 + NUMBER_TEXT_SIZE];
    size_t length = 0;
    size_t cut = 0;
    for (size_t i = 0; i < count && length <= CHANNEL_TEXT_SIZE + 1; i++) {
        if (length + strlen(dots) <= CHANNEL_TEXT_SIZE)
            cut = length;
        length += print_number(text + length, itt_number_at(type, values, i));
    }
    if (length > CHANNEL_TEXT_SIZE + 1)
        memcpy(text + cut, dots, sizeof dots);
    note_text(key, text, length - 1);
}

static void add_scoped_numbers(struct itt_domain *domain UNUSED, int scope UNUSED,
                               struct itt_label *key, enum itt_type type, size_t count,
                               const void *values) {
    if (!values || !count || type < ITT_U64 || type > ITT_DOUBLE)
        return;
    if (count == 1)
        note_number(CHANNEL_METADATA, itt_name(key), itt_number_at(type, values, 0));
    else
        add_list(itt_name(key), type, count, values);
}

static void add_numbers(struct itt_domain *domain, struct itt_id id UNUSED, struct itt_label *key,
                        enum itt_type type, size_t count, const void *values) {
    add_scoped_numbers(domain, 0, key, type, count, values);
}

/* Programs pass both 0 and -1 for a text that ends in NUL. */
static void add_scoped_text(struct itt_domain *domain UNUSED, int scope UNUSED,
                            struct itt_label *key, const char *text, size_t length) {
    note_text(itt_name(key), text, length ? length : SIZE_MAX);
}

static void add_text(struct itt_domain *domain, struct itt_id id UNUSED, struct itt_label *key,
                     const char *text, size_t length) {
    add_scoped_text(domain, 0, key, text, length);
}

/* Anything else could make printf write to memory or abort: %n, or the '#' of a name's pattern. */
static bool has_only_plain_conversions(const char *format) {
    while ((format = strchr(format, '%'))) {
        format += 1 + strspn(format + 1, "-+ 0123456789.hlzjt");
        if (!*format || !strchr("%diuxXofFeEgGcsp", *format))
            return false;
        format++;
    }
    return true;
}

/* The note is named after the domain. A format that cannot be applied is shown as it stands. */
static void add_printed(struct itt_domain *domain, const char *format, va_list arguments) {
    char text[CHANNEL_TEXT_SIZE + 1];
    int saved_errno = errno;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    bool printed = format && has_only_plain_conversions(format) &&
                   vsnprintf(text, sizeof text, format, arguments) >= 0;
#pragma GCC diagnostic pop
    errno = saved_errno;
    note_text(itt_domain_name(domain), printed ? text : format, SIZE_MAX);
}

static void add_formatted(struct itt_domain *domain, struct itt_label *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_printed(domain, format ? format->text : NULL, arguments);
    va_end(arguments);
}

static void add_formatted_overlapped(struct itt_domain *domain, struct itt_id id UNUSED,
                                     struct itt_label *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_printed(domain, format ? format->text : NULL, arguments);
    va_end(arguments);
}

/* A function's canonical frame address is its caller's stack pointer. */
static uintptr_t spawn_work(void) {
    static _Atomic uintptr_t last_token;
    uintptr_t token = atomic_fetch_add_explicit(&last_token, 1, memory_order_relaxed) + 1;
    note_stitch(CHANNEL_STITCH_SPAWN, token, __builtin_dwarf_cfa());
    return token;
}

static void enter_work(uintptr_t token) {
    note_stitch(CHANNEL_STITCH_ENTER, token, __builtin_dwarf_cfa());
}

static void leave_work(uintptr_t token) {
    note_stitch(CHANNEL_STITCH_LEAVE, token, __builtin_dwarf_cfa());
}

/* Runtimes test this slot before they forget a token. */
static void forget_work(uintptr_t token UNUSED) {
}

const struct itt_function itt_note_functions[] = {
    ITT_FUNCTION("marker", add_marker),
    ITT_FUNCTION("metadata_add", add_numbers),
    ITT_FUNCTION("metadata_add_with_scope", add_scoped_numbers),
    ITT_FUNCTION("metadata_str_add", add_text),
    ITT_FUNCTION("metadata_str_add_with_scope", add_scoped_text),
    ITT_FUNCTION("formatted_metadata_add", add_formatted),
    ITT_FUNCTION("formatted_metadata_add_overlapped", add_formatted_overlapped),
    ITT_FUNCTION("stack_caller_create", spawn_work),
    ITT_FUNCTION("stack_caller_destroy", forget_work),
    ITT_FUNCTION("stack_callee_enter", enter_work),
    ITT_FUNCTION("stack_callee_leave", leave_work),
    {0},
};
