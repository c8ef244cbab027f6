/* Durations, sizes, counts and switches, as people type and read them. Parsers ignore letter case
 * and spaces around the number, and their errors quote the text and give an example. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "50ms", "1.5 s", "2min", "30d". Only 0 may go without a unit. */
bool parse_duration(const char *text, uint64_t *ret_ns, GError **error);
/* "4096", "64K", "64 MiB". K, M and G count in 1024s however they are spelled. */
bool parse_size(const char *text, uint64_t *ret_bytes, GError **error);
bool parse_count(const char *text, uint64_t *ret, GError **error);
/* yes, no, true, false, on, off, 1 or 0. */
bool parse_switch(const char *text, bool *ret, GError **error);

/* Returned by value, so that format_duration(x).text can stand in an argument list. */
struct quantity_text {
    char text[24];
};

/* "412 ms", "6.1 ms", "2.5 s". */
struct quantity_text format_duration(uint64_t ns);
/* "512 B", "6.1 KiB", "64 MiB". */
struct quantity_text format_size(uint64_t bytes);
