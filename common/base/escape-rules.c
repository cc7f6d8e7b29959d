#include "base/escape-rules.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "base/strings.h"
#include "base/text.h"

#define DIGITS "0123456789"

/* Of the rest, ENQ asks for the answerback text, and SOH and CAN start Kermit and ZMODEM. */
bool control_is_allowed(char byte)
{
    return byte >= '\a' && byte <= 0x0f;
}

static bool consists_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

/* `list` has a space on either side of each number. */
static bool starts_with_number_in(const char *text, const char *list)
{
    AUTO_FREE char *number = xasprintf(" %.*s ", (int)strspn(text, DIGITS), text);

    return strstr(list, number);
}

#define MATCHES(text, ...) matches(text, (const char *[]){__VA_ARGS__, NULL})

static bool matches(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns;
}

/* A control sequence holds only numbers, so it is allowed unless it is known to do harm. */
static bool csi_is_allowed(const char *text)
{
    switch (text[strlen(text) - 1]) {
    case 'i': /* media copy, which pipes text to a print command */
    case 'y': /* DECRQCRA, whose checksums give the screen's content away */
    case ']': /* the Linux console's own, such as switching consoles */
        return false;
    case 'n': /* status reports; rxvt's 7 and 8 answer with text */
        return MATCHES(text, "[56]n", "[?]6n", "[?]996n", ">n", ">[0-4]n");
    case 't': /* asking for sizes and saving the title, but not reading it or moving the window */
        return MATCHES(text, "1[45689]t", "14;2t", "2[23]t", "2[23];[012]t", "2[23];[012];[0-9]t");
    case 'T': /* with several numbers it tracks the mouse, and they come back as characters */
        return !strchr(text, ';');
    default:
        return true;
    }
}

static bool has_no_controls(const char *text)
{
    AUTO_FREE char *escaped = text_escape(text);

    return streq(escaped, text);
}

/* Other URL schemes start desktop programs. An empty address ends the link. */
static bool link_is_allowed(const char *parameters)
{
    const char *address = strchr(parameters, ';');

    return address && (!*++address || after_prefix(address, "https://") ||
                       after_prefix(address, "http://") || after_prefix(address, "file://"));
}

static bool osc_is_allowed(const char *text)
{
    const char *rest = text + strspn(text, DIGITS);

    if ((*rest && *rest++ != ';') || !has_no_controls(rest))
        return false;
    if (starts_with_number_in(text, " 0 1 2 ")) /* titles */
        return true;
    /* Colours. A request must be by number: some terminals repeat a name in their answer. */
    if (starts_with_number_in(text, " 4 10 11 12 17 19 104 110 111 112 117 119 "))
        return !strchr(rest, '?') || consists_of(rest, DIGITS ";?");
    if (starts_with_number_in(text, " 8 "))
        return link_is_allowed(rest);
    /* A progress bar, and a shell's marks around its prompt. */
    return (after_prefix(text, "9;4;") || after_prefix(text, "133;")) &&
           consists_of(rest, DIGITS "ABCD;");
}

bool escape_is_allowed(const char *sequence)
{
    static const char *const others[] = {
        "[6789<=>DEHMNOZcglmno|}~]", /* the cursor, the keypad, shifts, reset, the visual bell */
        "[()*+./-]?",                /* character sets */
        "#[34568]",                  /* the size of a line */
        "%G",                        /* UTF-8. Leaving it would turn parts of characters into C1 */
        "P$qm",    /* DECRQSS for the colours and for the cursor's shape. Some terminals */
        "P$q q",   /* answer any other with the request itself */
        "P=[12]s", /* synchronised output */
        NULL,
    };

    if (*sequence == '[')
        return csi_is_allowed(sequence + 1);
    if (*sequence == ']')
        return osc_is_allowed(sequence + 1);
    if (*sequence == 'k') /* a window's name in screen and tmux */
        return has_no_controls(sequence);
    return matches(sequence, others);
}
