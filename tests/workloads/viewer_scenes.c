/* viewer_scenes lock|compute|hostile|crowd
 *
 * Stalls that are worth looking at. In `lock` the render thread waits for a loader, which waits for
 * a journal thread, which computes. `hostile` sleeps under names that try to break every format.
 * `crowd` has 4,000 idle threads and two busy ones, and asks for a snapshot. */
#include <pthread.h>
#include <semaphore.h>
#include <spiked.h>
#include <string.h>

#include "workload.h"

#define STALL_MS 400
#define ORDINARY_FRAMES 30
#define IDLE_THREADS 4000
#define HOSTILE "</script><!--<img src=x onerror=alert(1)>;\x1b[31m\"\\\n\xff\xe2\x80\xa8 7"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t lock_taken;

static void start_thread(void *(*work)(void *), const char *name) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, work, NULL) != 0)
        exit(EXIT_FAILURE);
    pthread_setname_np(thread, name);
}

NOINLINE static void compress_block(void) {
    spin_ms(STALL_MS);
    KEEP_FRAME();
}

NOINLINE static void *journal_flush(void *argument) {
    pthread_mutex_lock(&journal_lock);
    sem_post(&lock_taken);
    spiked_task_begin("flush");
    compress_block();
    spiked_task_end();
    pthread_mutex_unlock(&journal_lock);
    sleep_ms(10000);
    return argument;
}

NOINLINE static void journal_append(void) {
    pthread_mutex_lock(&journal_lock);
    pthread_mutex_unlock(&journal_lock);
    KEEP_FRAME();
}

NOINLINE static void *cache_insert(void *argument) {
    pthread_mutex_lock(&cache_lock);
    sem_post(&lock_taken);
    journal_append();
    spin_ms(12);
    pthread_mutex_unlock(&cache_lock);
    sleep_ms(10000);
    return argument;
}

NOINLINE static void cache_get(void) {
    pthread_mutex_lock(&cache_lock);
    spin_ms(2);
    pthread_mutex_unlock(&cache_lock);
    KEEP_FRAME();
}

NOINLINE static void sort_triangles(unsigned ms) {
    spin_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void rebuild_mesh(void) {
    sort_triangles(STALL_MS * 3 / 4);
    spin_ms(STALL_MS / 4);
    KEEP_FRAME();
}

NOINLINE static void draw_scene(void) {
    spin_ms(8);
    KEEP_FRAME();
}

/* The tests give this symbol a hostile name too, in a copy without debug data. */
NOINLINE static void renamed_function(void) {
    sleep_ms(STALL_MS);
    KEEP_FRAME();
}

NOINLINE static void render_frame(const char *name, const char *task, void (*stall)(void)) {
    spiked_frame_begin(name);
    spiked_task_begin(task);
    cache_get();
    if (stall)
        stall();
    spiked_task_end();
    spiked_task_begin("draw");
    draw_scene();
    spiked_task_end();
    spiked_frame_end(name);
    sleep_ms(15);
}

static void contend(void) {
    sem_init(&lock_taken, 0, 0);
    start_thread(journal_flush, "journal");
    sem_wait(&lock_taken);
    start_thread(cache_insert, "loader");
    sem_wait(&lock_taken);
}

NOINLINE static void *await_job(void *argument) {
    sleep_ms(600000);
    return argument;
}

NOINLINE static void *mix_audio(void *argument) {
    for (;;) {
        spin_ms(15);
        sleep_ms(30);
    }
    return argument;
}

static void crowd(void) {
    for (int i = 0; i < IDLE_THREADS; i++)
        start_thread(await_job, "pool");
    start_thread(mix_audio, "mixer");
    for (int i = 0; i < 2 * ORDINARY_FRAMES; i++)
        render_frame("studio.render", "load assets", NULL);
    spiked_snapshot("crowd");
    say("asked");
    await_line();
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "";
    bool hostile = strcmp(scene, "hostile") == 0;
    const char *name = hostile ? HOSTILE : "studio.render";
    const char *task = hostile ? HOSTILE : "load assets";
    spiked_thread_name(hostile ? HOSTILE : "render");
    if (strcmp(scene, "crowd") == 0) {
        crowd();
        return EXIT_SUCCESS;
    }

    for (int i = 0; i < ORDINARY_FRAMES; i++)
        render_frame(name, task, NULL);
    spiked_note_text(hostile ? HOSTILE : "level", hostile ? HOSTILE : "harbour");
    if (strcmp(scene, "lock") == 0)
        contend();
    void (*stall)(void) = strcmp(scene, "compute") == 0 ? rebuild_mesh : NULL;
    render_frame(name, task, hostile ? renamed_function : stall);
    for (int i = 0; i < 5; i++)
        render_frame(name, task, NULL);
    return EXIT_SUCCESS;
}
