#include "base/base64.h"

#include <nettle/base64.h>

#include "base/memory.h"

char *base64_of(const char *data, size_t length)
{
    char *text = xcalloc(BASE64_ENCODE_RAW_LENGTH(length) + 1, 1);

    base64_encode_raw(text, length, (const uint8_t *)data);
    return text;
}
