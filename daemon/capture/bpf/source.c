#include "capture/bpf/source.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "capture/bpf/cpus.h"
#include "capture/bpf/shared.h"
#include "capture/bpf/surveys.h"
#include "capture/bpf/uprobes.h"
#include "capture/bpf/wait_hooks.h"
#include "common/clock.h"
#include "common/error.h"

#define KALLSYMS "/proc/kallsyms"
#define KALLSYMS_AGE_NS (600 * SECOND_NS)
#define FIRST_PERIOD_NS (10 * MILLISECOND_NS)
#define COUNTERS_BYTES (COUNTERS_MAX * sizeof(struct duration_counts))
/* Hash buckets, counters and the programs themselves. */
#define FIXED_KERNEL_BYTES (2U << 20)
/* A thread's storage and the kernel's bookkeeping for it, as the allocator rounds them. */
#define THREAD_KERNEL_BYTES 768

struct bpf_source {
    struct capture capture;
    struct capture_sink sink;
    struct programs *programs;
    struct ring_buffer *buffer;
    sd_event_source *readable;
    struct duration_counts *counts;
    struct cpus *cpus;
    struct surveys *surveys;
    struct uprobes *uprobes;
    struct wait_hooks *wait_hooks;
    struct kallsyms *kallsyms;
    uint64_t kallsyms_read_ns;
    bool kallsyms_is_stale;
    uint64_t drained_bytes; /* in this drain */
};

static struct bpf_source *source_of(struct capture *capture) {
    return (struct bpf_source *)capture;
}

static void close_source(struct capture *capture) {
    struct bpf_source *source = source_of(capture);
    surveys_free(source->surveys);
    uprobes_free(source->uprobes);
    wait_hooks_free(source->wait_hooks);
    cpus_free(source->cpus);
    sd_event_source_disable_unref(source->readable);
    ring_buffer__free(source->buffer);
    if (source->counts)
        munmap(source->counts, COUNTERS_BYTES);
    programs__destroy(source->programs);
    kallsyms_free(source->kallsyms);
    g_free(source);
}

static bool configure(struct capture *capture, const struct capture_settings *settings,
                      GError **error) {
    struct bpf_source *source = source_of(capture);
    struct programs *programs = source->programs;
    programs->bss->detail = settings->detail;
    programs->bss->period_ns = (uint32_t)(SECOND_NS / settings->frequency_hz);
    cpus_set_period(source->cpus, programs->bss->period_ns);

    if (!(settings->triggers & 1U << TRIGGER_LOOP)) {
        g_clear_pointer(&source->wait_hooks, wait_hooks_free);
        return true;
    }
    if (!source->wait_hooks)
        source->wait_hooks = wait_hooks_attach(programs, error);
    return source->wait_hooks != NULL;
}

static int set_plan(struct bpf_source *source, const struct bpf_map *map, const void *key,
                    const void *plan) {
    size_t key_size = bpf_map__key_size(map);
    int result = 0;
    if (plan)
        result = bpf_map__update_elem(map, key, key_size, plan, bpf_map__value_size(map), BPF_ANY);
    else
        bpf_map__delete_elem(map, key, key_size, 0);
    __atomic_fetch_add(&source->programs->bss->generation, 1, __ATOMIC_RELEASE);
    return result;
}

static bool set_process(struct capture *capture, uint32_t pid, const struct process_plan *plan,
                        GError **error) {
    struct bpf_source *source = source_of(capture);
    int result = set_plan(source, source->programs->maps.process_plans, &pid, plan);
    return result == 0 || fail_errno(error, -result, "cannot watch process %u", pid);
}

static void set_thread(struct capture *capture, uint32_t pid, uint32_t tid,
                       const struct thread_plan *plan) {
    struct bpf_source *source = source_of(capture);
    struct thread_key key = {.pid = pid, .tid = tid};
    set_plan(source, source->programs->maps.thread_plans, &key, plan);
}

static void arm(struct capture *capture, uint64_t watches, uint64_t now_ns, uint64_t until_ns) {
    struct programs__bss *shared = source_of(capture)->programs->bss;
    shared->armed_watches = watches | (now_ns < shared->armed_until_ns ? shared->armed_watches : 0);
    shared->armed_until_ns = MAX(shared->armed_until_ns, until_ns);
}

static void survey(struct capture *capture, uint32_t pid, enum survey_kind kind,
                   struct completion done) {
    surveys_start(source_of(capture)->surveys, pid, kind, done);
}

/* A negative result stops libbpf, which would otherwise go on for as long as a storm does. */
static int take_record(void *user, void *data, size_t size) {
    struct bpf_source *source = user;
    source->sink.record(source->sink.user, data);
    source->drained_bytes += size;
    return source->drained_bytes > source->programs->rodata->buffer_bytes ? -EAGAIN : 0;
}

/* The sideband goes first, so that a stack's mappings are known when it arrives. */
static void drain(struct capture *capture) {
    struct bpf_source *source = source_of(capture);
    cpus_drain(source->cpus);
    source->drained_bytes = 0;
    ring_buffer__consume(source->buffer);
    source->programs->bss->daemon_was_woken = false;
}

static struct capture_usage usage(struct capture *capture) {
    struct bpf_source *source = source_of(capture);
    struct capture_usage total = cpus_usage(source->cpus);
    total.buffer_bytes += source->programs->rodata->buffer_bytes + FIXED_KERNEL_BYTES;
    total.lost_records = source->programs->bss->lost_records;
    total.gaps += source->programs->bss->lost_lifecycle;
    return total;
}

static void read_kallsyms(struct bpf_source *source) {
    kallsyms_free(source->kallsyms);
    source->kallsyms = kallsyms_read(KALLSYMS);
    source->kallsyms_read_ns = monotonic_ns();
    source->kallsyms_is_stale = false;
}

static void maintain(struct capture *capture) {
    struct bpf_source *source = source_of(capture);
    cpus_maintain(source->cpus);
    if (source->kallsyms_is_stale && monotonic_ns() - source->kallsyms_read_ns > KALLSYMS_AGE_NS)
        read_kallsyms(source);
}

static struct kernel_name kernel_name(struct capture *capture, uint64_t address) {
    struct bpf_source *source = source_of(capture);
    struct kernel_name name = kallsyms_lookup(source->kallsyms, address);
    /* A driver may have been loaded since. */
    source->kallsyms_is_stale |= !name.symbol;
    return name;
}

static const volatile struct duration_counts *counts(struct capture *capture, uint8_t counter) {
    return &source_of(capture)->counts[counter];
}

static void reset_worst(struct capture *capture, uint8_t counter) {
    source_of(capture)->counts[counter].worst_ns = 0;
}

static void add_probe(struct capture *capture, const struct probe_site *site,
                      struct completion done) {
    uprobes_add(source_of(capture)->uprobes, site, done);
}

static void remove_probes(struct capture *capture, uint32_t serial) {
    uprobes_remove(source_of(capture)->uprobes, serial);
}

static const struct capture_operations operations = {
    .close = close_source,
    .configure = configure,
    .set_process = set_process,
    .set_thread = set_thread,
    .arm = arm,
    .survey = survey,
    .drain = drain,
    .usage = usage,
    .maintain = maintain,
    .kernel_name = kernel_name,
    .counts = counts,
    .reset_worst = reset_worst,
    .add_probe = add_probe,
    .remove_probes = remove_probes,
};

static int on_readable(sd_event_source *event_source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                       uint32_t events G_GNUC_UNUSED, void *user) {
    struct bpf_source *source = user;
    source->sink.wake(source->sink.user);
    return 0;
}

static bool map_buffers(struct bpf_source *source, sd_event *event, GError **error) {
    void *mapped = mmap(NULL, COUNTERS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(source->programs->maps.counters), 0);
    if (mapped == MAP_FAILED)
        return fail_errno(error, errno, "cannot map the kernel's counters");
    source->counts = mapped;

    int fd = bpf_map__fd(source->programs->maps.records);
    source->buffer = ring_buffer__new(fd, take_record, source, NULL);
    if (!source->buffer)
        return fail_errno(error, errno, "cannot map the kernel's ring buffer");
    /* Edge-triggered: the buffer is nearly always readable, and only some records are urgent. */
    int result =
        sd_event_add_io(event, &source->readable, fd, EPOLLIN | EPOLLET, on_readable, source);
    return result >= 0 || fail_errno(error, -result, "cannot wait for the kernel's ring buffer");
}

static bool start(struct bpf_source *source, const struct capture_request *request,
                  GError **error) {
    uint64_t buffer_bytes = UINT64_C(1) << (g_bit_storage(request->buffer_bytes) - 1);
    source->programs = programs_load(buffer_bytes, error);
    if (!source->programs || !map_buffers(source, request->event, error))
        return false;
    source->programs->bss->period_ns = FIRST_PERIOD_NS;
    source->cpus = cpus_open(source->programs, request, FIRST_PERIOD_NS, error);
    if (!source->cpus)
        return false;

    read_kallsyms(source);
    if (!kallsyms_has_addresses(source->kallsyms))
        source->capture.limits = "Kernel stacks have no names, so some causes and wakers stay "
                                 "unknown; grant CAP_SYSLOG and set kernel.kptr_restrict below 2.";
    source->surveys = surveys_new(source->programs, request, error);
    source->uprobes = source->surveys ? uprobes_new(source->programs, request->event, error) : NULL;
    return source->uprobes && programs_attach(source->programs, source->kallsyms, error);
}

struct capture *bpf_source_open(const struct capture_request *request, GError **error) {
    struct bpf_source *source = g_new0(struct bpf_source, 1);
    source->sink = request->sink;
    source->capture = (struct capture){
        .operations = &operations,
        .choice = CAPTURE_BPF,
        .name = "bpf",
        .limits = "",
        .triggers = (1U << TRIGGER_KINDS) - 1,
        .thread_bytes = THREAD_KERNEL_BYTES,
    };
    if (!start(source, request, error)) {
        close_source(&source->capture);
        return NULL;
    }
    return &source->capture;
}
