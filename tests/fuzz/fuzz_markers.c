/* The input is a list of scribbles on a marker channel, with a poll after some of them. A channel
 * has megabytes, so a scribble names a table and a place near one of its ends. */
#include <string.h>

#include "common/clock.h"
#include "common/record.h"
#include "fuzz.h"
#include "process/marker_reader.h"

#define POLLS_MAX 6
#define FRESH_BYTES 256

struct scribble {
    uint8_t table;
    uint8_t flags;
    uint8_t offset;
    uint8_t size; /* of the bytes that follow */
};

enum {
    FROM_END = 1,
    THEN_POLL = 2,
    AS_NEW_EVENT = 4
};

#define TABLE(field) offsetof(struct channel, field), sizeof((struct channel *)0)->field
static const struct table {
    size_t offset;
    size_t size;
    size_t entry_size; /* 0 unless its entries are stamped */
    size_t head_offset;
} TABLES[] = {
    {0, offsetof(struct channel, threads) + FRESH_BYTES, 0, 0},
    {TABLE(threads), 0, 0},
    {TABLE(names), 0, 0},
    {TABLE(frames), sizeof(struct channel_event), offsetof(struct channel, frame_head)},
    {TABLE(details), sizeof(struct channel_event), offsetof(struct channel, detail_head)},
    {TABLE(jit), sizeof(struct channel_jit_method), offsetof(struct channel, jit_head)},
};

/* Stamps the entry as a writer would, so that its content is read. */
static void publish(char *channel, const struct table *table, const uint8_t *bytes, size_t size) {
    uint64_t number = (*(uint64_t *)(channel + table->head_offset))++;
    char *entry =
        channel + table->offset + number % (table->size / table->entry_size) * table->entry_size;
    *(uint32_t *)entry = channel_stamp(number);
    memcpy(entry + sizeof(uint32_t), bytes, MIN(size, table->entry_size - sizeof(uint32_t)));
}

static void apply(char *channel, struct scribble scribble, const uint8_t *bytes) {
    const struct table *table = &TABLES[scribble.table % G_N_ELEMENTS(TABLES)];
    if (scribble.flags & AS_NEW_EVENT && table->entry_size) {
        publish(channel, table, bytes, scribble.size);
        return;
    }
    size_t offset = scribble.flags & FROM_END ? table->size - scribble.offset : scribble.offset;
    memcpy(channel + table->offset + offset, bytes, MIN(scribble.size, table->size - offset));
}

static void check_record(void *user G_GNUC_UNUSED, struct record *record) {
    g_assert_true(record_is_sound(record, record->size));
    g_assert_true(record_begin_ns(record) <= record->time_ns);
}

static bool check_slot(void *user G_GNUC_UNUSED, const struct marker_slot *slot) {
    g_assert_true(slot->index < CHANNEL_THREADS && strlen(slot->name) < MARKER_NAME_SIZE);
    return slot->inner_tid % 2;
}

static void read_all(struct marker_reader *reader, uint64_t now_ns) {
    struct marker_sink sink = {.record = check_record, .slot = check_slot};
    struct marker_poll poll = {now_ns, now_ns, MILLISECOND_NS, MILLISECOND_NS};
    marker_reader_poll(reader, &poll, &sink);
    marker_reader_report_open(reader, 1, now_ns, &sink);
    marker_reader_report_jit(reader, &sink);
    g_assert_true(marker_reader_facts(reader).state <= CHANNEL_DETACHED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* The sanitizer does not see past the end of a mapping, so a closed page follows it. */
    size_t page = (size_t)getpagesize();
    size_t rounded = (sizeof(struct channel) + page - 1) / page * page;
    char *channel = mmap(NULL, rounded + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    g_assert_true(mprotect(channel, rounded, PROT_READ | PROT_WRITE) == 0);
    AUTO(marker_reader) reader = marker_reader_new((void *)channel, 1, size % 2 ? 0 : -1000);

    unsigned polls = 1;
    struct scribble scribble;
    for (size_t at = 0; at + sizeof scribble <= size && polls < POLLS_MAX; at += scribble.size) {
        memcpy(&scribble, data + at, sizeof scribble);
        at += sizeof scribble;
        scribble.size = (uint8_t)MIN(scribble.size, size - at);
        apply(channel, scribble, data + at);
        if (scribble.flags & THEN_POLL)
            read_all(reader, polls++ * SECOND_NS);
    }
    read_all(reader, polls * SECOND_NS);
    munmap(channel + rounded, page);
    return 0;
}
