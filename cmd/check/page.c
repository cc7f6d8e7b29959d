#include "cmd/check/page.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/strings.h"
#include "base/text.h"

enum { DOCUMENT_VERSION = 1, USUAL_WIDTH = 80, WIDEST_PROSE = 100, NARROWEST_PROSE = 20 };

int page_width(FILE *out)
{
    struct winsize size;

    if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col ?: USUAL_WIDTH;
}

static bool wants_colour(FILE *out)
{
    return isatty(fileno(out)) && !*(getenv("NO_COLOR") ?: "") &&
           !streq(getenv("TERM") ?: "dumb", "dumb");
}

void page_cell(FILE *out, enum colour colour, int width, const char *text)
{
    AUTO_FREE char *escaped = text_escape(text);

    if (colour != PLAIN && wants_colour(out))
        fprintf(out, "\033[%dm%s\033[m", (int)colour, escaped);
    else
        fputs(escaped, out);
    fprintf(out, "%*s", MAX(width - (int)strlen(escaped), 0), "");
}

static PRINTF(1, 0) char *format_escaped(const char *format, va_list arguments)
{
    char text[8192];

    vsnprintf(text, sizeof(text), format, arguments);
    return text_escape(text);
}

static void fill(FILE *out, int margin, int room, const char *text)
{
    for (int used = 0; *text;) {
        int length = (int)strcspn(text, " ");

        if (used && used + 1 + length > room) {
            fprintf(out, "\n%*s", margin, "");
            used = 0;
        }
        used += fprintf(out, "%s%.*s", used ? " " : "", length, text);
        text += length + (text[length] == ' ');
    }
}

void page_prose(FILE *out, int margin, const char *format, ...)
{
    int room = MIN(page_width(out), WIDEST_PROSE) - 1 - margin;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = format_escaped(format, arguments);

    va_end(arguments);
    if (room >= NARROWEST_PROSE)
        fill(out, margin, room, text);
    else
        fputs(text, out);
    fputc('\n', out);
}

void page_line(FILE *out, int margin, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = format_escaped(format, arguments);

    va_end(arguments);
    fprintf(out, "%*s%s\n", margin, "", text);
}

struct json_writer *page_open_json(void)
{
    struct json_writer *json = json_start(true);

    json_open_object(json, NULL);
    json_put_integer(json, "version", DOCUMENT_VERSION);
    return json;
}

void page_close_json(FILE *out, struct json_writer *json)
{
    json_close_object(json);
    AUTO_FREE char *document = json_finish(json);

    fputs(document, out);
}

const char *remedy_of(const struct error *error)
{
    const char *mark = strstr(error->text, "; ");

    return mark ? mark + 2 : NULL;
}

char *reason_of(const struct error *error)
{
    const char *remedy = remedy_of(error);

    return remedy ? xstrndup(error->text, (size_t)(remedy - 2 - error->text))
                  : xstrdup(error->text);
}
