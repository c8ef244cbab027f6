/* The input is a perf map. Looking addresses up together must give what each gives alone. */
#include <string.h>

#include "contract/record.h"
#include "fuzz.h"
#include "symbols/perf_map.h"

static const uint64_t ADDRESSES[] = {0, 1, 0x10, 0x1000, 0x1010, 0x7f0000001000, UINT64_MAX};

static GPtrArray *look_up(const uint8_t *data, size_t size, const uint64_t *first, guint count) {
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof *first);
    g_array_append_vals(addresses, first, count);
    GPtrArray *names = perf_map_names((const char *)data, size, addresses);
    g_assert_true(names->len == count);
    return names;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GPtrArray) names = look_up(data, size, ADDRESSES, G_N_ELEMENTS(ADDRESSES));
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_assert_true(!name || (strlen(name) < MARKER_NAME_SIZE && !strchr(name, '\n')));
        g_autoptr(GPtrArray) alone = look_up(data, size, &ADDRESSES[i], 1);
        g_assert_cmpstr(name, ==, alone->pdata[0]);
    }
    return 0;
}
