#include <string.h>

#include "config/config.h"
#include "daemon_rig.h"

static struct config *load(const char *text, GError **error) {
    rig_write("spiked.conf", text);
    g_autofree char *path = rig_path("spiked.conf");
    return config_load(path, false, error);
}

static struct config *valid(const char *text) {
    g_autoptr(GError) error = NULL;
    struct config *config = load(text, &error);
    if (!config)
        fail_msg("%s", error->message);
    return config;
}

static void assert_refused(const char *text, const char *message) {
    g_autoptr(GError) error = NULL;
    assert_null(load(text, &error));
    assert_mentions(error->message, message);
}

static void daemon_keys_are_read(void **state G_GNUC_UNUSED) {
    AUTO(config)
    config = valid("[Daemon]\nMemoryMax=128 MiB\nCPUBudget=5 %\nStoreMaxAge=off\n"
                   "StoreMaxCount=7\nCapture=PERF\nMetrics=[::1]:9000\n"
                   "OnSpike=/bin/send 'two words' $HOME # where to\n");
    assert_int_equal(config->recorder.memory_bytes, 128U << 20);
    assert_int_equal(config->recorder.cpu_budget_percent, 5);
    assert_int_equal(config->recorder.capture, CAPTURE_PERF);
    assert_int_equal(config->store_limits.age_ns, 0);
    assert_int_equal(config->store_limits.count, 7);
    assert_string_equal(config->metrics, "[::1]:9000");
    g_autofree char *command = g_strjoinv("|", config->on_spike);
    assert_string_equal(command, "/bin/send|two words|$HOME");
}

static void files_as_people_save_them_mean_the_same(void **state G_GNUC_UNUSED) {
    const char *const texts[] = {
        "[Watch a]\nExe=/opt/my app\nHangAfter=5s\n",
        "\xef\xbb\xbf[Watch a]\r\nExe=/opt/my app\r\nHangAfter=5s",
        "[Watch a]\rExe=/opt/my app\rHangAfter=5s\r",
        "  [ watch  a ] # ours\n\n\tEXE = /opt/my app \n    hang-after = 5 S\n",
        "[Watch \"a\"]\nExe=\"/opt/my app\" # quoted\nhang_after: '5s' ; long\n",
        "[Watch a]\nExe=/opt/my app # the host\nHangAfter=5s\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        AUTO(config) config = valid(texts[i]);
        const struct watch_options *options = config_watch(config, "a")->options;
        assert_int_equal(options->exes->len, 1);
        assert_string_equal(options->exes->pdata[0], "/opt/my app");
        assert_int_equal(options->hang_after_ns, 5 * SECOND_NS);
    }
}

static void errors_name_the_line_and_the_remedy(void **state G_GNUC_UNUSED) {
    const char *const cases[][2] = {
        {"[Watch a]\n\nHangAftr=1s", "conf:3: unknown key 'HangAftr'; did you mean 'HangAfter'?"},
        {"[Daemon]\r\nMemroyMax=1G", ":2: unknown key 'MemroyMax'; did you mean 'MemoryMax'?"},
        {"[Daemon]\nThreshold=1s", ":2: 'Threshold' belongs in a [Watch NAME] section"},
        {"[Watch a]\nOnSpike=x", ":2: 'OnSpike' belongs in the [Daemon] section"},
        {"[Watch a]\nThreshold=50", ":2: Threshold: '50' is not a duration"},
        {"[Daemon]\nMemoryMax=64", ":2: MemoryMax: 64 is too small; use at least 24M"},
        {"[Daemon]\nStore=spikes", "not an absolute path"},
        {"[Daemon]\nMetrics=example.org:80", "is not an address"},
        {"[Daemon]\nMetrics=70000", "is not an address"},
        {"[Daemon]\nOnSpike=/bin/x 'open", "a quote is not closed"},
        {"[Daemon]\nOnSpike=./upload", "give its absolute path"},
        {"[Deamon]", ":1: unknown section [Deamon]; did you mean [Daemon]?"},
        {"[]", ":1: unknown section []"},
        {"[Watch]", ":1: the watch has no name"},
        {"[Watch a b]", "cannot name a watch"},
        {"[Watch a", ":1: a heading stands alone"},
        {"\n[Watch a]\n", ":2: [Watch a] selects no process"},
        {"[Watch a]\nPid=1\n[Watch a]", ":3: this file has [Watch a] twice"},
        {"Exe=x", ":1: 'Exe' needs a heading above it"},
        {"[Watch a]\nStartPaused", ":2: 'StartPaused' is not Key=Value"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void long_names_and_lines_are_whole_or_refused(void **state G_GNUC_UNUSED) {
    g_autofree char *name = g_strnfill(64, 'n');
    g_autofree char *value = g_strnfill(9000, 'v');
    g_autofree char *fits = g_strdup_printf("[Watch %s]\nExe=%.4000s\n", name, value);
    AUTO(config) config = valid(fits);
    assert_int_equal(strlen(config_watch(config, name)->options->exes->pdata[0]), 4000);
    g_autofree char *too_long = g_strdup_printf("[Watch a]\nExe=%s\n", value);
    assert_refused(too_long, ":2: the line is longer than");
}

static void drop_ins_add_and_override_in_order(void **state G_GNUC_UNUSED) {
    rig_write("spiked.conf.d/20-late.conf", "[Watch a]\nThreshold=30ms\nComm=two\n");
    rig_write("spiked.conf.d/10-early.conf", "[Watch a]\nThreshold=20ms\n[Watch b]\nPid=1\n");
    rig_write("spiked.conf.d/10-early.conf.dpkg-old", "nonsense");
    AUTO(config) config = valid("[Watch a]\nComm=one\nThreshold=10ms\n");
    assert_int_equal(config->watches->len, 2);
    assert_int_equal(config_watch(config, "a")->options->threshold_ns, 30 * MILLISECOND_NS);
    assert_int_equal(config_watch(config, "a")->options->comms->len, 2);

    rig_write("spiked.conf.d/30-bad.conf", "Comm=three\n");
    assert_refused("[Watch a]\nComm=one\n", "spiked.conf.d/30-bad.conf:1: ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(daemon_keys_are_read),
        rig_test(files_as_people_save_them_mean_the_same),
        rig_test(errors_name_the_line_and_the_remedy),
        rig_test(long_names_and_lines_are_whole_or_refused),
        rig_test(drop_ins_add_and_override_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
