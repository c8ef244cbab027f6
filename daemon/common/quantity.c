#include "common/quantity.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/error.h"

/* Leaves room to add any two quantities, or one to a clock reading. */
#define QUANTITY_MAX 4e18

struct unit {
    const char *spellings; /* between spaces; the first is the one printed */
    uint64_t factor;
};

static const struct unit duration_units[] = {
    {" ns nsec ", 1},
    {" us usec µs μs ", MICROSECOND_NS},
    {" ms msec msecs millisecond milliseconds ", MILLISECOND_NS},
    {" s sec secs second seconds ", SECOND_NS},
    {" min m mins minute minutes ", 60 * SECOND_NS},
    {" h hr hour hours ", 3600 * SECOND_NS},
    {" d day days ", 86400 * SECOND_NS},
    {" w week weeks ", 604800 * SECOND_NS},
    {0},
};

static const struct unit size_units[] = {
    {" B byte bytes  ", 1},
    {" KiB K KB ", UINT64_C(1) << 10},
    {" MiB M MB ", UINT64_C(1) << 20},
    {" GiB G GB ", UINT64_C(1) << 30},
    {" TiB T TB ", UINT64_C(1) << 40},
    {0},
};

/* Also skips the no-break spaces that word processors put between a number and its unit. */
static const char *skip_spaces(const char *text) {
    while (g_unichar_isspace(g_utf8_get_char_validated(text, -1)))
        text = g_utf8_next_char(text);
    return text;
}

static bool parse_with_unit(const char *text, const struct unit *units, uint64_t *ret) {
    const char *start = skip_spaces(text);
    size_t digits = strspn(start, "0123456789.");
    g_autofree char *number = g_strndup(start, digits);
    char *end = NULL;
    double value = g_ascii_strtod(number, &end);
    if (end == number || *end != '\0')
        return false;

    g_autofree char *word = g_strchomp(g_strdup(skip_spaces(start + digits)));
    if (*word == '\0' && value == 0) {
        *ret = 0;
        return true;
    }
    if (strchr(word, ' '))
        return false;

    g_autofree char *spelling = g_strconcat(" ", word, " ", NULL);
    for (; units->spellings; units++) {
        double scaled = value * (double)units->factor;
        if (strcasestr(units->spellings, spelling) && scaled <= QUANTITY_MAX) {
            *ret = (uint64_t)(scaled + 0.5);
            return true;
        }
    }
    return false;
}

bool parse_duration(const char *text, uint64_t *ret_ns, GError **error) {
    return parse_with_unit(text, duration_units, ret_ns) ||
           fail(error, "'%s' is not a duration; write a number and a unit, as in 50ms or 1.5s",
                text);
}

bool parse_size(const char *text, uint64_t *ret_bytes, GError **error) {
    return parse_with_unit(text, size_units, ret_bytes) ||
           fail(error, "'%s' is not a size; write it as in 4096, 64K or 1.5G", text);
}

bool parse_count(const char *text, uint64_t *ret, GError **error) {
    g_autofree char *digits = g_strstrip(g_strdup(text));
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 0, G_MAXINT64, &value, NULL))
        return fail(error, "'%s' is not a whole number; write only digits", text);
    *ret = value;
    return true;
}

bool parse_switch(const char *text, bool *ret, GError **error) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    g_autofree char *word = g_strstrip(g_strdup(text));
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(word, words[i]) == 0) {
            *ret = i % 2 == 1;
            return true;
        }
    }
    return fail(error, "'%s' is neither yes nor no", text);
}

static struct quantity_text format_in(uint64_t value, const struct unit *unit) {
    struct quantity_text result;
    double scaled = (double)value / (double)unit->factor;
    const char *name = unit->spellings + 1;
    int length = (int)strcspn(name, " ");
    if (scaled < 9.95)
        snprintf(result.text, sizeof result.text, "%.*g %.*s", 2, scaled, length, name);
    else
        snprintf(result.text, sizeof result.text, "%.0f %.*s", scaled, length, name);
    return result;
}

static const struct unit *largest_unit_in(uint64_t value, const struct unit *units) {
    while (units[1].spellings && value >= units[1].factor)
        units++;
    return units;
}

struct quantity_text format_duration(uint64_t ns) {
    return format_in(ns, largest_unit_in(ns == 0 ? MILLISECOND_NS : ns, duration_units));
}

struct quantity_text format_size(uint64_t bytes) {
    return format_in(bytes, largest_unit_in(bytes, size_units));
}
