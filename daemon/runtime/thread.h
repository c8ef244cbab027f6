/* Threads beside the event loop. */
#pragma once

#include <glib.h>
#include <signal.h>

/* The thread takes no signals, which belong to the event loop. NULL with an error. */
static inline GThread *thread_start(const char *name, GThreadFunc run, void *data, GError **error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    GThread *thread = g_thread_try_new(name, run, data, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}
