/* An event loop with no markers, on the system call that its argument names: epoll, poll, select
 * or io_uring. Each line of input is one turn, "sleep MS" or "nested MS", and gets a "done". */
#include <linux/io_uring.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static void wait_in_epoll(void) {
    static int queue = -1;
    struct epoll_event event = {.events = EPOLLIN};
    if (queue < 0) {
        queue = epoll_create1(0);
        epoll_ctl(queue, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    }
    while (epoll_wait(queue, &event, 1, -1) != 1)
        continue;
}

/* With a time limit, a stop makes the kernel restart it under another number. */
static void wait_in_poll(void) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&input, 1, 3600000) != 1)
        continue;
}

static void wait_in_select(void) {
    fd_set readable;
    do {
        FD_ZERO(&readable);
        FD_SET(STDIN_FILENO, &readable);
    } while (select(1, &readable, NULL, NULL, NULL) != 1);
}

static void wait_in_io_uring(void) {
    static struct io_uring_params layout;
    static int ring = -1;
    static char *queues;
    static struct io_uring_sqe *request;
    if (ring < 0) {
        ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
        queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
        request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
        if (queues == MAP_FAILED || request == MAP_FAILED)
            abort();
    }
    *request = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .poll_events = POLLIN};
    __atomic_fetch_add((unsigned *)(queues + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    unsigned *head = (unsigned *)(queues + layout.cq_off.head);
    const unsigned *tail = (const unsigned *)(queues + layout.cq_off.tail);
    for (unsigned submit = 1; __atomic_load_n(tail, __ATOMIC_ACQUIRE) == *head; submit = 0)
        syscall(SYS_io_uring_enter, ring, submit, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    __atomic_fetch_add(head, 1, __ATOMIC_RELEASE);
}

/* As a synchronous call inside a handler does: the idle system call, deeper in the stack. */
NOINLINE static void wait_nested(unsigned ms) {
    struct epoll_event events[64];
    int queue = epoll_create1(0);
    epoll_wait(queue, events, 64, (int)ms);
    close(queue);
}

NOINLINE static void handle_request(const char *line) {
    const char *number = strchr(line, ' ');
    unsigned ms = number ? (unsigned)strtoul(number, NULL, 10) : 0;
    if (*line == 'n')
        wait_nested(ms);
    else
        sleep_ms(ms);
    say("done");
}

int main(int argc, char **argv) {
    void (*wait_for_input)(void) = wait_in_epoll;
    if (argc > 1 && strcmp(argv[1], "poll") == 0)
        wait_for_input = wait_in_poll;
    else if (argc > 1 && strcmp(argv[1], "select") == 0)
        wait_for_input = wait_in_select;
    else if (argc > 1 && strcmp(argv[1], "io_uring") == 0)
        wait_for_input = wait_in_io_uring;

    say("ready");
    for (;;) {
        wait_for_input();
        char line[64] = "";
        if (read(STDIN_FILENO, line, sizeof line - 1) <= 0)
            return 0;
        handle_request(line);
    }
}
