/* The watch options: one table for the command line, the bus and the configuration file. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"
#include "contract/record.h"

#define THRESHOLD_AUTO 0
#define THRESHOLD_MIN_NS 2000000ULL
#define STACK_BYTES_MAX (512U << 10)
#define CPUS_MAX 1024

enum stack_mode {
    STACKS_DWARF,
    STACKS_FRAME_POINTER,
    STACKS_NONE,
};

enum finalize_mode {
    FINALIZE_NOW,
    FINALIZE_DEFERRED,
};

enum capture_choice {
    CAPTURE_AUTO,
    CAPTURE_BPF,
    CAPTURE_PERF,
    CAPTURE_PROC,
};

struct trigger_spec {
    enum trigger_kind kind;
    char *text;    /* in canonical spelling, such as "function:render@libplugin.so" */
    char *subject; /* the glob, the symbol or "BEGIN,END"; NULL if there is none */
    char *module;  /* after the '@', or NULL */
};

struct cpu_mask {
    uint64_t words[CPUS_MAX / 64]; /* all zero means every CPU */
};

/* Arrays are never NULL, and hold strings unless noted. */
struct watch_options {
    uint64_t pid; /* 0 if not given */
    GPtrArray *exes;
    GPtrArray *comms;
    GPtrArray *units;
    GPtrArray *cgroups;
    uint64_t threshold_ns;
    GPtrArray *triggers; /* struct trigger_spec; holds `frame` after watch_options_complete() */
    uint64_t before_ns;
    uint64_t after_ns;
    uint64_t hang_after_ns;
    GPtrArray *threads;
    GPtrArray *modules;
    GPtrArray *excluded_modules;
    struct cpu_mask cpus;
    bool start_paused;
    uint64_t duration_ns; /* 0 for no end */
    bool no_follow_children;
    bool no_stitching;
    uint64_t frequency_hz; /* 0 lets the threshold decide */
    uint64_t stack_bytes;
    unsigned stacks;   /* enum stack_mode */
    unsigned finalize; /* enum finalize_mode */
    GPtrArray *search_dirs;
    unsigned capture; /* enum capture_choice */
    GPtrArray *given; /* "key=value" for each option that was set, in order, with the long name */
};

struct option_spec {
    const char *name;       /* "hang-after"; `HangAfter` in a file */
    const char *value_name; /* NULL for a switch */
    const char *help;
};

/* The option at `index`, or NULL past the last. */
const struct option_spec *watch_option_at(size_t index);

struct watch_options *watch_options_new(void);
void watch_options_free(struct watch_options *options);
DEFINE_AUTO(watch_options)

/* Sets or, if repeatable, adds one option. Letter case, '-' and '_' in `key` do not matter. A
 * switch takes yes or no. The error says what is wrong with the value, or names the nearest key. */
bool watch_options_set(struct watch_options *options, const char *key, const char *value,
                       GError **error);

/* Sets an entry of another `given` list. One that this release does not know is ignored. */
void watch_options_assign(struct watch_options *options, const char *assignment);
struct watch_options *watch_options_copy(const struct watch_options *options);

/* Fills in the default trigger. Call once every option is set. */
void watch_options_complete(struct watch_options *options);

bool watch_options_select_something(const struct watch_options *options);
bool watch_options_equal(const struct watch_options *a, const struct watch_options *b);

/* Whether the module at `path` matches one of `globs`, by its whole path or its last component. */
bool module_matches(const GPtrArray *globs, const char *path);

/* Watch names are 1 to 64 letters, digits and "._-@". */
bool watch_name_check(const char *name, GError **error);

const char *trigger_kind_name(enum trigger_kind kind);
