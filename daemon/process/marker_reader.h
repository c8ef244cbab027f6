/* Reading a marker channel (contract/channel.h). The process may write anything there at any
 * moment, so each value is read once, copied and checked, and one poll does bounded work. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/auto.h"
#include "contract/channel.h"
#include "contract/record.h"

/* A thread's entry in the channel. */
struct marker_slot {
    uint32_t index;
    uint32_t inner_tid;
    const char *name; /* "" if it has none */
    /* In the process; 0 where its clock is not ours. */
    uint64_t frame_begin_address;
    uint64_t task_begin_address;
    uint64_t muted_address;
};

/* Records have times on our clock, no pid, and the thread's own idea of its id. A request for a
 * snapshot is an empty span of TRIGGER_DUMP. Arguments are valid only during the call. */
struct marker_sink {
    void (*record)(void *user, struct record *record);
    /* A slot is new or changed. Returning false asks to be told again. */
    bool (*slot)(void *user, const struct marker_slot *slot);
    void *user;
};

struct marker_reader;

/* Takes a mapping of a whole channel, and unmaps it when freed. `identity` tells channels apart. */
struct marker_reader *marker_reader_new(const struct channel *channel, uint64_t identity,
                                        int64_t clock_offset_ns);
void marker_reader_free(struct marker_reader *reader);
DEFINE_AUTO(marker_reader)

uint64_t marker_reader_identity(const struct marker_reader *reader);

struct marker_poll {
    uint64_t until_ns; /* later events wait for the next poll */
    uint64_t now_ns;
    /* Open spans at least this old are reported, with SPAN_OPEN; 0 for none. */
    uint64_t late_frame_ns;
    uint64_t late_task_ns;
};

/* Reports what is new, and returns how many events were lost since the last poll. */
uint64_t marker_reader_poll(struct marker_reader *reader, const struct marker_poll *poll,
                            const struct marker_sink *sink);

/* Reports every open span of one thread. */
void marker_reader_report_open(const struct marker_reader *reader, uint32_t inner_tid,
                               uint64_t now_ns, const struct marker_sink *sink);

/* Reports the methods that the JIT API has announced, as far as the channel still has them. */
void marker_reader_report_jit(const struct marker_reader *reader, const struct marker_sink *sink);

struct marker_facts {
    enum channel_state state;
    uint64_t state_address;
    uint64_t first_resume_ns; /* 0 if the program never resumed collection */
    uint64_t refused;
};

struct marker_facts marker_reader_facts(const struct marker_reader *reader);

/* The word that the process has at `address`, or 0 if that is not in this channel. */
uint32_t marker_reader_word(const struct marker_reader *reader, uint64_t address);
