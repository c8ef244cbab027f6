#include "daemon_rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "common/auto.h"
#include "common/files.h"

struct rig rig;

int rig_setup(void **state G_GNUC_UNUSED) {
    rig.path = g_dir_make_tmp("spiked-test-XXXXXX", NULL);
    rig.folder = open(rig.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return rig.folder < 0 || sd_event_new(&rig.event) < 0;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int kind G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED) {
    return remove(path);
}

int rig_teardown(void **state G_GNUC_UNUSED) {
    int result = nftw(rig.path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    fd_close(&rig.folder);
    g_free(rig.path);
    sd_event_unref(rig.event);
    return result;
}

char *rig_path(const char *name) {
    return g_build_filename(rig.path, name, NULL);
}

void rig_write(const char *name, const char *text) {
    g_autofree char *path = rig_path(name);
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, 0700), 0);
    assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, NULL));
}

bool rig_has(const char *name) {
    return faccessat(rig.folder, name, F_OK, 0) == 0;
}

void assert_file_holds(const char *name, const char *text) {
    g_autofree char *found = file_text_at(rig.folder, name, 1U << 20);
    assert_string_equal(found ? found : "(missing)", text);
}

void assert_folder_holds(const char *name, const char *names) {
    g_autoptr(DIR) listing = folder_list_at(rig.folder, name);
    assert_non_null(listing);
    GList *found = NULL;
    for (const char *entry = folder_next(listing); entry; entry = folder_next(listing))
        found = g_list_insert_sorted(found, g_strdup(entry), (GCompareFunc)strcmp);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (const GList *link = found; link; link = link->next)
        g_string_append_printf(joined, "%s%s", (const char *)link->data, link->next ? " " : "");
    g_list_free_full(found, g_free);
    assert_string_equal(joined->str, names);
}

void assert_mentions(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("'%s' does not mention '%s'", text ? text : "(null)", part);
}
