#include "doctor/checkup.h"

#include "common/text.h"

#define MARGIN 21
#define COLUMNS 80

static const char *const level_names[] = {
    [FINDING_OK] = "ok", [FINDING_WARNING] = "warning", [FINDING_PROBLEM] = "problem"};

struct checkup *checkup_new(void) {
    struct checkup *checkup = g_new(struct checkup, 1);
    *checkup =
        (struct checkup){.findings = json_object_new_array(), .facts = json_object_new_object()};
    return checkup;
}

void checkup_free(struct checkup *checkup) {
    json_object_put(checkup->findings);
    json_object_put(checkup->facts);
    g_free(checkup);
}

void checkup_add(struct checkup *checkup, const char *check, enum finding_level level,
                 const char *remedy, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    json_object *finding = json_append_object(checkup->findings);
    json_set_text(finding, "check", check);
    json_set_text(finding, "level", level_names[level]);
    json_set_text(finding, "finding", text);
    json_set_text(finding, "remedy", remedy);
    checkup->problems += level == FINDING_PROBLEM;
}

/* Starts at the margin, and returns to it after each line. */
static void print_wrapped(FILE *out, const char *text) {
    g_autofree char *printable = text_printable(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    long column = MARGIN;
    for (char **word = words; *word; word++) {
        long width = g_utf8_strlen(*word, -1);
        if (column > MARGIN && column + 1 + width > COLUMNS) {
            fprintf(out, "\n%*s", MARGIN, "");
            column = MARGIN;
        }
        fprintf(out, "%s%s", column > MARGIN ? " " : "", *word);
        column += width + (column > MARGIN);
    }
    fputc('\n', out);
}

void checkup_print(const struct checkup *checkup, FILE *out) {
    for (size_t i = 0; i < json_length(checkup->findings); i++) {
        json_object *finding = json_object_array_get_idx(checkup->findings, i);
        fprintf(out, "%-9s%-12s", json_get_text(finding, "level"), json_get_text(finding, "check"));
        print_wrapped(out, json_get_text(finding, "finding"));
        if (json_get_text(finding, "remedy")) {
            fprintf(out, "%*s", MARGIN, "remedy: ");
            print_wrapped(out, json_get_text(finding, "remedy"));
        }
    }
}
