/* What reaches a terminal of a sandbox's output. */
#include "base/escape-filter.h"
#include "tap.h"

#define ST "\033\\"

static const struct {
    const char *name, *text;
} passed[] = {
    {"text and line ends", "a\tb\r\n\a\b\016q\017"},
    {"UTF-8 with bytes that look like C1", "“é” 日本 \U0001F600"},
    {"Latin-1", "caf\xe9 \xc4 \xff."},
    {"colours", "\033[1;38;2;1;2;3m\033[4:3m\033[m"},
    {"the cursor", "\033[2;3H\0337\0338\033M\033[2 q\033[3T"},
    {"modes", "\033<\033[?1049h\033[?2026$p\033[>4;2m\033[>1u\033="},
    {"character sets", "\033(0\033(B\033%G"},
    {"reports of numbers", "\033[6n\033[?6n\033[c\033[>c\033[18t\033P$qm" ST},
    {"titles", "\033]0;é\a\033]2;b" ST "\033kc" ST "\033[22;0t"},
    {"the palette", "\033]11;?\a\033]4;1;rgb:ff/00/0a" ST "\033]104\a\033]12;green\a"},
    {"a link", "\033]8;id=1;https://a.test/?b" ST "c\033]8;;" ST},
    {"prompt marks and progress", "\033]133;D;0\a\033]9;4;1;50\a"},
    {"a sixel image", "\033P0;1q#0;2;0;0;0~~-" ST},
};

static const struct {
    const char *name, *text, *result;
} changed[] = {
    {"writing the clipboard", "\033]52;c;aGk=\a", ""},
    {"reading it", "\033]52;c;?" ST, ""},
    {"the same with leading zeros", "\033]052;c;?\a", ""},
    {"a number that wraps round", "\033]4294967348;c;?\a\033[4294967317t", ""},
    {"kitty's clipboard, files and images", "\033]5522;a\a\033]5113;a\a\033_Gt=f;YQ==" ST, ""},
    {"iTerm2's files", "\033]1337;File=name=YQ==:YQ==\a", ""},
    {"a command for tmux to pass on", "\033Ptmux;\033\033]52;c;aGk=\a" ST, ""},
    {"tmux's control mode", "\033P1000p" ST, ""},
    {"ConEmu's commands", "\033]9;7;calc\a", ""},
    {"the current folder", "\033]7;file:///tmp\a", ""},
    {"a link that starts a program", "\033]8;;ssh://a\a", ""},
    {"reading the title", "\033[21t\033[20t\033[021t\033[;21t\033[>21t\033[14;21t\033[14 21t", ""},
    {"requests that are echoed", "\033P$q;id" ST "\033P+q6964" ST "\033]50;?\a\033]4;id;?\a", ""},
    {"defining keys", "\033P1;1|17/6964" ST, ""},
    {"printing, and reading the screen", "\033[5i\033[1;1;1;1;1;1*y", ""},
    {"rxvt's answers", "\033[7n\033GQ", "Q"},
    {"the answerback", "\005", ""},
    {"the start of ZMODEM", "**\030B00", "**B00"},
    {"leaving UTF-8", "\033%@\033 G", ""},
    {"a C1 control", "\2352;a\a", "?2;a\a"},
    {"the same in UTF-8", "\302\2352;a\a", "2;a\a"},
    {"the same in an overlong form", "\340\202\235\300\233", "\340??\300?"},
    {"the same in a title", "\033]0;\302\234\302\23552;c;?\a", ""},
    {"a sequence within a title", "\033]0;a\033]52;c;?\a", ""},
    {"a sequence within an image", "\033Pq~\033]52;c;?\a", "\033Pq~" ST},
    {"a control within a sequence", "\033[2\r1t\033\n]52;c;?\a", "\r\n"},
    {"the halves around a dropped one", "\033\033[5i]52;c;?\a\302\033[5i\235", "]52;c;?\a\302?"},
    {"a cancelled sequence", "\033[1\030m\033]0;a\032b", "mb"},
    {"the console's palette", "\033]R\033]P0aabbcc", ""},
};

/* Feeds `text` between two letters, in pieces of `step` bytes. */
static bool gives(const char *text, const char *result, size_t step)
{
    AUTO_FREE char *in = xasprintf("<%s>", text), *wanted = xasprintf("<%s>", result);
    AUTO_FREE char *out = xcalloc(ESCAPE_FILTER_ROOM(strlen(in)) + 1, 1);
    struct escape_filter filter = {0};
    size_t count = 0;

    for (size_t i = 0; i < strlen(in); i += strnlen(in + i, step))
        count += escape_filter_apply(&filter, in + i, strnlen(in + i, step), out + count);
    if (strcmp(out, wanted) != 0)
        tap_show("got", out);
    return strcmp(out, wanted) == 0;
}

static bool always_gives(const char *text, const char *result)
{
    return gives(text, result, 1) && gives(text, result, 3) && gives(text, result, 1 << 20);
}

int main(void)
{
    AUTO_FREE char *title = xasprintf("\033]0;%*s\a", ESCAPE_LONGEST - 6, "");
    AUTO_FREE char *longer = xasprintf("\033]0;%*s\a", ESCAPE_LONGEST, "");
    AUTO_FREE char *image = xasprintf("\033Pq%*s" ST, 2 * ESCAPE_LONGEST, "");

    for (size_t i = 0; i < COUNT(passed); i++)
        check(always_gives(passed[i].text, passed[i].text), "passes %s", passed[i].name);
    for (size_t i = 0; i < COUNT(changed); i++)
        check(always_gives(changed[i].text, changed[i].result), "drops %s", changed[i].name);
    check(always_gives(title, title), "passes a title of the greatest length");
    check(always_gives(longer, ""), "drops a longer one");
    check(always_gives(image, image), "passes an image of any length");
    return tap_done();
}
