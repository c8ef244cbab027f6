/* What a snapshot says about itself: the JSON at the start of its window part. */
#pragma once

#include "common/json.h"
#include "contract/options.h"

enum module_kind {
    MODULE_FILE,
    MODULE_VDSO,     /* its path is "[vdso]" */
    MODULE_PERF_MAP, /* names for the generated code of `pid`; no mapping points to it */
};

struct window_module {
    char *path; /* as the process saw it, without " (deleted)" */
    uint64_t kind;
    uint64_t pid;
    /* From fstat() of the mapped file; all 0 if the daemon could not open it. */
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
};

struct kernel_symbol {
    char *name;   /* "" if unknown */
    char *module; /* "" for the kernel proper */
};

/* Strings are never NULL after window_info_from_json(). */
struct window_info {
    char *id;
    char *watch;
    char *name; /* of the frame, task or function; the trigger's own name where it has none */
    char *process;
    char *thread;
    uint64_t trigger; /* enum trigger_kind */
    uint64_t pid;
    uint64_t tid;
    uint64_t inner_pid; /* in the process's own PID namespace */
    uint64_t inner_tid;
    uint64_t begin_ns; /* of the spike; for a dump, of the history asked for */
    uint64_t end_ns;
    uint64_t window_begin_ns; /* ordinary frames of the slow thread may lie before this */
    uint64_t window_end_ns;
    uint64_t started_ns;   /* begin_ns on the wall clock, since 1970 */
    uint64_t threshold_ns; /* 0 for a dump */
    uint64_t typical_ns;   /* 0 if unknown */
    bool ongoing;
    bool at_least;           /* the end was not seen, so the duration is a lower bound */
    uint64_t lost_records;   /* by the kernel, the marker channel or the ring, in the window */
    uint64_t omitted_stacks; /* user stacks left out to keep the snapshot within its limit */
    uint64_t thread_count;   /* of the process; threads with no bearing have no records */
    char *architecture;      /* ARCH_NAME */
    char *capture;           /* "bpf", "perf" or "proc" */
    char *capture_limits;    /* what it could not see and how to get that; "" if nothing */
    char *host;
    char *kernel;
    char *boot_id;
    uint64_t pid_namespace; /* inode numbers */
    uint64_t mount_namespace;
    struct watch_options *options;
    GArray *modules;        /* struct window_module */
    GArray *kernel_symbols; /* struct kernel_symbol */
};

/* With empty arrays, NULL strings and NULL options. It owns whatever is put in. */
struct window_info *window_info_new(void);
void window_info_free(struct window_info *info);
DEFINE_AUTO(window_info)

json_object *window_info_to_json(const struct window_info *info);

/* NULL if the JSON does not describe a window. Unknown keys and options are ignored. */
struct window_info *window_info_from_json(json_object *json);

/* Whether `name` has the form of a snapshot id. */
bool snapshot_id_is_valid(const char *name);
