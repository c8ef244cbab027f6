#include "process/marker_reader.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/record.h"

#define LOAD(field) atomic_load_explicit(&(field), memory_order_acquire)
/* A writer that was preempted or killed in mid-event holds up those behind it only this long. */
#define UNFINISHED_EVENT_NS (200 * MILLISECOND_NS)
/* A time further ahead is not a reading of the clock. */
#define CLOCK_SLACK_NS SECOND_NS
#define VALUE_TEXT_SIZE 48

struct queue {
    const _Atomic uint64_t *head;
    const struct channel_event *events;
    uint64_t length;
    uint64_t next;
    uint64_t stuck_since_ns;
};

struct known_slot {
    uint32_t tid;
    channel_name name;
};

struct marker_reader {
    const struct channel *channel;
    uint64_t identity;
    uint64_t address;
    int64_t clock_offset_ns;
    struct queue frames;
    struct queue details;
    GArray *slots; /* struct known_slot */
};

union any_record {
    struct record head;
    struct record_span span;
    struct record_note note;
    struct record_stitch stitch;
    struct record_jit jit;
    char room[sizeof(struct record_span) + MARKER_NAME_SIZE + VALUE_TEXT_SIZE];
};

static struct queue queue_of(const _Atomic uint64_t *head, const struct channel_event *events,
                             uint64_t length) {
    return (struct queue){head, events, length, .next = minus_or_zero(LOAD(*head), length)};
}

struct marker_reader *marker_reader_new(const struct channel *channel, uint64_t identity,
                                        int64_t clock_offset_ns) {
    struct marker_reader *reader = g_new(struct marker_reader, 1);
    *reader = (struct marker_reader){
        .channel = channel,
        .identity = identity,
        .address = channel->address,
        .clock_offset_ns = clock_offset_ns,
        .frames = queue_of(&channel->frame_head, channel->frames, CHANNEL_FRAME_EVENTS),
        .details = queue_of(&channel->detail_head, channel->details, CHANNEL_DETAIL_EVENTS),
        .slots = g_array_new(FALSE, TRUE, sizeof(struct known_slot)),
    };
    return reader;
}

void marker_reader_free(struct marker_reader *reader) {
    if (!reader)
        return;
    munmap((void *)reader->channel, sizeof *reader->channel);
    g_array_unref(reader->slots);
    g_free(reader);
}

uint64_t marker_reader_identity(const struct marker_reader *reader) {
    return reader->identity;
}

static uint64_t our_time(const struct marker_reader *reader, uint64_t time_ns) {
    return time_ns ? time_ns - (uint64_t)reader->clock_offset_ns : 0;
}

/* Copies at most `limit` bytes and a NUL, and returns the size of the copy. */
static size_t copy_text(char *to, const volatile char *from, size_t limit) {
    size_t length = 0;
    while (length < limit && (to[length] = from[length]) != '\0')
        length++;
    to[length] = '\0';
    return length + 1;
}

static size_t copy_name(const struct marker_reader *reader, char *to, channel_name name) {
    name = name < CHANNEL_NAME_BYTES ? name : 0;
    return copy_text(to, reader->channel->names + name,
                     name ? MIN(MARKER_NAME_SIZE - 1, CHANNEL_NAME_BYTES - name) : 0);
}

static void deliver(union any_record *record, enum record_type type, size_t size,
                    const struct marker_sink *sink) {
    memset(record->room + size, 0, padded_size(size) - size);
    record->head.type = (uint16_t)type;
    record->head.size = (uint32_t)padded_size(size);
    sink->record(sink->user, &record->head);
}

static void report_span(const struct marker_reader *reader, const struct record_span *span,
                        channel_name name, const struct marker_sink *sink) {
    if (span->begin_ns == 0 || span->begin_ns > span->head.time_ns)
        return;
    union any_record record;
    record.span = *span;
    size_t name_size = copy_name(reader, record.room + sizeof *span, name);
    deliver(&record, RECORD_SPAN, sizeof *span + name_size, sink);
}

static size_t write_value(char *to, const struct channel_event *event) {
    if (event->type == CHANNEL_MARKER)
        *to = '\0';
    else if (event->value_type == CHANNEL_TEXT)
        copy_text(to, event->text, sizeof event->text);
    else if (event->value_type == CHANNEL_REAL)
        g_snprintf(to, VALUE_TEXT_SIZE, "%.15g", event->real_value);
    else if (event->value_type == CHANNEL_SIGNED)
        g_snprintf(to, VALUE_TEXT_SIZE, "%" PRId64, event->signed_value);
    else
        g_snprintf(to, VALUE_TEXT_SIZE, "%" PRIu64, event->unsigned_value);
    return strlen(to) + 1;
}

static void report_event(const struct marker_reader *reader, const struct channel_event *event,
                         const struct marker_sink *sink) {
    struct record head = {.time_ns = our_time(reader, event->time_ns), .tid = event->tid};
    union any_record record;
    if (event->type >= CHANNEL_FRAME && event->type <= CHANNEL_TASK) {
        static const uint8_t triggers[] = {TRIGGER_FRAME, TRIGGER_DUMP, TRIGGER_TASK};
        struct record_span span = {.head = head, .trigger = triggers[event->type - CHANNEL_FRAME]};
        span.begin_ns =
            span.trigger == TRIGGER_DUMP ? head.time_ns : our_time(reader, event->begin_ns);
        span.depth = event->depth;
        report_span(reader, &span, event->name, sink);
    } else if (event->type >= CHANNEL_METADATA && event->type <= CHANNEL_MARKER) {
        record.note = (struct record_note){.head = head, .kind = event->type - CHANNEL_METADATA};
        size_t size = sizeof record.note;
        size += copy_name(reader, record.room + size, event->name);
        deliver(&record, RECORD_NOTE, size + write_value(record.room + size, event), sink);
    } else if (event->type >= CHANNEL_STITCH_SPAWN && event->type <= CHANNEL_STITCH_LEAVE) {
        record.stitch = (struct record_stitch){head, event->type - CHANNEL_STITCH_SPAWN,
                                               event->stitch.token, event->stitch.stack_pointer};
        deliver(&record, RECORD_STITCH, sizeof record.stitch, sink);
    }
}

/* False if the entry is not, or no longer, number `number`. */
static bool copy_stamped(void *to, const _Atomic uint32_t *entry, size_t size, uint64_t number) {
    if (LOAD(*entry) != channel_stamp(number))
        return false;
    memcpy(to, (const void *)entry, size);
    atomic_thread_fence(memory_order_acquire);
    return LOAD(*entry) == channel_stamp(number);
}

static uint64_t read_queue(const struct marker_reader *reader, struct queue *queue,
                           const struct marker_poll *poll, const struct marker_sink *sink) {
    uint64_t head = LOAD(*queue->head);
    uint64_t oldest = minus_or_zero(head, queue->length);
    uint64_t lost = MIN(minus_or_zero(oldest, queue->next), UINT32_MAX);
    queue->next = CLAMP(queue->next, oldest, head);

    for (; queue->next < head; queue->next++) {
        struct channel_event event;
        const _Atomic uint32_t *entry = &queue->events[queue->next % queue->length].stamp;
        if (copy_stamped(&event, entry, sizeof event, queue->next)) {
            uint64_t time_ns = our_time(reader, event.time_ns);
            if (time_ns > poll->until_ns && time_ns <= poll->now_ns + CLOCK_SLACK_NS)
                return lost;
            queue->stuck_since_ns = 0;
            if (time_ns <= poll->until_ns)
                report_event(reader, &event, sink);
            continue;
        }
        bool is_overwritten = LOAD(*queue->head) - queue->next > queue->length;
        if (!is_overwritten && !queue->stuck_since_ns)
            queue->stuck_since_ns = poll->now_ns;
        if (!is_overwritten && poll->now_ns - queue->stuck_since_ns < UNFINISHED_EVENT_NS)
            return lost;
        lost++;
    }
    queue->stuck_since_ns = 0;
    return lost;
}

static void report_open(const struct marker_reader *reader, const struct channel_open_span *open,
                        struct record_span span, uint64_t late_ns, const struct marker_sink *sink) {
    uint64_t begin_ns = LOAD(open->begin_ns);
    span.begin_ns = our_time(reader, begin_ns);
    if (minus_or_zero(span.head.time_ns, span.begin_ns) < late_ns || begin_ns == 0)
        return;
    channel_name name = LOAD(open->name);
    if (LOAD(open->begin_ns) == begin_ns)
        report_span(reader, &span, name, sink);
}

static void report_open_of(const struct marker_reader *reader, const struct channel_thread *thread,
                           uint32_t tid, const struct marker_poll *poll,
                           const struct marker_sink *sink) {
    struct record_span span = {.head = {.time_ns = poll->until_ns, .tid = tid}, .flags = SPAN_OPEN};
    span.trigger = TRIGGER_FRAME;
    for (unsigned i = 0; poll->late_frame_ns && i < CHANNEL_OPEN_FRAMES; i++)
        report_open(reader, &thread->frames[i], span, poll->late_frame_ns, sink);
    span.trigger = TRIGGER_TASK;
    for (; poll->late_task_ns && span.depth < CHANNEL_OPEN_TASKS; span.depth++)
        report_open(reader, &thread->tasks[span.depth], span, poll->late_task_ns, sink);
}

static uint64_t address_of(const struct marker_reader *reader, const volatile void *field) {
    return reader->address +
           (uint64_t)((const volatile char *)field - (const char *)reader->channel);
}

static bool report_slot(const struct marker_reader *reader, uint32_t index, struct known_slot known,
                        const struct marker_sink *sink) {
    const struct channel_thread *thread = &reader->channel->threads[index];
    char name[MARKER_NAME_SIZE];
    copy_name(reader, name, known.name);
    struct marker_slot slot = {
        .index = index,
        .inner_tid = known.tid,
        .name = name,
        .muted_address = address_of(reader, &thread->muted),
    };
    if (reader->clock_offset_ns == 0) {
        slot.frame_begin_address = address_of(reader, &thread->frames[0].begin_ns);
        slot.task_begin_address = address_of(reader, &thread->tasks[0].begin_ns);
    }
    return sink->slot(sink->user, &slot);
}

static void read_slots(struct marker_reader *reader, const struct marker_poll *poll,
                       const struct marker_sink *sink) {
    uint32_t used = LOAD(reader->channel->threads_used);
    g_array_set_size(reader->slots, MIN(used, CHANNEL_THREADS));
    bool is_paused = LOAD(reader->channel->state) >= CHANNEL_PAUSED;

    for (uint32_t i = 0; i < reader->slots->len; i++) {
        const struct channel_thread *thread = &reader->channel->threads[i];
        struct known_slot *known = &g_array_index(reader->slots, struct known_slot, i);
        struct known_slot seen = {LOAD(thread->tid), LOAD(thread->name)};
        bool has_changed = seen.tid != known->tid || seen.name != known->name;
        if (has_changed && (seen.tid == 0 || report_slot(reader, i, seen, sink)))
            *known = seen;
        if (seen.tid != 0 && !is_paused && !LOAD(thread->muted))
            report_open_of(reader, thread, seen.tid, poll, sink);
    }
}

/* Slots come first: a span's event is published before its slot is cleared. */
uint64_t marker_reader_poll(struct marker_reader *reader, const struct marker_poll *poll,
                            const struct marker_sink *sink) {
    read_slots(reader, poll, sink);
    uint64_t lost = read_queue(reader, &reader->details, poll, sink);
    return lost + read_queue(reader, &reader->frames, poll, sink);
}

void marker_reader_report_open(const struct marker_reader *reader, uint32_t inner_tid,
                               uint64_t now_ns, const struct marker_sink *sink) {
    struct marker_poll poll = {.until_ns = now_ns, .late_frame_ns = 1, .late_task_ns = 1};
    for (uint32_t i = 0; i < reader->slots->len; i++)
        if (g_array_index(reader->slots, struct known_slot, i).tid == inner_tid &&
            LOAD(reader->channel->threads[i].tid) == inner_tid)
            report_open_of(reader, &reader->channel->threads[i], inner_tid, &poll, sink);
}

void marker_reader_report_jit(const struct marker_reader *reader, const struct marker_sink *sink) {
    uint64_t head = LOAD(reader->channel->jit_head);
    for (uint64_t number = minus_or_zero(head, CHANNEL_JIT_METHODS); number < head; number++) {
        struct channel_jit_method method;
        const _Atomic uint32_t *entry = &reader->channel->jit[number % CHANNEL_JIT_METHODS].stamp;
        if (!copy_stamped(&method, entry, sizeof method, number))
            continue;
        union any_record record;
        record.jit = (struct record_jit){.head.time_ns = our_time(reader, method.time_ns),
                                         .start = method.start,
                                         .end = method.start + method.size};
        size_t size = sizeof record.jit;
        size += copy_text(record.room + size, method.name, sizeof method.name);
        deliver(&record, RECORD_JIT, size, sink);
    }
}

struct marker_facts marker_reader_facts(const struct marker_reader *reader) {
    uint32_t state = LOAD(reader->channel->state);
    return (struct marker_facts){
        .state = MIN(state, CHANNEL_DETACHED),
        .state_address = address_of(reader, &reader->channel->state),
        .first_resume_ns = our_time(reader, LOAD(reader->channel->first_resume_ns)),
        .refused = LOAD(reader->channel->refused),
    };
}

uint32_t marker_reader_word(const struct marker_reader *reader, uint64_t address) {
    const _Atomic uint32_t *words = (const _Atomic uint32_t *)reader->channel;
    uint64_t offset = address - reader->address;
    return offset < sizeof *reader->channel ? LOAD(words[offset / sizeof *words]) : 0;
}
