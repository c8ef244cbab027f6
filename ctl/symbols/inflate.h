/* Decompressing debug data, so that it is done once and not for each snapshot. */
#pragma once

#include "symbols/elf_file.h"

bool elf_file_is_compressed(const struct elf_file *file);

/* A file in memory with only what names and unwinding need, uncompressed. NULL with an error. */
struct elf_file *elf_file_inflate(const struct elf_file *file, GError **error);
