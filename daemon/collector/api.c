/* The functions of spiked.h. */
#include "spiked.h"

#include "collector/control.h"
#include "collector/frames.h"
#include "collector/notes.h"
#include "collector/tasks.h"

void spiked_frame_begin(const char *name) {
    uint64_t now_ns = monotonic_ns();
    frame_begin(name_of(name), 0, now_ns);
}

void spiked_frame_end(const char *name) {
    uint64_t now_ns = monotonic_ns();
    frame_end(name_of(name), 0, now_ns);
}

void spiked_task_begin(const char *name) {
    task_push(name_of(name), TASK_NOW);
}

void spiked_task_end(void) {
    task_pop(TASK_NOW);
}

void spiked_note_int(const char *key, int64_t value) {
    note_number(CHANNEL_METADATA, name_of(key),
                (struct number){.type = CHANNEL_SIGNED, .signed_value = value});
}

void spiked_note_real(const char *key, double value) {
    note_number(CHANNEL_METADATA, name_of(key),
                (struct number){.type = CHANNEL_REAL, .real_value = value});
}

void spiked_note_text(const char *key, const char *value) {
    note_text(name_of(key), value, SIZE_MAX);
}

void spiked_thread_name(const char *name) {
    thread_set_name(name);
}

void spiked_pause(void) {
    control_request(CONTROL_PAUSE);
}

void spiked_resume(void) {
    control_request(CONTROL_RESUME);
}

void spiked_thread_pause(void) {
    control_request(CONTROL_PAUSE_THREAD);
}

void spiked_thread_resume(void) {
    control_request(CONTROL_RESUME_THREAD);
}

void spiked_snapshot(const char *reason) {
    note_snapshot(name_of(reason));
}
