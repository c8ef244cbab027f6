#include "watch/probes.h"

#include <errno.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/error.h"
#include "watch/counters.h"
#include "watch/probe_sites.h"

/* A hit traps for a few microseconds: this many a second cost about 1% of a core. */
#define HITS_PER_PERCENT 3000
#define HIT_RATE_PERIOD_NS (500 * MILLISECOND_NS)
#define PLACEMENTS_MAX 512
/* `spikectl run` holds its command back under this name until the watch has begun. */
#define LAUNCHER_NAME "spikectl"

struct probe_trigger {
    struct recorder *recorder;
    const struct trigger_spec *spec;
    uint8_t counter;
    struct probe_sites *sites;
    uint64_t site_changes;
    GHashTable *attachments; /* by pid */
    unsigned placing;
    uint64_t hits;
    uint64_t hits_read_ns;
    bool is_off;
    bool has_told_absence;
    char *problem;
};

struct placement {
    uint64_t file;
    uint64_t offset;
};

/* One trigger's probes in one process. */
struct attachment {
    struct capture *capture;
    union probe_tag tag;
    GArray *placements;
    GArray *callers; /* uint64_t return addresses, not yet turned into sites */
    uint64_t mapping_changes;
    uint64_t site_changes;
};

static void free_attachment(gpointer pointer) {
    struct attachment *attachment = pointer;
    if (attachment->placements->len > 0)
        attachment->capture->operations->remove_probes(attachment->capture, attachment->tag.serial);
    g_array_unref(attachment->placements);
    g_array_unref(attachment->callers);
    g_free(attachment);
}

static void note_new_sites(void *user) {
    struct probe_trigger *trigger = user;
    trigger->site_changes++;
    recorder_hurry(trigger->recorder);
}

static bool is_probe(const struct trigger_spec *spec) {
    return spec->kind == TRIGGER_FUNCTION || spec->kind == TRIGGER_USDT;
}

bool probes_start(struct recorder *recorder, struct watch *watch, GError **error) {
    ARRAY_FOREACH (const struct trigger_spec, spec, watch->options->triggers) {
        if (!is_probe(spec))
            continue;
        if (watch->probes->len == PROBES_PER_PROCESS)
            return fail(error, "a watch takes at most %d function and usdt triggers",
                        PROBES_PER_PROCESS);
        uint8_t counter = counters_find(recorder, watch->bit, spec->kind, spec->subject);
        if (!counter)
            return fail(error, "too many triggers are in use; remove a watch");
        struct probe_trigger *trigger = g_rc_box_new0(struct probe_trigger);
        trigger->recorder = recorder;
        trigger->spec = spec;
        trigger->counter = counter;
        trigger->sites = probe_sites_new(recorder->event, spec, note_new_sites, trigger);
        trigger->site_changes = 1;
        trigger->attachments = g_hash_table_new_full(NULL, NULL, NULL, free_attachment);
        g_ptr_array_add(watch->probes, trigger);
    }
    return true;
}

static void clear_trigger(gpointer trigger) {
    g_free(((struct probe_trigger *)trigger)->problem);
}

void probes_stop(struct watch *watch) {
    ARRAY_FOREACH (struct probe_trigger, trigger, watch->probes) {
        g_clear_pointer(&trigger->sites, probe_sites_free);
        g_clear_pointer(&trigger->attachments, g_hash_table_unref);
        g_rc_box_release_full(trigger, clear_trigger);
    }
    g_ptr_array_set_size(watch->probes, 0);
}

static void set_problem(struct probe_trigger *trigger, char *problem) {
    if (!trigger->problem || trigger->is_off)
        recorder_notice(trigger->recorder, "%s", problem);
    g_free(trigger->problem);
    trigger->problem = problem;
}

static void finish_placing(void *user, const char *result G_GNUC_UNUSED, const GError *error) {
    struct probe_trigger *trigger = user;
    trigger->placing--;
    /* The process may have exited meanwhile. */
    if (trigger->sites && error && error->code != ESRCH)
        set_problem(trigger, g_strdup_printf("%s: %s; some calls go untimed", trigger->spec->text,
                                             error->message));
    if (trigger->sites && trigger->placing == 0)
        recorder_hurry(trigger->recorder);
    g_rc_box_release_full(trigger, clear_trigger);
}

static void place(struct probe_trigger *trigger, struct attachment *attachment, uint32_t pid,
                  const struct held_file *file, const struct site *site) {
    for (guint i = 0; i < attachment->placements->len; i++) {
        const struct placement *known = &g_array_index(attachment->placements, struct placement, i);
        if (known->file == file->serial && known->offset == site->offset)
            return;
    }
    if (attachment->placements->len == PLACEMENTS_MAX)
        return;
    struct placement placement = {file->serial, site->offset};
    g_array_append_val(attachment->placements, placement);

    struct probe_site probe = {pid, file->fd, site->offset, site->semaphore, attachment->tag};
    probe.tag.role = (uint8_t)site->role;
    trigger->placing++;
    attachment->capture->operations->add_probe(
        attachment->capture, &probe,
        (struct completion){finish_placing, g_rc_box_acquire(trigger)});
}

static struct attachment *attachment_in(const struct probe_trigger *trigger, uint32_t pid) {
    return g_hash_table_lookup(trigger->attachments, GUINT_TO_POINTER(pid));
}

static unsigned slots_taken(const struct recorder *recorder, const struct process *process) {
    unsigned taken = 0;
    WATCH_FOREACH (watch, recorder, process->watches)
        ARRAY_FOREACH (const struct probe_trigger, trigger, watch->probes) {
            const struct attachment *attachment = attachment_in(trigger, process->pid);
            taken |= attachment ? 1U << attachment->tag.slot : 0;
        }
    return taken;
}

static struct attachment *attach(struct probe_trigger *trigger, const struct process *process) {
    struct recorder *recorder = trigger->recorder;
    unsigned slot = (unsigned)__builtin_ctz(~slots_taken(recorder, process));
    if (slot >= PROBES_PER_PROCESS) {
        set_problem(trigger,
                    g_strdup_printf("%s is not timed in process %u, which has the most "
                                    "such triggers, %d, already; remove one",
                                    trigger->spec->text, process->pid, PROBES_PER_PROCESS));
        return NULL;
    }
    struct attachment *attachment = g_new0(struct attachment, 1);
    attachment->capture = recorder->capture;
    attachment->tag.slot = (uint8_t)slot;
    attachment->tag.counter = trigger->counter;
    attachment->tag.serial = ++recorder->last_probe_serial;
    attachment->placements = g_array_new(FALSE, FALSE, sizeof(struct placement));
    attachment->callers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_hash_table_insert(trigger->attachments, GUINT_TO_POINTER(process->pid), attachment);
    return attachment;
}

static bool maps_file(const struct process *process, uint64_t serial) {
    for (guint i = 0; i < process->mappings.list->len; i++) {
        const struct held_file *file = mapping_at(&process->mappings, i)->region->file;
        if (file && file->serial == serial)
            return true;
    }
    return false;
}

/* Each new build of a reloaded plugin would leave probes behind. */
static bool has_leftovers(const struct attachment *attachment, const struct process *process) {
    for (guint i = 0; i < attachment->placements->len; i++)
        if (!maps_file(process, g_array_index(attachment->placements, struct placement, i).file))
            return true;
    return attachment->placements->len == PLACEMENTS_MAX;
}

static bool is_searched(const struct trigger_spec *spec, const struct region *region) {
    g_autoptr(GPtrArray) globs = g_ptr_array_new();
    g_ptr_array_add(globs, spec->module);
    return !spec->module || module_matches(globs, region->path);
}

static void resolve_callers(struct probe_trigger *trigger, struct attachment *attachment,
                            const struct process *process) {
    for (guint i = attachment->callers->len; i-- > 0;) {
        uint64_t address = g_array_index(attachment->callers, uint64_t, i);
        const struct region *region = mappings_find(&process->mappings, address);
        bool is_file = region && region->kind == REGION_FILE;
        /* A module that was just loaded is still being opened. */
        if (is_file && !region->file && process->pending_jobs > 0)
            continue;
        if (is_file && region->file)
            trigger->site_changes += probe_sites_add_return(
                trigger->sites, region->file, address - region->start + region->file_offset);
        g_array_remove_index_fast(attachment->callers, i);
    }
}

static void update_process(struct probe_trigger *trigger, const struct process *process) {
    struct attachment *attachment = attachment_in(trigger, process->pid);
    if (attachment)
        resolve_callers(trigger, attachment, process);
    if (attachment && attachment->mapping_changes == process->mappings.changes &&
        attachment->site_changes == trigger->site_changes)
        return;
    if (!attachment || has_leftovers(attachment, process)) {
        g_hash_table_remove(trigger->attachments, GUINT_TO_POINTER(process->pid));
        attachment = attach(trigger, process);
    }
    if (!attachment)
        return;
    attachment->mapping_changes = process->mappings.changes;
    attachment->site_changes = trigger->site_changes;

    for (guint i = 0; i < process->mappings.list->len; i++) {
        const struct mapping *mapping = mapping_at(&process->mappings, i);
        const struct region *region = mapping->region;
        if (mapping->until_ns != UINT64_MAX || region->kind != REGION_FILE || !region->file)
            continue;
        if (is_searched(trigger->spec, region))
            probe_sites_want(trigger->sites, region->file);
        const GArray *sites = probe_sites_in(trigger->sites, region->file);
        for (guint j = 0; sites && j < sites->len; j++)
            place(trigger, attachment, process->pid, region->file,
                  &g_array_index(sites, struct site, j));
    }
}

static void check_hit_rate(struct probe_trigger *trigger) {
    struct recorder *recorder = trigger->recorder;
    uint64_t elapsed_ns = recorder->now_ns - trigger->hits_read_ns;
    if (elapsed_ns < HIT_RATE_PERIOD_NS)
        return;
    uint64_t hits =
        recorder->capture->operations->counts(recorder->capture, trigger->counter)->probe_hits;
    uint64_t rate = trigger->hits_read_ns ? (hits - trigger->hits) * SECOND_NS / elapsed_ns : 0;
    trigger->hits = hits;
    trigger->hits_read_ns = recorder->now_ns;

    uint64_t limit = recorder->limits.cpu_budget_percent * HITS_PER_PERCENT;
    if (limit == 0 || rate <= limit)
        return;
    trigger->is_off = true;
    g_hash_table_remove_all(trigger->attachments);
    set_problem(trigger, g_strdup_printf("%s is turned off: its probes were hit %" PRIu64
                                         " times a second, and the CPU budget allows %" PRIu64
                                         "; time something that runs less often",
                                         trigger->spec->text, rate, limit));
}

static bool is_pending(const struct probe_trigger *trigger) {
    return !trigger->is_off && (trigger->placing > 0 || probe_sites_are_pending(trigger->sites));
}

static char *explain_absence(const struct probe_trigger *trigger) {
    if (is_pending(trigger) || !probe_sites_have_searched(trigger->sites))
        return NULL;
    return probe_sites_explain_absence(trigger->sites);
}

/* A program that is starting has yet to load its libraries. */
static void tell_absence(struct probe_trigger *trigger, const struct watch *watch) {
    if (trigger->has_told_absence || trigger->recorder->now_ns < watch->started_ns + SECOND_NS)
        return;
    g_autofree char *absence = explain_absence(trigger);
    if (!absence)
        return;
    trigger->has_told_absence = true;
    recorder_notice(trigger->recorder, "watch %s: so far %s", watch->name, absence);
}

void probes_update(struct recorder *recorder, struct watch *watch) {
    ARRAY_FOREACH (struct probe_trigger, trigger, watch->probes) {
        if (watch->is_paused || watch->ended_ns)
            g_hash_table_remove_all(trigger->attachments);
        if (trigger->is_off || watch->is_paused || watch->ended_ns)
            continue;
        TABLE_FOREACH (const struct process, process, recorder->processes) {
            bool is_held =
                process->programs == 0 && g_str_equal(process->identity.name, LAUNCHER_NAME);
            if ((process->watches & watch->bit) && !process->exited_ns && !is_held)
                update_process(trigger, process);
        }
        probe_sites_search(trigger->sites);
        check_hit_rate(trigger);
        tell_absence(trigger, watch);
    }
}

bool probes_are_pending(const struct watch *watch) {
    ARRAY_FOREACH (const struct probe_trigger, trigger, watch->probes)
        if (is_pending(trigger))
            return true;
    return false;
}

bool probes_check_found(const struct watch *watch, GError **error) {
    ARRAY_FOREACH (const struct probe_trigger, trigger, watch->probes) {
        g_autofree char *absence = explain_absence(trigger);
        bool may_come_later = trigger->spec->kind == TRIGGER_FUNCTION && !trigger->spec->module;
        if (absence)
            return fail(error, "%s%s", absence,
                        may_come_later ? " (to wait for a module to be loaded, add @MODULE)" : "");
    }
    return true;
}

void probes_note_caller(struct recorder *recorder, const struct process *process,
                        const struct record_caller *record) {
    union probe_tag tag = {.bits = record->probe};
    WATCH_FOREACH (watch, recorder, process->watches)
        ARRAY_FOREACH (const struct probe_trigger, trigger, watch->probes) {
            struct attachment *attachment = attachment_in(trigger, process->pid);
            if (attachment && attachment->tag.serial == tag.serial &&
                attachment->callers->len < PLACEMENTS_MAX)
                g_array_append_val(attachment->callers, record->return_address);
        }
}

void probes_forget_process(struct recorder *recorder, const struct process *process) {
    WATCH_FOREACH (watch, recorder, process->watches)
        ARRAY_FOREACH (struct probe_trigger, trigger, watch->probes)
            g_hash_table_remove(trigger->attachments, GUINT_TO_POINTER(process->pid));
}

void probes_list_problems(const struct watch *watch, GPtrArray *problems) {
    ARRAY_FOREACH (const struct probe_trigger, trigger, watch->probes) {
        char *absence = explain_absence(trigger);
        if (!absence && trigger->spec->module && !probe_sites_have_searched(trigger->sites))
            absence = g_strdup_printf("%s is not timed: no module called %s has been loaded",
                                      trigger->spec->text, trigger->spec->module);
        if (trigger->problem)
            g_ptr_array_add(problems, g_strdup(trigger->problem));
        if (absence)
            g_ptr_array_add(problems, absence);
    }
}
