/* Records and requests under races and crashes, without the cost of a sandbox. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "state/folder.h"
#include "state/request.h"
#include "state/sandbox.h"
#include "tap.h"

enum { RACERS = 4, ROUNDS = 2000, CRASHES = 200 };

static struct state *state;
static struct error error;

static struct record *create(const char *name)
{
    char id[SANDBOX_ID_LENGTH + 1];
    struct record_fields fields = {.id = id, .name = name, .tier = "process"};

    return sandbox_id_make(id, &error) < 0 ? NULL : record_create(state, &fields, &error);
}

static size_t file_count(void)
{
    AUTO(strings_free) struct strings files = {0};

    return state_files(state, &files) < 0 ? SIZE_MAX : files.count;
}

static pid_t start(int work(void))
{
    pid_t child = fork();

    if (child < 0)
        abort();
    if (child == 0)
        _exit(work());
    return child;
}

static int finish(pid_t child)
{
    int status;

    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int count_listed(void)
{
    AUTO(sandboxes_free) struct sandboxes list = {0};

    state_close(sandboxes_survey(&list, &error));
    return (int)list.count;
}

static int claim_web(void)
{
    return create("web") != NULL;
}

static void test_own_record(void)
{
    check(finish(start(claim_web)) == 1, "a run claims a name and crashes");
    struct record *record = create("web");

    check(record, "the name of a dead run is free at once");
    state_sweep(state, record);
    check(finish(start(count_listed)) == 1, "its own sweep leaves a sandbox alive");
    check(finish(start(claim_web)) == 0, "its own sweep leaves it its name");
    record_remove(record);
    check(file_count() == 0, "removal leaves no file");
    check(finish(start(claim_web)) == 1, "removal frees the name");
    check(count_listed() == 0, "a sandbox ends with its process");
}

static struct {
    _Atomic int holders, overlaps, wins, errors;
} * race;

static int race_for_name(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct record *record = create("web");

        if (record) {
            race->wins++;
            race->overlaps += ++race->holders > 1;
        } else {
            race->errors += !strstr(error.text, "in use");
        }
        state_sweep(state, record);
        race->holders -= record != NULL;
        record_remove(record);
    }
    return 0;
}

static void test_race(void)
{
    pid_t racers[RACERS];

    race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (race == MAP_FAILED)
        abort();
    for (size_t i = 0; i < RACERS; i++)
        racers[i] = start(race_for_name);
    for (size_t i = 0; i < RACERS; i++)
        race->errors += finish(racers[i]) != 0;
    check(race->wins > 0 && race->overlaps == 0, "a name has one holder at a time");
    check(race->errors == 0, "a sweep never makes a claim fail");
    check(file_count() == 0, "the race leaves no file");
}

static int churn(void)
{
    for (int round = 0; round < ROUNDS; round++)
        record_remove(create("web"));
    return 0;
}

static void test_crashes(void)
{
    size_t before = 0, after = 0;

    for (unsigned crash = 0; crash < CRASHES; crash++) {
        pid_t child = start(churn);

        usleep(crash * 10);
        kill(child, SIGKILL);
        finish(child);
        before += file_count();
        struct record *sweeper = create(NULL);

        state_sweep(state, sweeper);
        record_remove(sweeper);
        after += file_count();
    }
    check(before > 0 && after == 0, "the next run's sweep clears a crash at any instant");
}

static bool receive(int signals, struct request *request)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) != sizeof(info))
        abort();
    return request_decode(&info, request);
}

static void test_requests(void)
{
    struct request got;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, REQUEST_SIGNAL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_CLOSE int self = pidfd_open(getpid(), 0);

    request_send(self, (struct request){SIGTERM, true}, &error);
    request_send(self, (struct request){SIGRTMAX, false}, &error);
    check(receive(signals, &got) && got.signal == SIGTERM && got.everyone, "a request arrives");
    check(receive(signals, &got) && got.signal == SIGRTMAX && !got.everyone, "so does a second");
    kill(getpid(), REQUEST_SIGNAL);
    check(!receive(signals, &got), "a plain signal is no request");
    sigqueue(getpid(), REQUEST_SIGNAL, (union sigval){.sival_int = SIGKILL});
    check(!receive(signals, &got), "another program's queued signal is no request");
}

int main(void)
{
    AUTO_FREE char *folder = xasprintf("%s/sbx-state.XXXXXX", getenv("TMPDIR") ?: "/tmp");

    if (!mkdtemp(folder) || setenv("SBX_STATE_DIR", folder, 1) < 0 || !(state = state_open(&error)))
        abort();
    test_own_record();
    test_race();
    test_crashes();
    test_requests();
    state_close(state);
    rmdir(folder);
    return tap_done();
}
