#include "render/listing.h"

#include <inttypes.h>

#include "snapshot/moment.h"

enum {
    TIME_COLUMN = 26,
    DURATION_END = 43,
    CAUSE_COLUMN = 45,
    WHAT_COLUMN = 57,
};

enum {
    COUNT_END = 5,
    WORST_END = 14,
    FIRST_COLUMN = 16,
    LAST_COLUMN = 35,
    EXAMPLE_COLUMN = 54,
};

static void put_at(struct sheet *sheet, enum ink ink, unsigned column, const char *text) {
    sheet_tab(sheet, column);
    sheet_put(sheet, ink, G_MAXUINT, text);
}

static const char *cause_text(const struct summary *summary) {
    if (summary->state != SUMMARY_FINALIZED)
        return summary->state == SUMMARY_PENDING ? "(pending)" : "(damaged)";
    return g_str_equal(summary->trigger, "dump") && !*summary->place ? "-" : summary->cause;
}

static void put_duration(struct sheet *sheet, unsigned column, const struct summary *summary) {
    g_autofree char *text =
        g_strconcat(summary->ongoing ? ">" : "", format_duration(summary->duration_ns).text, NULL);
    sheet_put_right(sheet, INK_PLAIN, column, summary->state == SUMMARY_DAMAGED ? "-" : text);
}

static void print_row(struct sheet *sheet, const struct summary *summary) {
    g_autofree char *what =
        g_strconcat(summary->name, *summary->place ? ": " : "", summary->place, NULL);
    put_at(sheet, INK_PLAIN, 0, summary->id);
    put_at(sheet, INK_PLAIN, TIME_COLUMN, format_time_of_day(summary->started_ns).text);
    put_duration(sheet, DURATION_END, summary);
    put_at(sheet, summary->state == SUMMARY_DAMAGED ? INK_RED : INK_PLAIN, CAUSE_COLUMN,
           cause_text(summary));
    put_at(sheet, INK_PLAIN, WHAT_COLUMN, what);
    sheet_end_line(sheet);
}

void listing_print(struct sheet *sheet, const GPtrArray *summaries) {
    /* Whole names for grep, and for a pager that scrolls sideways. */
    if (!sheet->is_terminal || sheet->is_paged)
        sheet->width = G_MAXINT;
    put_at(sheet, INK_BOLD, 0, "ID");
    put_at(sheet, INK_BOLD, TIME_COLUMN, "TIME");
    sheet_put_right(sheet, INK_BOLD, DURATION_END, "TOOK");
    put_at(sheet, INK_BOLD, CAUSE_COLUMN, "CAUSE");
    put_at(sheet, INK_BOLD, WHAT_COLUMN, "NAME: FUNCTION");
    sheet_end_line(sheet);
    for (guint i = 0; i < summaries->len; i++)
        print_row(sheet, summaries->pdata[i]);
}

static void print_group(struct sheet *sheet, const struct summary_group *group) {
    const struct summary *worst = group->worst;
    g_autofree char *count = g_strdup_printf("%" PRIu64, group->count);
    g_autofree char *what =
        g_strdup_printf("%s%s%s", worst->name, *worst->name ? ": " : "",
                        worst->state == SUMMARY_PENDING ? "not finalized yet" : worst->text);
    sheet_put_right(sheet, INK_BOLD, COUNT_END, count);
    put_duration(sheet, WORST_END, worst);
    put_at(sheet, INK_PLAIN, FIRST_COLUMN, format_day_and_time(group->first->started_ns).text);
    put_at(sheet, INK_PLAIN, LAST_COLUMN, format_day_and_time(group->last->started_ns).text);
    put_at(sheet, INK_PLAIN, EXAMPLE_COLUMN, worst->id);
    sheet_end_line(sheet);
    sheet_tab(sheet, COUNT_END + 2);
    sheet_flow(sheet, INK_PLAIN, COUNT_END + 2, what);
}

void listing_print_groups(struct sheet *sheet, const GArray *groups) {
    sheet->width = MAX(sheet->width, 80);
    sheet_put_right(sheet, INK_BOLD, COUNT_END, "COUNT");
    sheet_put_right(sheet, INK_BOLD, WORST_END, "WORST");
    put_at(sheet, INK_BOLD, FIRST_COLUMN, "FIRST SEEN");
    put_at(sheet, INK_BOLD, LAST_COLUMN, "LAST SEEN");
    put_at(sheet, INK_BOLD, EXAMPLE_COLUMN, "WORST EXAMPLE");
    sheet_end_line(sheet);
    for (guint i = 0; i < groups->len; i++)
        print_group(sheet, &g_array_index(groups, struct summary_group, i));
}

/* Takes the element. */
static void print_element(FILE *out, guint index, json_object *element) {
    fprintf(out, "%s\n%s", index ? "," : "", json_compact(element));
    json_object_put(element);
}

void listing_print_json(FILE *out, const GPtrArray *summaries) {
    fputs("[", out);
    for (guint i = 0; i < summaries->len; i++)
        print_element(out, i, summary_to_json(summaries->pdata[i]));
    fputs(summaries->len ? "\n]\n" : "]\n", out);
}

void listing_print_groups_json(FILE *out, const GArray *groups) {
    fputs("[", out);
    for (guint i = 0; i < groups->len; i++) {
        const struct summary_group *group = &g_array_index(groups, struct summary_group, i);
        json_object *json = summary_to_json(group->worst);
        json_set_number(json, "count", group->count);
        json_set_number(json, "worst_ns", group->worst->duration_ns);
        json_set_timestamp(json, "first_seen", group->first->started_ns);
        json_set_timestamp(json, "last_seen", group->last->started_ns);
        print_element(out, i, json);
    }
    fputs(groups->len ? "\n]\n" : "]\n", out);
}
