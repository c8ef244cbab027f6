/* From a symbol to the name a programmer would say. */
#pragma once

#include <stdbool.h>

#define FUNCTION_NAME_BYTES_MAX 256

/* Demangles C++ and Rust, without parameters, symbol version or the suffix of a compiler's clone.
 * Template arguments that would make it too long become "<...>". What cannot be demangled is
 * returned as it is. The result is cut to about FUNCTION_NAME_BYTES_MAX. */
char *function_name(const char *symbol);

/* With parameters, as in "Cache::get(int) const". NULL if the symbol is not C++. */
char *function_signature(const char *symbol);

bool symbol_is_mangled(const char *symbol);
