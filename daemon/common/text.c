#include "common/text.h"

#include <fnmatch.h>
#include <string.h>

#define DISTANCE_LENGTH_MAX 128

char *text_printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *printable = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isprint(character))
            g_string_append_unichar(printable, character);
        else if (character < 0x80)
            g_string_append_printf(printable, "\\x%02x", character);
        else
            g_string_append_printf(printable, "\\u%04x", character);
    }
    return g_string_free(printable, FALSE);
}

bool text_same_key(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (g_ascii_tolower(*a) != g_ascii_tolower(*b))
            return false;
        if (*a == '\0')
            return true;
    }
}

unsigned text_distance(const char *a, const char *b) {
    unsigned a_length = (unsigned)strnlen(a, DISTANCE_LENGTH_MAX);
    unsigned b_length = (unsigned)strnlen(b, DISTANCE_LENGTH_MAX);
    unsigned row[DISTANCE_LENGTH_MAX + 1];
    for (unsigned j = 0; j <= b_length; j++)
        row[j] = j;

    for (unsigned i = 1; i <= a_length; i++) {
        unsigned diagonal = row[0];
        row[0] = i;
        for (unsigned j = 1; j <= b_length; j++) {
            bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            unsigned replaced = diagonal + differ;
            unsigned shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    return row[b_length];
}

const char *text_nearest(const char *word, const char *const *candidates) {
    const char *nearest = NULL;
    unsigned least = G_MAXUINT;
    for (; *candidates; candidates++) {
        unsigned distance = text_distance(word, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

bool text_matches_any(const GPtrArray *globs, const char *text) {
    for (guint i = 0; i < globs->len; i++)
        if (fnmatch(globs->pdata[i], text, 0) == 0)
            return true;
    return false;
}
