/* unprivileged_stalls naps|raw|crowd: one slow frame of that name, of a kind that is hard to see by
 * polling. */
#include <pthread.h>
#include <spiked.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define CROWD 300

NOINLINE static void take_naps(void) {
    for (int i = 0; i < 400; i++)
        sleep_ms(1);
    KEEP_FRAME();
}

/* libc's syscall() does not save its caller's frame pointer. */
NOINLINE static void sleep_in_raw_call(void) {
    struct timespec duration = {0, 400000000};
    syscall(SYS_nanosleep, &duration, NULL);
    KEEP_FRAME();
}

static void *mill_about(void *argument) {
    for (;;) {
        spiked_frame_begin("milling");
        spiked_frame_end("milling");
        sleep_ms(200);
    }
    return argument;
}

NOINLINE static void *straggle(void *argument) {
    pthread_setname_np(pthread_self(), "straggler");
    spiked_frame_begin("crowd");
    sleep_ms(800);
    spiked_frame_end("crowd");
    return argument;
}

static int run_crowd(void) {
    pthread_t thread;
    for (int i = 0; i < CROWD; i++)
        if (pthread_create(&thread, NULL, mill_about, NULL) != 0)
            return EXIT_FAILURE;
    sleep_ms(300);
    return pthread_create(&thread, NULL, straggle, NULL) || pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return EXIT_FAILURE;
    if (strcmp(argv[1], "crowd") == 0)
        return run_crowd();
    spiked_frame_begin(argv[1]);
    (strcmp(argv[1], "naps") == 0 ? take_naps : sleep_in_raw_call)();
    spiked_frame_end(argv[1]);
    return EXIT_SUCCESS;
}
