#include "render/sheet.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/text.h"

#define STANDARD_WIDTH 80
#define NARROWEST 60
#define WIDEST 160
#define ELLIPSIS "..."

struct sheet sheet_for(FILE *out) {
    struct sheet sheet = {.out = out, .width = STANDARD_WIDTH, .is_terminal = isatty(fileno(out))};
    struct winsize size;
    if (sheet.is_terminal && ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        sheet.width = CLAMP(size.ws_col, NARROWEST, WIDEST);
    const char *no_colour = getenv("NO_COLOR");
    sheet.has_colour =
        sheet.is_terminal && !(no_colour && *no_colour) && g_strcmp0(getenv("TERM"), "dumb") != 0;
    return sheet;
}

static const char *pager_command(void) {
    const char *chosen = getenv("SPIKED_PAGER") ? getenv("SPIKED_PAGER") : getenv("PAGER");
    if (chosen)
        return *chosen && strcmp(chosen, "cat") != 0 ? chosen : NULL;
    g_autofree char *less = g_find_program_in_path("less");
    return less && g_strcmp0(getenv("TERM"), "dumb") != 0 ? "less" : NULL;
}

struct sheet sheet_for_stdout(bool page) {
    struct sheet sheet = sheet_for(stdout);
    const char *command = page && sheet.is_terminal ? pager_command() : NULL;
    if (!command)
        return sheet;

    /* Quit if it fits one screen, pass colours, do not fold, and leave the text on the screen. */
    setenv("LESS", "FRSXMK", true);
    if (getenv("SUDO_UID"))
        setenv("LESSSECURE", "1", true);
    FILE *pager = popen(command, "we"); /* NOLINT(cert-env33-c): $PAGER is a shell command */
    if (pager) {
        signal(SIGPIPE, SIG_IGN);
        sheet.out = pager;
        sheet.is_paged = true;
    }
    return sheet;
}

void sheet_close(struct sheet *sheet) {
    if (sheet->is_paged)
        pclose(sheet->out);
    sheet->is_paged = false;
}

static unsigned character_width(const char *at) {
    if (g_ascii_isprint(*at))
        return 1;
    gunichar character = g_utf8_get_char(at);
    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

/* Where printable text has filled `room` columns, or its end. */
static const char *end_within(const char *text, unsigned room, unsigned *ret_used) {
    unsigned used = 0;
    for (; *text && used + character_width(text) <= room; text = g_utf8_next_char(text))
        used += character_width(text);
    *ret_used = used;
    return text;
}

unsigned sheet_measure(const char *text) {
    g_autofree char *printable = text_printable(text);
    unsigned used = 0;
    end_within(printable, G_MAXINT, &used);
    return used;
}

void sheet_tab(struct sheet *sheet, unsigned column) {
    if (column > sheet->column) {
        sheet->gap += column - sheet->column;
        sheet->column = column;
    }
}

static void emit(struct sheet *sheet, enum ink ink, const char *text, const char *end) {
    static const char *const codes[] = {
        [INK_BOLD] = "1",    [INK_FAINT] = "2", [INK_RED] = "31",     [INK_GREEN] = "32",
        [INK_YELLOW] = "33", [INK_BLUE] = "34", [INK_MAGENTA] = "35",
    };
    int length = (int)(end - text);
    if (length == 0)
        return;
    if (sheet->has_colour && ink != INK_PLAIN)
        fprintf(sheet->out, "%*s\033[%sm%.*s\033[0m", (int)sheet->gap, "", codes[ink], length,
                text);
    else
        fprintf(sheet->out, "%*s%.*s", (int)sheet->gap, "", length, text);
    sheet->gap = 0;
    for (; text < end; text = g_utf8_next_char(text))
        sheet->column += character_width(text);
}

static unsigned room_left(const struct sheet *sheet) {
    return sheet->width > sheet->column ? sheet->width - sheet->column : 0;
}

void sheet_put(struct sheet *sheet, enum ink ink, unsigned room, const char *text) {
    g_autofree char *printable = text_printable(text);
    unsigned used = 0;
    room = MIN(room, room_left(sheet));
    const char *end = end_within(printable, room, &used);
    if (!*end) {
        emit(sheet, ink, printable, end);
    } else if (room >= strlen(ELLIPSIS)) {
        const char *mark = ELLIPSIS;
        emit(sheet, ink, printable, end_within(printable, room - (unsigned)strlen(mark), &used));
        emit(sheet, ink, mark, mark + strlen(mark));
    }
}

void sheet_put_right(struct sheet *sheet, enum ink ink, unsigned column, const char *text) {
    sheet_tab(sheet, column - MIN(column, sheet_measure(text)));
    sheet_put(sheet, ink, G_MAXUINT, text);
}

/* The last space up to `limit` that parts neither a number from its unit nor a short bracket. */
static const char *break_before(const char *text, const char *limit) {
    const char *best = limit;
    const char *bracket = NULL;
    for (const char *at = text + 1; at <= limit; at++) {
        if (at[-1] == '(' || at[-1] == ')')
            bracket = at[-1] == '(' ? at : NULL;
        if (*at == ' ' && !g_ascii_isdigit(at[-1]) && !(bracket && at - bracket < 20))
            best = at;
    }
    return best;
}

void sheet_flow(struct sheet *sheet, enum ink ink, unsigned indent, const char *text) {
    g_autofree char *printable = text_printable(text);
    for (const char *at = printable;;) {
        unsigned used = 0;
        const char *end = end_within(at, room_left(sheet), &used);
        if (*end)
            end = break_before(at, end);
        emit(sheet, ink, at, end);
        sheet_end_line(sheet);
        at = end + strspn(end, " ");
        if (!*at)
            return;
        sheet_tab(sheet, indent);
    }
}

void sheet_end_line(struct sheet *sheet) {
    fputc('\n', sheet->out);
    sheet->column = 0;
    sheet->gap = 0;
}
