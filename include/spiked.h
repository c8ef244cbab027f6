/* Markers for spiked, the latency flight recorder. For C and C++; link with -lspiked.
 *
 * Every function may be called from any thread, whether or not a daemon runs. None fails, blocks or
 * changes errno. Texts are copied, so they need not outlive the call; NULL stands for "". Names are
 * cut at 255 bytes. Keep them few: what changes with each frame belongs in a note. */
#ifndef SPIKED_H
#define SPIKED_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* A frame is one turn of the work whose latency matters. Frames of different names may nest.
 * Beginning a frame that this thread has open ends the earlier one. A thread that ends a frame it
 * does not have open ends another thread's, and the frame belongs to the thread that began it. */
void spiked_frame_begin(const char *name);
void spiked_frame_end(const char *name);

/* Tasks name the parts of a frame. They nest, and end on the thread that began them. */
void spiked_task_begin(const char *name);
void spiked_task_end(void);

/* Notes, such as a frame number or a request id, are shown with a spike that they fall into.
 * The first 40 bytes of a text are kept. */
void spiked_note_int(const char *key, int64_t value);
void spiked_note_real(const char *key, double value);
void spiked_note_text(const char *key, const char *value);

/* Names the calling thread in reports. The name that the kernel has for it stays as it is. */
void spiked_thread_name(const char *name);

/* Stop and restart collection, for the process or for the calling thread. Pauses do not nest. The
 * caller's open frames and tasks end at a pause, and begin again when it resumes. */
void spiked_pause(void);
void spiked_resume(void);
void spiked_thread_pause(void);
void spiked_thread_resume(void);

/* Asks for a snapshot of the window around this moment, and returns at once. */
void spiked_snapshot(const char *reason);

/* Not for direct use: see SPIKED_CONNECT_ITT. */
void spiked_connect_itt(void *static_part);

/* Define SPIKED_CONNECT_ITT in one source file of a program or plugin that links Intel's
 * libittnotify.a, and its ITT calls reach spiked with no variable set in the environment. */
#ifdef SPIKED_CONNECT_ITT
extern char spiked_itt_static_part[] __asm__("__itt__ittapi_global");

__attribute__((constructor(101))) static void spiked_connect_itt_on_load(void) {
    spiked_connect_itt(spiked_itt_static_part);
}
#endif

#pragma GCC visibility pop

#ifdef __cplusplus
}

namespace spiked {

/* A frame that lasts until the end of the scope. `name` must last as long. */
class Frame {
  public:
    explicit Frame(const char *name) : name_(name) {
        spiked_frame_begin(name);
    }
    ~Frame() {
        spiked_frame_end(name_);
    }
    Frame(const Frame &) = delete;
    Frame &operator=(const Frame &) = delete;

  private:
    const char *name_;
};

/* A task that lasts until the end of the scope. */
class Task {
  public:
    explicit Task(const char *name) {
        spiked_task_begin(name);
    }
    ~Task() {
        spiked_task_end();
    }
    Task(const Task &) = delete;
    Task &operator=(const Task &) = delete;
};

} // namespace spiked
#endif

#endif
