/* Usage: awkward CASE...
 * One slow frame for each case, named after it, each in a place that is hard to unwind. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "spiked.h"
#include "workload.h"

#define STALL_MS 300
#define SIDE_STACK_BYTES (128 * 1024)
#define NESTING 500

NOINLINE static void stall(void) {
/* libc keeps no frame pointers, but syscall() leaves ours alone. */
#ifdef STALL_BY_SYSCALL
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = STALL_MS * 1000000L}, NULL);
#else
    sleep_ms(STALL_MS);
#endif
    KEEP_FRAME();
}

NOINLINE static void in_vdso(void) {
    for (uint64_t end_ns = now_ns() + STALL_MS * 1000000ULL; now_ns() < end_ns;)
        continue;
}

NOINLINE static void handler(int number) {
    (void)number;
    stall();
    KEEP_FRAME();
}

NOINLINE static void interrupted(int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
}

NOINLINE static void in_handler(void) {
    interrupted(0);
    KEEP_FRAME();
}

NOINLINE static void on_signal_stack(void) {
    static char memory[SIDE_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    interrupted(SA_ONSTACK);
    KEEP_FRAME();
}

NOINLINE static void coroutine(void) {
    stall();
    KEEP_FRAME();
}

NOINLINE static void in_coroutine(void) {
    static char memory[SIDE_STACK_BYTES];
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
}

NOINLINE static void descend(unsigned levels) {
    if (levels > 1)
        descend(levels - 1);
    else
        stall();
    KEEP_FRAME();
}

NOINLINE static void nested(void) {
    descend(NESTING);
    KEEP_FRAME();
}

NOINLINE static void huge_locals(void) {
    char matrix[200 * 1024];
    memset(matrix, 1, sizeof matrix);
    __asm__ volatile("" : : "r"(matrix) : "memory");
    stall();
    KEEP_FRAME();
}

NOINLINE static void *thread_entry(void *name) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"asleep", stall},           {"vdso", in_vdso},
                 {"handler", in_handler},     {"signal-stack", on_signal_stack},
                 {"coroutine", in_coroutine}, {"nested", nested},
                 {"huge-locals", huge_locals}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            spiked_frame_begin(name);
            cases[i].run();
            spiked_frame_end(name);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, thread_entry, argv[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}
