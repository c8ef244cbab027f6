#include <json-c/json_visit.h>
#include <string.h>

#include "common/text.h"
#include "report/report.h"

/* report.mk puts web/ together, and lists its bytes. */
static const unsigned char page[] = {
#include <report.html.inc>
    0};

#define DATA_MARK "\"@DATA@\""

static int make_printable(json_object *value, G_GNUC_UNUSED int flags,
                          G_GNUC_UNUSED json_object *parent, G_GNUC_UNUSED const char *key,
                          G_GNUC_UNUSED size_t *index, G_GNUC_UNUSED void *data) {
    if (json_object_is_type(value, json_type_string)) {
        g_autofree char *printable = text_printable(json_object_get_string(value));
        if (strcmp(printable, json_object_get_string(value)) != 0)
            json_object_set_string(value, printable);
    }
    return JSON_C_VISIT_RETURN_CONTINUE;
}

/* Only '<' can end a script element, and in JSON it occurs only within strings. */
static void write_data(FILE *out, const char *json) {
    while (*json) {
        size_t plain = strcspn(json, "<");
        json += fwrite(json, 1, plain, out) == plain ? plain : strlen(json);
        if (*json == '<') {
            fputs("\\u003c", out);
            json++;
        }
    }
}

void report_write_page(FILE *out, json_object *report) {
    const char *text = (const char *)page;
    const char *mark = strstr(text, DATA_MARK);
    json_c_visit(report, 0, make_printable, NULL);
    fwrite(text, 1, (size_t)(mark - text), out);
    write_data(out, json_compact(report));
    fputs(mark + strlen(DATA_MARK), out);
}
