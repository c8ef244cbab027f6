/* ITT's collection control and thread names, and Advisor's annotations. */
#include "collector/control.h"
#include "collector/itt/objects.h"

#define SCOPE_HOST 1
#define DISABLE_COLLECTION 1

static void pause_process(void) {
    control_request(CONTROL_PAUSE);
}

static void resume_process(void) {
    control_request(CONTROL_RESUME);
}

static void pause_scope(int scope) {
    if (scope & SCOPE_HOST)
        pause_process();
}

static void resume_scope(int scope) {
    if (scope & SCOPE_HOST)
        resume_process();
}

static void detach(void) {
    control_request(CONTROL_DETACH);
}

static void ignore_thread(void) {
    control_request(CONTROL_IGNORE_THREAD);
}

/* Advisor's header and Fortran module use no static part: they look these names up. */
ITT_EXPORT void model_disable_push(int kind) __asm__("__itt_model_disable_push");
ITT_EXPORT void model_disable_pop(void) __asm__("__itt_model_disable_pop");

void model_disable_push(int kind) {
    control_request(kind == DISABLE_COLLECTION ? CONTROL_PUSH_PAUSE : CONTROL_PUSH_NOTHING);
}

void model_disable_pop(void) {
    control_request(CONTROL_POP);
}

/* The Fortran module calls the others without checking that it found them. */
#define EMPTY_ANNOTATION(name)                                        \
    ITT_EXPORT void model_##name(void) __asm__("__itt_model_" #name); \
    void model_##name(void) {                                         \
    }

EMPTY_ANNOTATION(site_beginAL)
EMPTY_ANNOTATION(site_end_2)
EMPTY_ANNOTATION(task_beginAL)
EMPTY_ANNOTATION(task_end_2)
EMPTY_ANNOTATION(iteration_taskAL)
EMPTY_ANNOTATION(lock_acquire_2)
EMPTY_ANNOTATION(lock_release_2)
EMPTY_ANNOTATION(induction_uses)
EMPTY_ANNOTATION(reduction_uses)
EMPTY_ANNOTATION(observe_uses)
EMPTY_ANNOTATION(clear_uses)
EMPTY_ANNOTATION(aggregate_task)

const struct itt_function itt_control_functions[] = {
    ITT_FUNCTION("pause", pause_process),
    ITT_FUNCTION("resume", resume_process),
    ITT_FUNCTION("pause_scoped", pause_scope),
    ITT_FUNCTION("resume_scoped", resume_scope),
    ITT_FUNCTION("detach", detach),
    ITT_FUNCTION("thread_ignore", ignore_thread),
    ITT_FUNCTION("thread_set_name", thread_set_name),
    ITT_FUNCTION("model_disable_push", model_disable_push),
    ITT_FUNCTION("model_disable_pop", model_disable_pop),
    {0},
};
