/* Marks without a pause, while a signal handler marks and pauses in between. It stops at the first
 * span that the channel shows as open when none is. */
#include <ittnotify.h>
#include <signal.h>
#include <sys/time.h>

#include "markers/own_channel.h"

#define SIGNALS 10000

struct marks {
    __itt_domain *domain;
    __itt_string_handle *name;
    __itt_id id;
};

static struct marks in_handler;
static volatile sig_atomic_t signals;

static struct marks make_marks(const char *name, unsigned id) {
    return (struct marks){__itt_domain_create(name), __itt_string_handle_create(name),
                          __itt_id_make(NULL, id)};
}

static void begin_all(const struct marks *marks) {
    __itt_frame_begin_v3(marks->domain, NULL);
    __itt_task_begin_overlapped(marks->domain, marks->id, __itt_null, marks->name);
    __itt_task_begin(marks->domain, __itt_null, __itt_null, marks->name);
}

static void end_all(const struct marks *marks) {
    __itt_task_end(marks->domain);
    __itt_task_end_overlapped(marks->domain, marks->id);
    __itt_frame_end_v3(marks->domain, NULL);
}

static void on_alarm(int signal_number) {
    begin_all(&in_handler);
    __itt_pause();
    __itt_resume();
    end_all(&in_handler);
    if (++signals == SIGNALS)
        signal(signal_number, SIG_IGN);
}

static int count_open(const struct channel_open_span *spans, size_t count) {
    int open = 0;
    for (size_t i = 0; i < count; i++)
        open += spans[i].begin_ns != 0;
    return open;
}

int main(void) {
    struct marks in_main = make_marks("main", 1);
    in_handler = make_marks("handler", 2);
    begin_all(&in_main);
    end_all(&in_main);
    const struct channel *channel = (const struct channel *)own_channel().start;
    const struct channel_thread *shown = &channel->threads[0];

    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    while (signals < SIGNALS && !count_open(shown->frames, CHANNEL_OPEN_FRAMES) &&
           !count_open(shown->tasks, CHANNEL_OPEN_TASKS)) {
        begin_all(&in_main);
        end_all(&in_main);
    }
    signal(SIGALRM, SIG_IGN);
    say("done");
    await_line();
}
