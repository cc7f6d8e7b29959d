/* Making bytes safe to show. */
#include "base/text.h"
#include "tap.h"

static const struct {
    const char *name, *text;
} malformed[] = {
    {"a lone continuation byte", "\x80"}, {"a cut sequence", "\xe2\x82"},
    {"an overlong slash", "\xc0\xaf"},    {"an overlong three-byte form", "\xe0\x80\xaf"},
    {"a surrogate", "\xed\xa0\x80"},      {"a code above U+10FFFF", "\xf4\x90\x80\x80"},
};

static const struct {
    const char *name;
    char *(*convert)(const char *text);
    const char *text, *result;
} conversions[] = {
    {"repair keeps UTF-8", text_repair, "é\n\U0001F600", "é\n\U0001F600"},
    {"repair replaces each bad byte", text_repair, "x\xe2\x82y", "x\uFFFD\uFFFDy"},
    {"escape keeps letters", text_escape, "é 日本", "é 日本"},
    {"escape names line ends", text_escape, "a\r\n\t", "a\\r\\n\\t"},
    {"escape spells controls", text_escape, "\x1b[2J\x7f", "\\x1b[2J\\x7f"},
    {"escape spells an 8-bit CSI", text_escape, "\xc2\x9b", "\\xc2\\x9b"},
    {"escape spells a direction mark", text_escape, "\u200f", "\\xe2\\x80\\x8f"},
    {"escape spells bad bytes", text_escape, "\xff", "\\xff"},
    {"quote leaves a plain word", text_quote, "a/b-c.d", "a/b-c.d"},
    {"quote shows an empty word", text_quote, "", "''"},
    {"quote stops expansion", text_quote, "$x *", "'$x *'"},
    {"quote handles a quote", text_quote, "it's", "'it'\\''s'"},
};

int main(void)
{
    check(is_utf8("") && is_utf8("aé€\U0010FFFF"), "takes characters of every length");
    for (size_t i = 0; i < COUNT(malformed); i++)
        check(!is_utf8(malformed[i].text), "refuses %s", malformed[i].name);
    for (size_t i = 0; i < COUNT(conversions); i++) {
        AUTO_FREE char *result = conversions[i].convert(conversions[i].text);

        check_text(result, conversions[i].result, "%s", conversions[i].name);
    }
    return tap_done();
}
