/* What `make demo` watches: a render loop that shares a cache with a housekeeping thread. */
#include <pthread.h>
#include <spiked.h>

#include "workload.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE static void cache_get(void) {
    pthread_mutex_lock(&cache_lock);
    spin_ms(1);
    pthread_mutex_unlock(&cache_lock);
    KEEP_FRAME();
}

NOINLINE static void cache_compact(void) {
    pthread_mutex_lock(&cache_lock);
    spin_ms(400);
    pthread_mutex_unlock(&cache_lock);
    KEEP_FRAME();
}

NOINLINE static void render_frame(void) {
    spiked_frame_begin("demo.render");
    cache_get();
    spin_ms(4);
    spiked_frame_end("demo.render");
    KEEP_FRAME();
}

static void *keep_house(void *argument) {
    pthread_setname_np(pthread_self(), "housekeeper");
    sleep_ms(2000);
    cache_compact();
    return argument;
}

int main(void) {
    say("demo: rendering 75 frames of 5 ms; one of them will be slow");
    pthread_t housekeeper;
    if (pthread_create(&housekeeper, NULL, keep_house, NULL) != 0)
        return EXIT_FAILURE;
    for (int frame = 0; frame < 75; frame++) {
        render_frame();
        sleep_ms(35);
    }
    pthread_join(housekeeper, NULL);
    return EXIT_SUCCESS;
}
