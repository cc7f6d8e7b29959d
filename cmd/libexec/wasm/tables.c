/* Wasmtime's C API shows only the tables that are imported or exported. The binary format is
 * a header and then sections, each a byte of kind and a size. */
#include "engine.h"

enum { LAYER_AT = 6, HEADER_SIZE = 8 };
enum { MODULE_TABLES = 4, COMPONENT_MODULE = 1, COMPONENT_COMPONENT = 4 };

/* Unsigned LEB128. */
static uint32_t read_number(const uint8_t **next, const uint8_t *end)
{
    uint32_t number = 0;

    for (unsigned shift = 0; *next < end && shift < 32; shift += 7) {
        uint8_t byte = *(*next)++;

        number |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return number;
}

uint32_t count_tables(const uint8_t *binary, size_t length)
{
    const uint8_t *end = binary + length;
    uint32_t count = 0;

    if (length < HEADER_SIZE)
        return 0;
    for (const uint8_t *next = binary + HEADER_SIZE; next < end;) {
        uint8_t kind = *next++;
        uint32_t size = read_number(&next, end);
        const uint8_t *body = next;

        if (size > (size_t)(end - next))
            break;
        next += size;
        if (!binary[LAYER_AT] && kind == MODULE_TABLES)
            count += read_number(&body, next);
        else if (binary[LAYER_AT] && (kind == COMPONENT_MODULE || kind == COMPONENT_COMPONENT))
            count += count_tables(body, size);
    }
    return count;
}
