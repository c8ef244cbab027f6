/* Usage: chain_main THREAD-NAME
 * Calls the chain once its input is closed. Until then no wait is long enough to be a spike. */
#include <poll.h>
#include <sys/prctl.h>

#include "workload.h"

void chain_entry(void);

int main(int argc, char **argv) {
    prctl(PR_SET_NAME, argv[argc - 1]);
    say("ready");
    while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 10) == 0)
        continue;
    chain_entry();
    KEEP_FRAME();
    return 0;
}
