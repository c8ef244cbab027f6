/* A mutex that a thread named "holder" holds while it sleeps in hold_lock(). */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "workload.h"

struct held_lock {
    pthread_mutex_t mutex;
    pthread_t holder;
    sem_t taken;
    unsigned ms;
};

NOINLINE static void *hold_lock(void *argument) {
    struct held_lock *lock = argument;
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&lock->mutex);
    sem_post(&lock->taken);
    sleep_ms(lock->ms);
    pthread_mutex_unlock(&lock->mutex);
    return NULL;
}

/* Waits about `ms` in pthread_mutex_lock(). */
ALWAYS_INLINE void contend_ms(unsigned ms) {
    struct held_lock lock = {.mutex = PTHREAD_MUTEX_INITIALIZER, .ms = ms};
    sem_init(&lock.taken, 0, 0);
    if (pthread_create(&lock.holder, NULL, hold_lock, &lock) != 0)
        abort();
    sem_wait(&lock.taken);
    pthread_mutex_lock(&lock.mutex);
    pthread_mutex_unlock(&lock.mutex);
    pthread_join(lock.holder, NULL);
}
