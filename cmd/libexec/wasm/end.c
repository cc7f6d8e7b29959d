#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "engine.h"

enum { MOST_FRAMES = 20, LONGEST_NAME = 200 };

static uint64_t fuel_left(void)
{
    uint64_t left = job.fuel;

    if (job.fuel && job.context)
        wasmtime_context_get_fuel(job.context, &left);
    return left;
}

_Noreturn void end_serving(const char *reason)
{
    if (job.end_request)
        job.end_request(reason);
    end_refusing(STATUS_FAILED, "%s, as it is instantiated", reason);
}

/* The module sees only that growing failed, so any later failure may be due to --memory. */
static _Noreturn void fail_instance(const char *reason)
{
    end_serving(budget_was_exceeded() ? xasprintf("out of memory (--memory %s), then: %s",
                                                  format_size(job.memory), reason)
                                      : reason);
}

/* Returns if the job's result is still to be sent. */
static void end_instance(enum job_end end, const struct error *error, int status)
{
    if (end == JOB_OUT_OF_FUEL)
        end_serving("out of fuel (--fuel)");
    if (end == JOB_OUT_OF_MEMORY)
        end_serving(xasprintf("out of memory (--memory %s)", format_size(job.memory)));
    if (job.end_request && (error || status))
        fail_instance(error ? error->text : xasprintf("exit status %d", status));
    if (job.end_request)
        job.end_request(NULL);
}

static _Noreturn void send_result_and_exit(enum job_end end, const struct error *error, int status)
{
    if (job.workers)
        end_instance(end, error, status);
    /* The store is in use if this comes from a stream's callback. */
    struct job_result result = {.end = end, .fuel_used = job.workers ? 0 : job.fuel - fuel_left()};

    if (error)
        result.error = *error;
    _exit(write(JOB_FD_RESULT, &result, sizeof(result)) < 0 ? STATUS_FAILED : status);
}

_Noreturn void end_with(enum job_end end, const struct error *error)
{
    send_result_and_exit(end, error, STATUS_FAILED);
}

_Noreturn void end_with_status(int status)
{
    struct error error;

    if (job.is_trial)
        fail_instance(xasprintf("exit status %d", status));
    if (fflush(stdout) == 0 && !ferror(stdout))
        send_result_and_exit(JOB_EXITED, NULL, status);
    fail_errno(&error, "cannot write to standard output");
    end_with(JOB_FAILED, &error);
}

void exit_returns(int status)
{
    if (status || !job.end_request || job.call != CALL_RUNNING)
        end_with_status(status);
    job.call = CALL_EXITED;
}

_Noreturn void end_refusing(int status, const char *format, ...)
{
    struct error error = {.status = job.workers ? STATUS_FAILED : status};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);
    error_context(&error, "cannot run '%s'", job.name);
    end_with(JOB_FAILED, &error);
}

char *printable(const char *name, size_t length)
{
    AUTO_FREE char *cut =
        xstrndup(length ? name : "", length < LONGEST_NAME ? length : LONGEST_NAME);

    return text_escape(cut);
}

/* Wasmtime's message is a line, perhaps a backtrace or an excerpt of the text, then the causes. */
static struct strings causes_in(const wasm_name_t *message)
{
    AUTO_FREE char *text = xstrndup(message->data, message->size);
    AUTO(strings_free) struct strings lines = strings_split(text, '\n');
    struct strings causes = {0};
    bool in_causes = false;

    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + strspn(lines.items[i], " ");
        const char *place = after_prefix(line, "--> <anon>:");
        size_t digits = strspn(line, "0123456789");

        if (place)
            strings_push(&causes, xasprintf("at line %.*s", (int)strcspn(place, ":"), place));
        else if (*line && (i == 0 || in_causes))
            strings_add(&causes, digits && line[digits] == ':' ? line + digits + 2 : line);
        in_causes = in_causes || streq(line, "Caused by:");
    }
    return causes;
}

char *failure_text(const wasmtime_error_t *failure)
{
    char *text = xstrdup("");
    wasm_name_t message;

    wasmtime_error_message(failure, &message);
    AUTO(strings_free) struct strings causes = causes_in(&message);

    for (size_t i = 0; i < causes.count; i++) {
        AUTO_FREE char *before = text;

        text = xasprintf("%s%s%s", before, i ? ": " : "", causes.items[i]);
    }
    return text;
}

static char *function_of(const wasm_frame_t *frame)
{
    const wasm_name_t *name = wasmtime_frame_func_name(frame);

    return name ? printable(name->data, name->size)
                : xasprintf("function %u", wasm_frame_func_index(frame));
}

static void print_frame(size_t number, const wasm_frame_t *frame)
{
    AUTO_FREE char *function = function_of(frame);
    size_t offset = wasm_frame_module_offset(frame);

    if (offset == SIZE_MAX)
        fprintf(stderr, "%4zu: %s\n", number, function);
    else
        fprintf(stderr, "%4zu: %s, at offset 0x%zx\n", number, function, offset);
}

static _Noreturn void end_trapped(wasmtime_error_t *failure, wasm_trap_t *trap)
{
    wasm_frame_vec_t frames;
    wasm_name_t message;

    if (failure) {
        wasmtime_error_message(failure, &message);
        wasmtime_error_wasm_trace(failure, &frames);
    } else {
        wasm_trap_message(trap, &message);
        wasm_trap_trace(trap, &frames);
    }
    AUTO(strings_free) struct strings causes = causes_in(&message);
    const char *reason = causes.count ? causes.items[causes.count - 1] : "";

    reason = after_prefix(reason, "wasm trap: ") ?: reason;
    if (job.fuel && !fuel_left() && strstr(reason, "fuel"))
        end_with(JOB_OUT_OF_FUEL, NULL);
    if (job.workers)
        fail_instance(xasprintf("trap: %s%s%s", reason, frames.size ? ", in " : "",
                                frames.size ? function_of(frames.data[0]) : ""));
    fprintf(stderr, "sbx-wasm: trap: %s\n", printable(reason, strlen(reason)));
    for (size_t i = 0; i < frames.size && i < MOST_FRAMES; i++)
        print_frame(i, frames.data[i]);
    if (budget_was_exceeded())
        fputs("sbx-wasm: before that, --memory had kept a memory from growing\n", stderr);
    end_with(JOB_TRAPPED, NULL);
}

void check_setup(wasmtime_error_t *failure)
{
    if (failure)
        end_refusing(STATUS_FAILED, "%s", failure_text(failure));
}

void check_call(wasmtime_error_t *failure, wasm_trap_t *trap)
{
    int status;

    if (failure && wasmtime_error_exit_status(failure, &status))
        exit_returns(status);
    if ((failure || trap) && job.call != CALL_EXITED)
        end_trapped(failure, trap);
    if (failure)
        wasmtime_error_delete(failure);
    if (trap)
        wasm_trap_delete(trap);
}

void check_instantiation(wasmtime_error_t *failure, wasm_trap_t *trap)
{
    wasm_frame_vec_t frames = {0};

    if (failure)
        wasmtime_error_wasm_trace(failure, &frames);
    const char *text = failure && !frames.size ? failure_text(failure) : NULL;

    if (text && job.memory && (budget_was_exceeded() || strstr(text, "exceeds table limits")))
        end_with(JOB_OUT_OF_MEMORY, NULL);
    if (text && !strstr(text, "wasm trap: "))
        end_refusing(STATUS_CANNOT_EXECUTE, "%s", text);
    check_call(failure, trap);
}
