/* The verbs of script.c, as calls of spiked.h. */
#include <spiked.h>

#include "markers/script.h"

bool call_marker(struct command command) {
    const char *name = strcmp(command.first, "NULL") == 0 ? NULL : command.first;
    if (is(command, "begin"))
        spiked_frame_begin(name);
    else if (is(command, "end"))
        spiked_frame_end(name);
    else if (is(command, "task"))
        spiked_task_begin(name);
    else if (is(command, "task-end"))
        spiked_task_end();
    else if (is(command, "int"))
        spiked_note_int(name, number(command.second));
    else if (is(command, "real"))
        spiked_note_real(name, strtod(command.second, NULL));
    else if (is(command, "text"))
        spiked_note_text(name, name ? command.second : NULL);
    else if (is(command, "name"))
        spiked_thread_name(name);
    else if (is(command, "pause"))
        spiked_pause();
    else if (is(command, "resume"))
        spiked_resume();
    else if (is(command, "pause-thread"))
        spiked_thread_pause();
    else if (is(command, "resume-thread"))
        spiked_thread_resume();
    else if (is(command, "snapshot"))
        spiked_snapshot(name);
    else
        return false;
    return true;
}
