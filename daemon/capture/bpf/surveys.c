#include "capture/bpf/surveys.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "capture/bpf/shared.h"
#include "common/error.h"
#include "runtime/worker.h"

#define BATCH_TOKENS_MAX 1024

struct surveys {
    struct programs *programs;
    struct capture_sink sink;
    struct worker *worker;
    size_t batch_tokens;
    bool is_closing;
};

struct survey {
    struct surveys *surveys;
    struct bpf_program *program;
    uint32_t pid;
    int iterator;
    bool is_over;
    int failure; /* an errno value */
    struct completion done;
};

static int open_iterator(const struct survey *survey) {
    union bpf_iter_link_info target = {.task.pid = survey->pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
                .iter_info_len = sizeof target);
    AUTO_FD link = bpf_link_create(bpf_program__fd(survey->program), 0, BPF_TRACE_ITER, &options);
    return link < 0 ? link : bpf_iter_create(link);
}

static void read_batch(void *job) {
    struct survey *survey = job;
    if (survey->iterator < 0)
        survey->iterator = open_iterator(survey);
    if (survey->iterator < 0) {
        survey->failure = -survey->iterator;
        return;
    }
    char tokens[BATCH_TOKENS_MAX];
    ssize_t count = read(survey->iterator, tokens, survey->surveys->batch_tokens);
    survey->is_over = count == 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        survey->failure = errno;
}

static void drain_batch(void *job) {
    struct survey *survey = job;
    struct surveys *surveys = survey->surveys;
    if (surveys->is_closing)
        survey->failure = ECANCELED;
    else
        surveys->sink.wake(surveys->sink.user);
    if (!survey->is_over && !survey->failure) {
        worker_submit(surveys->worker, read_batch, drain_batch, survey);
        return;
    }

    g_autoptr(GError) error = NULL;
    if (survey->failure)
        error_set(&error, survey->failure, "cannot visit the threads of process %u", survey->pid);
    complete(&survey->done, NULL, error);
    fd_close(&survey->iterator);
    g_free(survey);
}

struct surveys *surveys_new(struct programs *programs, const struct capture_request *request,
                            GError **error) {
    struct worker *worker = worker_new(request->event, "survey", error);
    if (!worker)
        return NULL;
    struct surveys *surveys = g_new(struct surveys, 1);
    size_t tokens = programs->rodata->buffer_bytes / 4 / SURVEY_BYTES_PER_TOKEN;
    *surveys = (struct surveys){
        .programs = programs,
        .sink = request->sink,
        .worker = worker,
        .batch_tokens = CLAMP(tokens, 1, BATCH_TOKENS_MAX),
    };
    return surveys;
}

void surveys_free(struct surveys *surveys) {
    if (!surveys)
        return;
    surveys->is_closing = true;
    worker_free(surveys->worker);
    g_free(surveys);
}

void surveys_start(struct surveys *surveys, uint32_t pid, enum survey_kind kind,
                   struct completion done) {
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){
        .surveys = surveys,
        .program = kind == SURVEY_THREADS ? surveys->programs->progs.survey_threads
                                          : surveys->programs->progs.survey_stacks,
        .pid = pid,
        .iterator = -1,
        .done = done,
    };
    worker_submit(surveys->worker, read_batch, drain_batch, survey);
}
