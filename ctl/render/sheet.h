/* Text for a terminal. Whatever is put on a sheet is escaped, and kept within its width. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/auto.h"

enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_FAINT,
    INK_RED,
    INK_GREEN,
    INK_YELLOW,
    INK_BLUE,
    INK_MAGENTA,
};

struct sheet {
    FILE *out;
    unsigned width;
    unsigned column; /* where the next character goes */
    unsigned gap;    /* spaces that are owed, if more follows on the line */
    bool is_terminal;
    bool has_colour;
    bool is_paged;
};

/* In colour on a terminal, unless NO_COLOR is set. 80 columns wide anywhere else. */
struct sheet sheet_for(FILE *out);

/* For standard output: on a terminal it goes through the user's pager, if `page` allows. */
struct sheet sheet_for_stdout(bool page);

/* Waits for the pager. */
void sheet_close(struct sheet *sheet);

/* The columns that `text` takes once escaped. */
unsigned sheet_measure(const char *text);

/* Moves right to `column`, if that is not passed already. */
void sheet_tab(struct sheet *sheet, unsigned column);

/* Puts at most `room` columns, and no more than the line has left. Marks a cut with "...". */
void sheet_put(struct sheet *sheet, enum ink ink, unsigned room, const char *text);

/* Puts text so that it ends at `column`. */
void sheet_put_right(struct sheet *sheet, enum ink ink, unsigned column, const char *text);

/* Puts all of the text, going on at `indent` on further lines, and ends the line. */
void sheet_flow(struct sheet *sheet, enum ink ink, unsigned indent, const char *text);

void sheet_end_line(struct sheet *sheet);
