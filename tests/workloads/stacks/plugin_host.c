/* Usage: plugin_host PLUGIN [NEXT-PLUGIN]
 * Loads the plugin, waits for a line, and calls it in a frame. Then it unloads the plugin at once,
 * and loads the next in its place. */
#include <dlfcn.h>

#include "spiked.h"
#include "workload.h"

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    void (*entry)(void) = plugin ? dlsym(plugin, "chain_entry") : NULL;
    if (!entry)
        return 1;
    say("loaded");
    await_line();

    spiked_frame_begin("plugin");
    entry();
    spiked_frame_end("plugin");
    dlclose(plugin);
    if (argc > 2 && dlopen(argv[2], RTLD_NOW))
        await_line();
    return 0;
}
