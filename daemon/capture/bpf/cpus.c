#include "capture/bpf/cpus.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "capture/bpf/shared.h"
#include "capture/perf_ring.h"
#include "capture/sideband.h"
#include "common/clock.h"

#define SIDEBAND_BYTES_MAX (256U << 10)
#define SIDEBAND_BYTES_MIN (16U << 10)
/* Many periods at the lowest frequency. */
#define SILENCE_NS (900 * MILLISECOND_NS)

struct cpu {
    struct bpf_link *clock;
    int clock_fd; /* the link's */
    struct perf_ring *ring;
    sd_event_source *readable;
    uint64_t clock_count;
    uint64_t opened_ns;
};

struct cpus {
    struct programs *programs;
    struct capture_request request;
    struct sideband *sideband;
    uint64_t period_ns;
    size_t ring_bytes;
    uint64_t spent_ns;
    uint64_t reopenings;
    int count;
    struct cpu each[];
};

static void close_cpu(struct cpu *cpu) {
    cpu->readable = sd_event_source_disable_unref(cpu->readable);
    g_clear_pointer(&cpu->ring, perf_ring_free);
    g_clear_pointer(&cpu->clock, bpf_link__destroy);
}

static int on_readable(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                       uint32_t events G_GNUC_UNUSED, void *user) {
    const struct capture_sink *sink = &((struct cpus *)user)->request.sink;
    sink->wake(sink->user);
    return 0;
}

/* 0 or an errno value. */
static int open_sideband(struct cpus *cpus, int index) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(cpus->ring_bytes / 4),
    };
    sideband_request(&attributes);
    struct cpu *cpu = &cpus->each[index];
    int fd = perf_open(&attributes, -1, index);
    cpu->ring = fd < 0 ? NULL : perf_ring_new(fd, cpus->ring_bytes);
    if (!cpu->ring)
        return errno;
    return -sd_event_add_io(cpus->request.event, &cpu->readable, fd, EPOLLIN | EPOLLET, on_readable,
                            cpus);
}

static int open_clock(struct cpus *cpus, int index) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = cpus->period_ns,
        .disabled = 1,
    };
    AUTO_FD fd = perf_open(&attributes, -1, index);
    if (fd < 0)
        return errno;
    struct cpu *cpu = &cpus->each[index];
    cpu->clock = bpf_program__attach_perf_event(cpus->programs->progs.on_tick, fd);
    if (!cpu->clock)
        return errno;
    cpu->clock_fd = fd_steal(&fd);
    return 0;
}

static int open_cpu(struct cpus *cpus, int index) {
    int code = open_clock(cpus, index);
    if (code == 0)
        code = open_sideband(cpus, index);
    if (code != 0)
        close_cpu(&cpus->each[index]);
    cpus->each[index].opened_ns = monotonic_ns();
    return code;
}

struct cpus *cpus_open(struct programs *programs, const struct capture_request *request,
                       uint64_t period_ns, GError **error) {
    int count = MAX(libbpf_num_possible_cpus(), 1);
    struct cpus *cpus = g_malloc0(sizeof *cpus + (size_t)count * sizeof *cpus->each);
    cpus->programs = programs;
    cpus->request = *request;
    cpus->sideband = sideband_new(false);
    cpus->period_ns = period_ns;
    cpus->count = count;
    cpus->ring_bytes = SIDEBAND_BYTES_MAX;
    while (cpus->ring_bytes > MAX(SIDEBAND_BYTES_MIN, (size_t)getpagesize()) &&
           cpus->ring_bytes * g_get_num_processors() > request->buffer_bytes / 4)
        cpus->ring_bytes /= 2;

    for (int i = 0; i < count; i++) {
        int code = open_cpu(cpus, i);
        if (code != 0 && code != ENODEV) {
            fail_privileged(error, code, "open perf events on each CPU");
            cpus_free(cpus);
            return NULL;
        }
    }
    return cpus;
}

void cpus_free(struct cpus *cpus) {
    if (!cpus)
        return;
    for (int i = 0; i < cpus->count; i++)
        close_cpu(&cpus->each[i]);
    sideband_free(cpus->sideband);
    g_free(cpus);
}

void cpus_set_period(struct cpus *cpus, uint64_t period_ns) {
    if (period_ns == cpus->period_ns)
        return;
    cpus->period_ns = period_ns;
    for (int i = 0; i < cpus->count; i++)
        if (cpus->each[i].clock)
            ioctl(cpus->each[i].clock_fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

static void queue_event(void *sideband, const struct perf_event_header *event) {
    sideband_add(sideband, event);
}

void cpus_drain(struct cpus *cpus) {
    uint64_t until_ns = monotonic_ns();
    for (int i = 0; i < cpus->count; i++)
        if (cpus->each[i].ring)
            perf_ring_drain(cpus->each[i].ring, queue_event, cpus->sideband);
    sideband_deliver(cpus->sideband, until_ns, &cpus->request.sink);
}

/* Some kernels skip the ticks of an idle CPU, but the count of a live clock still advances. */
static bool clock_has_advanced(struct cpu *cpu) {
    uint64_t count = 0;
    if (!cpu->clock || read(cpu->clock_fd, &count, sizeof count) != sizeof count)
        return false;
    bool has_advanced = count != cpu->clock_count;
    cpu->clock_count = count;
    return has_advanced;
}

void cpus_maintain(struct cpus *cpus) {
    g_autofree struct cpu_account *accounts = g_new0(struct cpu_account, cpus->count);
    uint32_t zero = 0;
    if (bpf_map__lookup_elem(cpus->programs->maps.accounts, &zero, sizeof zero, accounts,
                             (size_t)cpus->count * sizeof *accounts, 0) != 0)
        return;

    uint64_t now_ns = monotonic_ns();
    cpus->spent_ns = 0;
    for (int i = 0; i < cpus->count; i++) {
        struct cpu *cpu = &cpus->each[i];
        cpus->spent_ns += accounts[i].spent_ns;
        if (accounts[i].ticked_ns + SILENCE_NS > now_ns || cpu->opened_ns + SILENCE_NS > now_ns ||
            clock_has_advanced(cpu))
            continue;
        if (cpu->ring)
            perf_ring_drain(cpu->ring, queue_event, cpus->sideband);
        close_cpu(cpu);
        cpus->reopenings += open_cpu(cpus, i) == 0;
    }
}

struct capture_usage cpus_usage(const struct cpus *cpus) {
    struct capture_usage usage = {
        .cpu_ns = cpus->spent_ns,
        .gaps = sideband_gaps(cpus->sideband) + cpus->reopenings,
    };
    for (int i = 0; i < cpus->count; i++)
        usage.buffer_bytes += cpus->each[i].ring ? cpus->ring_bytes : 0;
    return usage;
}
