#include "client/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "common/clock.h"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

struct screen {
    struct termios original;
    int signals;
};

struct screen *screen_open(void) {
    struct termios original;
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &original) < 0 ||
        g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return NULL;

    static const int handled[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaddset(&signals, handled[i]);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct termios by_key = original;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    by_key.c_cc[VMIN] = 1;
    by_key.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
    fputs(ENTER, stdout);

    struct screen *screen = g_new(struct screen, 1);
    *screen = (struct screen){.original = original, .signals = fd};
    return screen;
}

void screen_free(struct screen *screen) {
    fputs(LEAVE, stdout);
    fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, &screen->original);
    close(screen->signals);
    g_free(screen);
}

void screen_show(struct screen *screen G_GNUC_UNUSED, const char *text) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    unsigned rows = size.ws_row > 1 ? size.ws_row - 1U : 23;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    unsigned count = g_strv_length(lines) - 1;
    fputs(HOME, stdout);
    for (unsigned i = 0; i < MIN(count, rows); i++)
        printf(CLEAR_LINE "%s\n", lines[i]);
    fputs(CLEAR_BELOW, stdout);
    if (count > rows)
        printf("(%u more lines; `spikectl status` shows all)", count - rows);
    fflush(stdout);
}

bool screen_wait(struct screen *screen, uint64_t timeout_ns) {
    struct pollfd inputs[] = {
        {.fd = screen->signals, .events = POLLIN},
        {.fd = STDIN_FILENO, .events = POLLIN},
    };
    if (poll(inputs, G_N_ELEMENTS(inputs), (int)(timeout_ns / MILLISECOND_NS)) <= 0)
        return true;

    struct signalfd_siginfo signal;
    if (inputs[0].revents)
        return read(screen->signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH;
    char key = 0;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
}
