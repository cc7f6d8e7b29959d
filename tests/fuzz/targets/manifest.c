/* The documents of an image, with form feeds between them. The first digit of a digest says which
 * is meant, since no mutation would keep a hash right. A script of tar.c is an archive to import.
 */
#include <fcntl.h>
#include <unistd.h>

#include "../fuzz.h"
#include "cmd/image/manifest.h"
#include "cmd/image/offers.h"

static struct strings documents;

struct json *get_document(struct ingest *ingest, const struct descriptor *wanted,
                          struct error *error) STANDS_IN_FOR(ingest_get_json);
struct json *real_get_json(struct ingest *ingest, const struct descriptor *wanted,
                           struct error *error) IS_THE_REAL(ingest_get_json);

struct json *get_document(struct ingest *ingest, const struct descriptor *wanted,
                          struct error *error)
{
    if (!documents.count)
        return real_get_json(ingest, wanted, error);
    const char *text = documents.items[(size_t)(wanted->id.text[0] - '0') % documents.count];

    return json_parse(text, strlen(text), error);
}

static void ignore_progress(const char *task, const char *hex, uint64_t done, uint64_t total)
{
    (void)task, (void)hex, (void)done, (void)total;
}

static void ignore_warning(const char *text)
{
    (void)text;
}

static const struct ingest_choices choices = {"linux/amd64", 1 << 20, .progress = ignore_progress,
                                              .warn = ignore_warning};

static void describe(struct ingest *ingest, const struct descriptor *top)
{
    AUTO(image_plan_free) struct image_plan plan = {0};
    AUTO(facts_free) struct facts facts = {.stored = xstrdup("2000-01-01T00:00:00Z")};
    AUTO(facts_free) struct facts again = {0};
    struct error error;

    if (image_plan_read(&plan, ingest, top, &error) < 0 ||
        image_plan_describe(&plan, ingest, &facts, &error) < 0)
        return;
    require(plan.layer_count <= MOST_LAYERS && facts.layers.count == plan.layer_count);
    /* A digest becomes the name of a file. */
    for (size_t i = 0; i < plan.layer_count; i++)
        require(strspn(plan.layers[i].id.text, "0123456789abcdef") == 2 * SHA256_DIGEST_SIZE);
    unlink("image.json");
    require(facts_write(&facts, AT_FDCWD, &error) == 0 &&
            facts_read(&again, AT_FDCWD, &error) == 0);
    require(streq(again.platform, facts.platform) && streq(again.user ?: "", facts.user ?: ""));
    require(again.environment.count == facts.environment.count &&
            again.command.count == facts.command.count && again.wasm == facts.wasm);
}

static void import(const char *data, size_t size)
{
    AUTO_CLOSE int fd = tar_of_input(data, size);
    AUTO_FREE char *archive = scratch_contents(fd, &size);
    AUTO(ingest_close) struct ingest ingest;
    AUTO(offers_free) struct offers offers = {.layout = -1};
    struct error error;

    scratch_write("image.tar", archive, size);
    require(ingest_open(&ingest, &choices, &error) == 0);
    if (offers_read(&offers, &ingest, "image.tar", &error) == 0)
        for (size_t i = 0; i < offers.count; i++)
            describe(&ingest, &offers.items[i].top);
}

static void run(const char *data, size_t size)
{
    if (*data == '#') {
        import(data, size);
        return;
    }
    documents = strings_split(data, '\f');
    describe(&(struct ingest){.choices = choices}, &(struct descriptor){.id = {"0"}});
    strings_free(&documents);
}

const struct target manifest_target = {.name = "manifest", .run = run, .is_json = true};
