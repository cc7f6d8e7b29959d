/* Reading and writing JSON. */
#include "base/json-read.h"
#include "base/json-write.h"
#include "tap.h"

static const struct {
    const char *text, *message;
} bad[] = {
    {"", "line 1: a value is missing"},
    {"{\n\"a\": [1,\n", "line 2: the text ends before a closing bracket"},
    {"{\n\"a\": 1,\n\n}", "line 2: JSON allows no comma"},
    {"[1,\n2,]", "line 2: JSON allows no comma"},
    {"{\"a\": 1\n\n\"b\": 2}", "line 3: "},
    {"{\"a\":\n\nTrue}", "line 3: JSON needs double quotes around text"},
    {"{\"a\":\n256M}", "line 2: JSON needs double quotes around text"},
    {"{\n// note\n}", "line 2: JSON allows no comments"},
    {"```json\n{}\n```", "line 1: JSON allows no Markdown"},
    {"{\n'a': 1}", "line 2: JSON strings need straight double quotes"},
    {"{\u201ca\u201d: 1}", "line 1: JSON strings need straight double quotes"},
    {"[\n\"a\nb\"]", "line 2: "},
    {"[\n\"abc", "line 2: "},
    {"{}\n{}", "line 2: "},
    {"{\"a\": 1,\n\"b\": 2,\n\"a\": 3}", "line 3: the key 'a' was already given on line 1"},
    {"[\n\"a\\u0000b\"]", "line 2: a string cannot hold a NUL"},
    {"{\"a\\u0000\": 1}", "line 1: a string cannot hold a NUL"},
    {"[\"\\\\ud800\",\n\"\\ud800x\"]", "line 2: \\ud800 is only half a character"},
    {"[\"\\udc80\"]", "line 1: a string is not UTF-8"},
    {"[\"\xe9\"]", "line 1: a string is not UTF-8"},
};

static struct json *parse(const char *text, struct error *error)
{
    return json_parse(text, strlen(text), error);
}

static void test_tree(void)
{
    struct error error;
    AUTO(json_free)
    struct json *root = parse("\n{\"n\": 1.50,\n \"list\": [true,\n null,\n"
                              "{\"s\": \"\\ud83d\\ude00\\n\"}]}",
                              &error);
    const struct json *number = json_member(root, "n"), *list = json_member(root, "list");

    check(list && list->count == 3 && number, "reads a tree");
    if (!list || list->count != 3 || !number)
        return;
    check_text(number->text, "1.50", "keeps a number as written");
    check(list->items[0].boolean && list->items[1].type == JSON_NULL, "reads true and null");
    check_text(json_member(&list->items[2], "s")->text, "\U0001F600\n", "decodes escapes");
    check(root->line == 2 && number->line == 2 && list->line == 3 && list->items[1].line == 4,
          "remembers lines");
    check(!json_member(root, "s") && !json_member(list, "n"), "finds no absent member");
}

static bool takes_depth(size_t depth)
{
    AUTO_FREE char *text = xcalloc(2 * depth + 1, 1);
    struct error error;

    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    AUTO(json_free) struct json *root = parse(text, &error);

    return root;
}

static void test_writer(void)
{
    struct json_writer *writer = json_start(false);

    json_open_object(writer, NULL);
    json_put_string(writer, "text", "\"\\\n\x1b\xff");
    json_put_string(writer, "none", NULL);
    json_put_seconds(writer, "time", SECOND + 500);
    json_put_strings(writer, "list", NULL);
    json_close_object(writer);
    AUTO_FREE char *document = json_finish(writer);

    check_text(
        document,
        "{\"text\":\"\\\"\\\\\\n\\u001B\uFFFD\",\"none\":null,\"time\":1.000500,\"list\":[]}\n",
        "writes any bytes as valid JSON");
}

int main(void)
{
    struct error error;

    test_tree();
    test_writer();
    for (size_t i = 0; i < COUNT(bad); i++) {
        AUTO(json_free) struct json *root = parse(bad[i].text, &error);

        check_contains(root ? NULL : error.text, bad[i].message, "refuses %s", bad[i].text);
    }
    AUTO(json_free) struct json *number = json_parse("12345", 2, &error);

    check_text(number ? number->text : NULL, "12", "stops at the given length");
    check(takes_depth(JSON_MAX_DEPTH), "takes the deepest nesting");
    check(!takes_depth(JSON_MAX_DEPTH + 1) && !takes_depth(100000), "refuses deeper nesting");
    return tap_done();
}
