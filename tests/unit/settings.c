/* Package clients' settings, without their credentials. */
#include "base/memory.h"
#include "sensitive/filter.h"
#include "tap.h"

static void check_values(void)
{
    static const char *const cases[][2] = {
        {"https://bob:pa'ss@h/simple", "https://h/simple"},
        {"'https://bob:c2VjcmV0/@h/'", "'https://h/'"},
        {"https://bob:p@a,ss@h:8443/", "https://h:8443/"},
        {"https://bob:pa#ss@h/", "https://h/"},
        {"bob:pw@b.example,https://a.example|direct", "b.example,https://a.example|direct"},
        {"https://a.example:81,https://bob:pw@b.example", "https://a.example:81,https://b.example"},
        {"https://h/simple?mail=a@b.c&token=x https://[::1]:8/",
         "https://h/simple https://[::1]:8/"},
        {"https://h/feed@Local/python311packages/@scope",
         "https://h/feed@Local/python311packages/@scope"},
        {"https://h/0f8fad5b-d9cb-469f-a165-70867728950e/", "https://h/" REDACTED "/"},
        {"-mod=mod -tags=a,b", "-mod=mod -tags=a,b"},
        {"-ldflags=-X=main.token=abc", "(none)"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *kept = value_without_credentials(cases[i][0]);

        check_text(kept ?: "(none)", cases[i][1], "value %zu has no credential", i + 1);
    }
}

static void check_files(void)
{
    static const struct {
        struct settings_filter filter;
        const char *text, *kept;
    } cases[] = {
        {{SYNTAX_INI, .kept = "*.url"},
         "[a]\nurl =\n# b\n\n  https://c/\n  https://d/\n  key = e\nother = f\n",
         "[a]\nurl=\n\n\n  https://c/\n  https://d/\n"},
        {{SYNTAX_FLAT, .kept = "a"}, "a=1\rb=2\r\na=3", "a=1\na=3\n"},
        {{SYNTAX_TOML, .kept = "r.*.index"},
         "[r]\none = { token = \"a,}\", index = \"https://u:p@h/\" }\n",
         "[r]\none.index= \"https://h/\"\n"},
        {{SYNTAX_XML, .kept = "a url"},
         "<a><url><!-- b --><![CDATA[https://u:p@h/]]></url><c><url>d</url></c></a>",
         "<a><url>https://h/</url>\n</a>\n"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(strings_free) struct strings noted = {0};
        AUTO_FREE char *kept = settings_filter(&cases[i].filter, cases[i].text, &noted);

        check_text(kept, cases[i].kept, "file %zu keeps only the listed settings", i + 1);
    }
}

int main(void)
{
    check_values();
    check_files();
    return tap_done();
}
