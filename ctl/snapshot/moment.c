#include "snapshot/moment.h"

#include <string.h>

#include "common/clock.h"
#include "common/error.h"

static uint64_t ns_of_seconds(int64_t seconds) {
    return (uint64_t)CLAMP(seconds, 0, (int64_t)(G_MAXINT64 / SECOND_NS)) * SECOND_NS;
}

static struct tm local_time(uint64_t since_1970_ns) {
    time_t seconds = (time_t)(since_1970_ns / SECOND_NS);
    struct tm local;
    localtime_r(&seconds, &local);
    return local;
}

struct quantity_text format_time_of_day(uint64_t since_1970_ns) {
    struct tm local = local_time(since_1970_ns);
    struct quantity_text result;
    strftime(result.text, sizeof result.text, "%H:%M:%S", &local);
    return result;
}

struct quantity_text format_day_and_time(uint64_t since_1970_ns) {
    struct tm local = local_time(since_1970_ns);
    struct quantity_text result;
    strftime(result.text, sizeof result.text, "%b %d %H:%M:%S", &local);
    return result;
}

static struct tm midnight_of(uint64_t now_ns) {
    struct tm local = local_time(now_ns);
    return (struct tm){
        .tm_year = local.tm_year, .tm_mon = local.tm_mon, .tm_mday = local.tm_mday, .tm_isdst = -1};
}

static bool parse_day(const char *text, uint64_t now_ns, uint64_t *ret_ns) {
    static const char *const days[] = {"YESTERDAY", "TODAY", "TOMORROW"};
    for (int i = 0; i < (int)G_N_ELEMENTS(days); i++) {
        if (strcmp(text, days[i]) == 0) {
            struct tm day = midnight_of(now_ns);
            day.tm_mday += i - 1;
            *ret_ns = ns_of_seconds(mktime(&day));
            return true;
        }
    }
    return false;
}

static bool parse_local(const char *text, uint64_t now_ns, uint64_t *ret_ns) {
    static const char *const formats[] = {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M",
                                          "%Y-%m-%d",          "%H:%M:%S",       "%H:%M"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        struct tm local = midnight_of(now_ns);
        const char *rest = strptime(text, formats[i], &local);
        if (rest && !*rest &&
            g_date_valid_dmy((GDateDay)local.tm_mday, local.tm_mon + 1,
                             (GDateYear)(local.tm_year + 1900))) {
            *ret_ns = ns_of_seconds(mktime(&local));
            return true;
        }
    }
    return false;
}

static bool parse_absolute(const char *text, uint64_t *ret_ns) {
    uint64_t seconds = 0;
    if (*text == '@' && parse_count(text + 1, &seconds, NULL)) {
        *ret_ns = ns_of_seconds((int64_t)seconds);
        return true;
    }
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, local);
    if (time)
        *ret_ns = ns_of_seconds(g_date_time_to_unix(time)) +
                  (uint64_t)g_date_time_get_microsecond(time) * MICROSECOND_NS;
    return time != NULL;
}

static bool parse_ago(const char *text, uint64_t now_ns, uint64_t *ret_ns) {
    size_t length = strlen(text) - (g_str_has_suffix(text, " AGO") ? strlen(" AGO") : 0);
    g_autofree char *duration = g_strndup(text, length);
    uint64_t ago_ns = 0;
    if (strcmp(text, "NOW") != 0 && !parse_duration(duration + (*text == '-'), &ago_ns, NULL))
        return false;
    *ret_ns = minus_or_zero(now_ns, ago_ns);
    return true;
}

bool parse_moment(const char *text, uint64_t now_ns, uint64_t *ret_ns, GError **error) {
    g_autofree char *word = g_strstrip(g_ascii_strup(text, -1));
    return parse_day(word, now_ns, ret_ns) || parse_local(word, now_ns, ret_ns) ||
           parse_absolute(word, ret_ns) || parse_ago(word, now_ns, ret_ns) ||
           fail(error,
                "'%s' is not a time; write it as in \"2026-03-01 03:12\", 03:12, yesterday or 2h",
                text);
}
