/* The input is a pack. Each file in it is decoded as a part, and so is the input itself. */
#include "common/part.h"
#include "contract/snapshot.h"
#include "fuzz.h"
#include "snapshot/pack.h"

static void read_part(void *name, void *content G_GNUC_UNUSED, void *snapshot) {
    GError *error = NULL;
    g_autoptr(GBytes) payload = snapshot_read_part(snapshot, name, &error);
    if (accepted(payload, &error))
        g_assert_true(g_bytes_get_size(payload) <= PART_BYTES_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    GError *error = NULL;
    g_autoptr(GBytes) payload = part_decode(PART_WINDOW, data, size, &error);
    accepted(payload, &error);

    AUTO(snapshot) snapshot = pack_open(file_holding(data, size), &error);
    if (accepted(snapshot, &error)) {
        g_hash_table_foreach(snapshot->held, read_part, snapshot);
        accepted(stacks_load(snapshot, &error), &error);
    }
    return 0;
}
