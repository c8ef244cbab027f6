#include "collector/notes.h"

#include "collector/control.h"

static bool begin_note(enum channel_event_type type, const struct name *name, struct draft *draft) {
    struct thread *thread =
        control_collecting_thread(type == CHANNEL_SNAPSHOT ? FOR_FRAMES : FOR_DETAIL);
    if (!thread)
        return false;
    *draft = writer_draft(type, thread->tid, name->offset, monotonic_ns());
    memset(draft->event->text, 0, sizeof draft->event->text);
    return true;
}

void note_number(enum channel_event_type type, const struct name *key, struct number number) {
    struct draft draft;
    if (!begin_note(type, key, &draft))
        return;
    draft.event->value_type = (uint8_t)number.type;
    draft.event->unsigned_value = number.unsigned_value;
    writer_commit(draft);
}

void note_text(const struct name *key, const char *text, size_t max_length) {
    struct draft draft;
    if (!begin_note(CHANNEL_METADATA, key, &draft))
        return;
    draft.event->value_type = CHANNEL_TEXT;
    if (text)
        memcpy(draft.event->text, text,
               strnlen(text, max_length < CHANNEL_TEXT_SIZE ? max_length : CHANNEL_TEXT_SIZE));
    writer_commit(draft);
}

void note_marker(const struct name *name) {
    struct draft draft;
    if (begin_note(CHANNEL_MARKER, name, &draft))
        writer_commit(draft);
}

void note_stitch(enum channel_event_type type, uint64_t token, const void *stack_pointer) {
    struct draft draft;
    if (!begin_note(type, names, &draft))
        return;
    draft.event->stitch.token = token;
    draft.event->stitch.stack_pointer = (uintptr_t)stack_pointer;
    writer_commit(draft);
}

void note_snapshot(const struct name *reason) {
    struct draft draft;
    if (begin_note(CHANNEL_SNAPSHOT, reason, &draft))
        writer_commit(draft);
}
