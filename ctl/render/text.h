/* The parts of `spikectl show`. */
#pragma once

#include "explain/roster.h"
#include "render/sheet.h"

struct view {
    struct sheet *sheet;
    const struct verdict *verdict;
    const char *const *source_dirs; /* NULL, or as for source_line_find() */
    bool full;                      /* every frame, kernel stacks, and every row of each list */
};

/* The whole report. */
void view_print(const struct view *view);

/* The verdict, then the rows of breakdown_new() in place of the details. */
void view_print_breakdown(const struct view *view, enum grouping grouping, const GPtrArray *rows);

/* At most `frames_max` frames unless the view is full, with the guilty one marked. */
void view_print_stack(const struct view *view, const struct finding *finding, size_t frames_max);

/* A row of states for the slow thread and for each watched thread in its chain. */
void view_print_timeline(const struct view *view);

void view_print_table(const struct view *view, enum grouping grouping, const GPtrArray *rows);

/* The threads of a dump. */
void view_print_roster(const struct view *view);

enum ink ink_of_state(enum thread_state state);
