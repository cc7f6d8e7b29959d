/* Answering a registry. Form feeds part an auth file, the registry's challenges with one on each
 * line, and what the token service or a credential helper says. */
#include "cmd/image/login.h"

#include <stdlib.h>

#include "../fuzz.h"
#include "base/file.h"
#include "base/subprocess.h"

#define AUTH_FILE "auth.json"
#define SCOPE "scope=repository%3Ateam%2Fapp%3Apull"

static const char *said;

int pretend_to_ask(struct http *http, const struct http_request *request, struct http_reply *reply,
                   struct error *error) STANDS_IN_FOR(http_ask);
int pretend_to_run(struct subprocess process, size_t limit, usec_t timeout, struct capture *capture,
                   struct error *error) STANDS_IN_FOR(subprocess_capture);

static void check_header(const char *value)
{
    for (; value && *value; value++)
        require(*value >= ' ' && *value <= '~');
}

int pretend_to_ask(struct http *http, const struct http_request *request, struct http_reply *reply,
                   struct error *error)
{
    (void)http, (void)error;
    check_header(request->authorization);
    require(request->form ? after_prefix(request->form, SCOPE) : strstr(request->url, SCOPE));
    *reply = (struct http_reply){*said ? 200 : 401, xstrdup(said), .length = strlen(said)};
    return 0;
}

int pretend_to_run(struct subprocess process, size_t limit, usec_t timeout, struct capture *capture,
                   struct error *error)
{
    AUTO_FREE char *question = read_all(process.streams[0], limit, NULL);
    const char *program = process.arguments[0];

    (void)timeout, (void)error;
    require(after_prefix(program, "docker-credential-") && !strchr(program, '/'));
    require(question && streq(question, "a.test"));
    *capture = (struct capture){xstrdup(said), strlen(said), .status = *said != '{'};
    return 0;
}

static void set_up(void)
{
    setenv("REGISTRY_AUTH_FILE", AUTH_FILE, true);
}

static void run(const char *data, size_t size)
{
    AUTO(strings_free) struct strings parts = strings_split(data, '\f');
    AUTO(reference_free) struct reference reference = {0};
    AUTO(login_free) struct login login = {0};
    struct error error;

    (void)size;
    if (parts.count < 3)
        return;
    AUTO(strings_free) struct strings challenges = strings_split(parts.items[1], '\n');

    scratch_write(AUTH_FILE, parts.items[0], strlen(parts.items[0]));
    said = parts.items[2];
    require(reference_parse(&reference, "a.test/team/app", &error) == 0);
    if (login_answer(&login, NULL, &reference, &challenges, &error) == 0)
        check_header(login.authorization);
}

const struct target login_target = {.name = "login", .run = run, .set_up = set_up, .is_json = true};
