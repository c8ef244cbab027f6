/* A program with no markers. Each line of input, "ACTION MS [COUNT]", is answered "done". */
#include <csetjmp>
#include <cstring>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static jmp_buf escape;

namespace shop {
NOINLINE void serve(const std::string &action, unsigned ms, unsigned depth) {
    if (depth > 0)
        serve("sleep", ms, depth - 1);
    if (ms > 0)
        sleep_ms(ms);
    if (action == "throw")
        throw std::runtime_error("refused");
    if (action == "jump")
        longjmp(escape, 1); // NOLINT(cert-err52-cpp): this is what is tested
    KEEP_FRAME();
}
} // namespace shop

extern "C" NOINLINE void exported_work(unsigned ms) {
    sleep_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void run_query(unsigned ms) {
    DTRACE_PROBE(shop, query__start);
    sleep_ms(ms);
    DTRACE_PROBE(shop, query__done);
}

/* The parent of a vfork() waits uninterruptibly. */
NOINLINE static void wait_for_vfork(unsigned ms) {
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        usleep(ms * 1000); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    waitpid(child, nullptr, 0);
}

NOINLINE static void crunch(unsigned ms) {
    spin_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void call_plugin(unsigned ms) {
    static void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    reinterpret_cast<void (*)(unsigned)>(dlsym(plugin, "plugin_work"))(ms);
    KEEP_FRAME();
}

NOINLINE static void serve_and_recover(const std::string &action, unsigned ms) {
    try {
        if (setjmp(escape) == 0) // NOLINT(cert-err52-cpp)
            shop::serve(action, ms, action == "recurse" ? 2 : 0);
    } catch (const std::runtime_error &) {
        KEEP_FRAME();
    }
}

/* The child takes over the input, and the parent waits for it. */
static void hand_over() {
    pid_t child = fork();
    if (child > 0)
        _exit(waitpid(child, nullptr, 0) != child);
    printf("child %d\n", getpid());
}

static void perform(const std::string &action, unsigned ms) {
    if (action == "export")
        exported_work(ms);
    else if (action == "query")
        run_query(ms);
    else if (action == "vfork")
        wait_for_vfork(ms);
    else if (action == "spin")
        crunch(ms);
    else if (action == "plugin")
        call_plugin(ms);
    else if (action == "idle")
        sleep_ms(ms);
    else if (action == "fork")
        hand_over();
    else
        serve_and_recover(action, ms);
}

int main() {
    say("ready");
    for (char line[256]; fgets(line, sizeof line, stdin); say("done")) {
        char action[32] = "";
        unsigned ms = 0;
        unsigned count = 1;
        sscanf(line, "%31s %u %u", action, &ms, &count);
        while (count-- > 0)
            perform(action, ms);
    }
}
