#include "symbols/perf_map.h"

#include <stdbool.h>
#include <string.h>

#include "contract/record.h"
#include "symbols/sorted.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct line {
    const char *at;
    const char *end;
};

/* Reads a hexadecimal number and the blanks after it. */
static bool take_number(struct line *line, uint64_t *ret) {
    if (line->end - line->at > 2 && g_ascii_strncasecmp(line->at, "0x", 2) == 0)
        line->at += 2;
    const char *first = line->at;
    for (*ret = 0; line->at < line->end && g_ascii_isxdigit(*line->at); line->at++)
        *ret = *ret << 4 | (uint64_t)g_ascii_xdigit_value(*line->at);
    const char *after = line->at;
    while (line->at < line->end && g_ascii_isspace(*line->at))
        line->at++;
    return after > first && after - first <= 16 && line->at > after;
}

/* Lines are read last first, and `next_open` skips the addresses that have a name already. */
static size_t first_open(size_t *next_open, size_t index) {
    while (next_open[index] != index)
        index = next_open[index] = next_open[next_open[index]];
    return index;
}

static void apply(struct line line, const GArray *addresses, size_t *next_open, GPtrArray *names) {
    while (line.at < line.end && g_ascii_isspace(*line.at))
        line.at++;
    while (line.at < line.end && g_ascii_isspace(line.end[-1]))
        line.end--;
    uint64_t start = 0;
    uint64_t size = 0;
    if (!take_number(&line, &start) || !take_number(&line, &size) || start == 0)
        return;

    const uint64_t *all = (const uint64_t *)addresses->data;
    size_t length = MIN((size_t)(line.end - line.at), MARKER_NAME_SIZE - 1);
    size_t i = first_open(next_open, count_up_to(all, addresses->len, sizeof *all, start - 1));
    for (; i < addresses->len && all[i] - start < size; i = first_open(next_open, i)) {
        names->pdata[i] = g_strndup(line.at, length);
        next_open[i] = i + 1;
    }
}

GPtrArray *perf_map_names(const char *text, size_t size, const GArray *addresses) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (gint)addresses->len);
    g_autofree size_t *next_open = g_new(size_t, addresses->len + 1);
    for (size_t i = 0; i <= addresses->len; i++)
        next_open[i] = i;

    const char *end = text + size;
    if (size >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0)
        text += 3;
    for (const char *at = end; at > text && end - at < PERF_MAP_BYTES_MAX;) {
        const char *newline = memrchr(text, '\n', (size_t)(at - text));
        apply((struct line){newline ? newline + 1 : text, at}, addresses, next_open, names);
        at = newline ? newline : text;
    }
    return names;
}
