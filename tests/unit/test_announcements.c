/* What the journal and the metrics make of a verdict. */
#include <string.h>

#include "daemon_rig.h"
#include "explain/cause.h"
#include "service/journal.h"
#include "service/tally.h"

#define ID "20260301-031207-9f3a61c2"

static json_object *parsed(const char *text) {
    return json_parse(text, strlen(text));
}

static void assert_field(GPtrArray *fields, const char *field) {
    if (!g_ptr_array_find_with_equal_func(fields, field, g_str_equal, NULL))
        fail_msg("there is no %s", field);
}

static void an_entry_has_the_verdict_and_names_stay_text(void **state G_GNUC_UNUSED) {
    g_autoptr(json_object) verdict =
        parsed("{\"watch\": \"studio\", \"name\": \"render\", \"thread\": \"a\\nPRIORITY=0\","
               " \"duration_ns\": 412000000, \"cause\": \"lock\", \"summary\": \"waited\","
               " \"chain\": [{\"thread\": \"near\"}, {\"thread\": \"far\\u001b\"}]}");
    struct stored_spike spike = {.id = ID, .verdict = verdict, .recovered = true};
    g_autoptr(GPtrArray) fields = journal_fields(&spike, "/store");
    assert_string_equal(fields->pdata[0], "MESSAGE=studio: render took 412 ms in thread "
                                          "a\\x0aPRIORITY=0: waited (spikectl show " ID ")");
    assert_field(fields, "SPIKED_WATCH=studio");
    assert_field(fields, "SPIKED_CAUSE=lock");
    assert_field(fields, "SPIKED_DURATION_NS=412000000");
    assert_field(fields, "SPIKED_THREAD=a\\x0aPRIORITY=0");
    assert_field(fields, "SPIKED_CULPRIT=far\\x1b");
}

static void an_unfinalized_spike_has_an_entry_too(void **state G_GNUC_UNUSED) {
    struct stored_spike spike = {.id = ID, .watch = "studio"};
    g_autoptr(GPtrArray) fields = journal_fields(&spike, "/store");
    assert_mentions(fields->pdata[0], "not finalized");
    assert_field(fields, "SPIKED_ID=" ID);
}

static void count(struct tally *tally, const char *id, const char *text) {
    g_autoptr(json_object) verdict = parsed(text);
    tally_add(tally, &(struct stored_spike){.id = id, .watch = "studio", .verdict = verdict});
}

static void a_hang_counts_once_and_a_dump_never(void **state G_GNUC_UNUSED) {
    struct tally *tally = tally_new();
    count(tally, "1", "{\"cause\": \"lock\", \"ongoing\": true}");
    count(tally, "2", "{\"cause\": \"lock\", \"trigger\": \"dump\"}");
    count(tally, "3", "{\"cause\": \"from a later release\"}");
    count(tally, "1", "{\"cause\": \"lock\", \"ongoing\": false}");
    for (size_t cause = 0; tally_causes[cause]; cause++) {
        bool counted =
            g_strv_contains((const char *const[]){"lock", "unknown", NULL}, tally_causes[cause]);
        assert_int_equal(tally_count(tally, "studio", cause), counted);
        assert_int_equal(tally_count(tally, "other", cause), 0);
    }
    tally_free(tally);
}

static void the_labels_are_the_causes_of_a_verdict(void **state G_GNUC_UNUSED) {
    assert_int_equal(g_strv_length((char **)tally_causes), CAUSES);
    for (enum cause cause = 0; cause < CAUSES; cause++)
        assert_true(g_strv_contains(tally_causes, cause_name(cause)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_has_the_verdict_and_names_stay_text),
        cmocka_unit_test(an_unfinalized_spike_has_an_entry_too),
        cmocka_unit_test(a_hang_counts_once_and_a_dump_never),
        cmocka_unit_test(the_labels_are_the_causes_of_a_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
