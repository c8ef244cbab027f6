// Leaves a frame and a task by an exception.
#include <spiked.h>

#include "workload.h"

int main() {
    try {
        spiked::Frame frame("request");
        spiked::Task task("parse");
        throw 1;
    } catch (int) {
        say("done");
    }
    await_line();
}
