/* Telling a program's own code from the libraries that it waits in. */
#pragma once

#include "snapshot/stacks.h"

/* The last component of a path; "" for NULL. */
const char *path_tail(const char *path);

/* The function, else "module+0xoffset". Not yet escaped for any output. */
char *frame_label(const struct frame *frame);

/* The function, else one name for all of the module's unnamed code: without names there is no
 * telling where one function ends and the next begins. */
char *frame_function_name(const struct frame *frame);

/* Whether it belongs to the C, C++ or Rust runtime, templates and inline functions included. */
bool frame_is_runtime(const struct frame *frame);

/* Whether every stack of a main thread ends in it, so that it says nothing. */
bool frame_is_entry(const struct frame *frame);

/* Whether its caller says more than it does: it is the runtime's, or inlined from a header. */
bool frame_is_helper(const struct frame *frame);

/* The index of the frame that best says where a stack is: the innermost named one that is no
 * helper, else such a one without a name, else the leaf. The stack must have a frame. */
size_t stack_place(const struct stack *stack);

/* Whether one of its functions starts with one of the NULL-terminated prefixes. Accepts NULL. */
bool stack_passes_through(const struct stack *stack, const char *const *prefixes);
