/* Slow frames that pass through code without unwind data: assembly, and copies of it in anonymous
 * memory that are unannounced, in a perf map, and announced through the ITT JIT API. */
#include <ittnotify.h>
#include <jitprofiling.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

typedef void (*callback)(void);
typedef void (*trampoline)(callback);

/* Calls its argument, and keeps a frame pointer as JIT compilers do. */
void bare_assembly(callback function);
extern const char bare_assembly_end[];
#ifdef __aarch64__
#define BODY "stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret\n"
#else
#define BODY "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
#endif
__asm__(".pushsection .text\n.type bare_assembly, %function\nbare_assembly:\n" BODY
        "bare_assembly_end:\n.size bare_assembly, . - bare_assembly\n.popsection");

static size_t code_size(void) {
    return (size_t)(bare_assembly_end - (const char *)bare_assembly);
}

static char *generate(void) {
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (const void *)bare_assembly, code_size());
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + code_size());
    return code;
}

NOINLINE static void called_back(void) {
    sleep_ms(300);
    KEEP_FRAME();
}

NOINLINE static void slow_frame(const char *name, trampoline through) {
    __itt_domain *domain = __itt_domain_create(name);
    __itt_frame_begin_v3(domain, NULL);
    through(called_back);
    __itt_frame_end_v3(domain, NULL);
}

int main(void) {
    char *unannounced = generate();
    char *in_perf_map = generate();
    char *announced = generate();

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        return 1;
    fprintf(map, "%lx %zx JS:*mapped app.js:7\n", (unsigned long)in_perf_map, code_size());
    fclose(map);

    char name[] = "announced_kernel";
    iJIT_Method_Load method = {.method_id = iJIT_GetNewMethodID(),
                               .method_name = name,
                               .method_load_address = announced,
                               .method_size = (unsigned)code_size()};
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &method);

    slow_frame("perf-map", (trampoline)in_perf_map);
    slow_frame("jit-api", (trampoline)announced);
    slow_frame("unannounced", (trampoline)unannounced);
    slow_frame("assembly", bare_assembly);
    await_line();
    return unlink(path);
}
