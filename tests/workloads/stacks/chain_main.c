/* Usage: chain_main THREAD-NAME */
#include "workload.h"

void chain_entry(const char *name);

int main(int argc, char **argv) {
    chain_entry(argv[argc - 1]);
    KEEP_FRAME();
    return 0;
}
