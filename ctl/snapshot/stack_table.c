#include "snapshot/stacks.h"

struct stack_table *stack_table_new(void) {
    struct stack_table *table = g_new0(struct stack_table, 1);
    table->stacks = g_ptr_array_new();
    table->warnings = g_ptr_array_new_with_free_func(g_free);
    table->memory = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void stack_table_free(struct stack_table *table) {
    if (!table)
        return;
    g_ptr_array_unref(table->stacks);
    g_ptr_array_unref(table->warnings);
    g_ptr_array_unref(table->memory);
    g_free(table);
}
