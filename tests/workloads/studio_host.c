/* studio_host PLUGIN [THREADS [FRAMES [STALL_EVERY [WAKE_MS]]]]
 *
 * A host whose many threads wake twice a second (or never, for a WAKE_MS of 0), and which calls a
 * plugin every 40 ms between frame markers. It begins after a line of input, or its end. It prints
 * "planted" or "ordinary" and the nanoseconds that it measured for each frame, and exits right
 * after the last. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

#define FRAME_NAME "studio.render"

#ifdef WORKLOAD_ITT
#include <ittnotify.h>
static __itt_domain *domain;
#define CREATE_MARKERS() (domain = __itt_domain_create(FRAME_NAME))
#define BEGIN_FRAME() __itt_frame_begin_v3(domain, NULL)
#define END_FRAME() __itt_frame_end_v3(domain, NULL)
#else
#include <spiked.h>
#define CREATE_MARKERS() ((void)0)
#define BEGIN_FRAME() spiked_frame_begin(FRAME_NAME)
#define END_FRAME() spiked_frame_end(FRAME_NAME)
#endif

static void (*plugin_render)(bool stall);
static unsigned wake_ms;

static void *idle(void *argument) {
    for (;;)
        sleep_ms(wake_ms ? wake_ms : UINT32_MAX);
    return argument;
}

static void start_threads(unsigned count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    for (unsigned i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, idle, NULL) != 0) {
            fprintf(stderr, "cannot start thread %u\n", i);
            exit(EXIT_FAILURE);
        }
        /* Spreads their wake-ups over the period. */
        if (i % 10 == 0)
            sleep_ms(1);
    }
}

NOINLINE static void host_frame(bool stall) {
    uint64_t begin_ns = now_ns();
    BEGIN_FRAME();
    plugin_render(stall);
    END_FRAME();
    printf("%s %" PRIu64 "\n", stall ? "planted" : "ordinary", now_ns() - begin_ns);
    fflush(stdout);
}

int main(int argc, char **argv) {
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    plugin_render = plugin ? dlsym(plugin, "plugin_render") : NULL;
    if (!plugin_render) {
        fprintf(stderr, "cannot load the plugin\n");
        return EXIT_FAILURE;
    }
    CREATE_MARKERS();
    wake_ms = number_argument(argc, argv, 5, 500);
    start_threads(number_argument(argc, argv, 2, 4000));
    say("ready");
    await_line();

    struct frame_loop loop = {
        .frames = number_argument(argc, argv, 3, 30),
        .pause_ms = 40,
        .stall_every = number_argument(argc, argv, 4, 10),
    };
    run_frames(loop, host_frame);
    _exit(EXIT_SUCCESS);
}
