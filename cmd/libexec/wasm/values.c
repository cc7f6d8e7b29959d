#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

static _Noreturn void refuse(const char *text, const char *type)
{
    end_refusing(STATUS_FAILED, "the argument '%s' of '%s' is not a value of type %s", text,
                 job.invoke, type);
}

void check_argument_count(size_t wanted)
{
    if (wanted != job.argument_count)
        end_refusing(STATUS_FAILED, "'%s' takes %zu argument%s, and was given %zu", job.invoke,
                     wanted, wanted == 1 ? "" : "s", job.argument_count);
}

/* Decimal, or hexadecimal after 0x. Returns the bits of a value from -`below` to `above`. */
static uint64_t parse_integer(const char *text, const char *type, uint64_t below, uint64_t above)
{
    const char *digits = text + (*text == '-' || *text == '+');
    bool is_hex = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x';
    char *end;

    errno = 0;
    uint64_t size = strtoull(digits, &end, is_hex ? 16 : 10);

    if (!isdigit((unsigned char)*digits) || *end || errno || size > (*text == '-' ? below : above))
        refuse(text, type);
    return *text == '-' ? -size : size;
}

static double parse_real(const char *text, bool single)
{
    char *end;
    double value = single ? strtof(text, &end) : strtod(text, &end);

    if (end == text || *end)
        refuse(text, single ? "f32" : "f64");
    return value;
}

/* With the fewest digits that read back as the same value. */
static void print_real(double value, bool single)
{
    char text[32];

    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    fputs(text, stdout);
}

static wasmtime_valtype_kind_t kind_of(const wasm_valtype_t *type)
{
    wasmtime_valtype_t whole;

    wasmtime_valtype_new(type, &whole);
    return whole.kind;
}

const char *core_type_name(const wasm_valtype_t *type)
{
    static const char *const names[] = {"i32", "i64", "f32", "f64", "v128"};

    return kind_of(type) < COUNT(names) ? names[kind_of(type)] : "ref";
}

/* An integer has no sign of its own, so either reading of its bits is allowed. */
wasmtime_val_t core_value_parse(const wasm_valtype_t *type, const char *text)
{
    switch (kind_of(type)) {
    case WASMTIME_VALTYPE_KIND_I32:
        return (wasmtime_val_t){WASMTIME_I32,
                                {.i32 = (int32_t)parse_integer(text, "i32", 1U << 31, UINT32_MAX)}};
    case WASMTIME_VALTYPE_KIND_I64:
        return (wasmtime_val_t){
            WASMTIME_I64, {.i64 = (int64_t)parse_integer(text, "i64", 1ULL << 63, UINT64_MAX)}};
    case WASMTIME_VALTYPE_KIND_F32:
        return (wasmtime_val_t){WASMTIME_F32, {.f32 = (float)parse_real(text, true)}};
    case WASMTIME_VALTYPE_KIND_F64:
        return (wasmtime_val_t){WASMTIME_F64, {.f64 = parse_real(text, false)}};
    default:
        end_refusing(STATUS_FAILED, "'%s' takes a %s, which has no form on a command line",
                     job.invoke, core_type_name(type));
    }
}

void core_value_print(const wasmtime_val_t *value)
{
    if (value->kind == WASMTIME_I32 || value->kind == WASMTIME_I64) {
        printf("%" PRId64, value->kind == WASMTIME_I32 ? value->of.i32 : value->of.i64);
    } else if (value->kind == WASMTIME_F32 || value->kind == WASMTIME_F64) {
        print_real(value->kind == WASMTIME_F32 ? value->of.f32 : value->of.f64,
                   value->kind == WASMTIME_F32);
    } else if (value->kind == WASMTIME_V128) {
        fputs("0x", stdout);
        for (size_t i = sizeof(value->of.v128); i-- > 0;)
            printf("%02x", value->of.v128[i]);
    } else {
        fputs("<ref>", stdout);
    }
    putchar('\n');
}

static const struct {
    const char *name;
    wasmtime_component_valtype_kind_t type;
    wasmtime_component_valkind_t kind;
    unsigned bits;
} integers[] = {
    {"s8", WASMTIME_COMPONENT_VALTYPE_S8, WASMTIME_COMPONENT_S8, 8},
    {"u8", WASMTIME_COMPONENT_VALTYPE_U8, WASMTIME_COMPONENT_U8, 8},
    {"s16", WASMTIME_COMPONENT_VALTYPE_S16, WASMTIME_COMPONENT_S16, 16},
    {"u16", WASMTIME_COMPONENT_VALTYPE_U16, WASMTIME_COMPONENT_U16, 16},
    {"s32", WASMTIME_COMPONENT_VALTYPE_S32, WASMTIME_COMPONENT_S32, 32},
    {"u32", WASMTIME_COMPONENT_VALTYPE_U32, WASMTIME_COMPONENT_U32, 32},
    {"s64", WASMTIME_COMPONENT_VALTYPE_S64, WASMTIME_COMPONENT_S64, 64},
    {"u64", WASMTIME_COMPONENT_VALTYPE_U64, WASMTIME_COMPONENT_U64, 64},
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "u64 stands for every size of integer");

wasmtime_component_val_t component_value_parse(const wasmtime_component_valtype_t *type,
                                               const char *text)
{
    wasmtime_component_val_t value = {WASMTIME_COMPONENT_STRING, {0}};

    for (size_t i = 0; i < COUNT(integers); i++) {
        uint64_t half = UINT64_C(1) << (integers[i].bits - 1);
        bool has_sign = *integers[i].name == 's';

        if (type->kind == integers[i].type)
            return (wasmtime_component_val_t){
                integers[i].kind,
                {.u64 = parse_integer(text, integers[i].name, has_sign ? half : 0,
                                      has_sign ? half - 1 : half - 1 + half)}};
    }
    switch (type->kind) {
    case WASMTIME_COMPONENT_VALTYPE_BOOL:
        if (!streq(text, "true") && !streq(text, "false"))
            refuse(text, "bool");
        return (wasmtime_component_val_t){WASMTIME_COMPONENT_BOOL, {.boolean = *text == 't'}};
    case WASMTIME_COMPONENT_VALTYPE_F32:
        return (wasmtime_component_val_t){WASMTIME_COMPONENT_F32,
                                          {.f32 = (float)parse_real(text, true)}};
    case WASMTIME_COMPONENT_VALTYPE_F64:
        return (wasmtime_component_val_t){WASMTIME_COMPONENT_F64, {.f64 = parse_real(text, false)}};
    case WASMTIME_COMPONENT_VALTYPE_STRING:
        wasm_name_new(&value.of.string, strlen(text), text);
        return value;
    default:
        end_refusing(STATUS_FAILED, "'%s' takes a value other than a number, a bool or a string",
                     job.invoke);
    }
}

static void print_value(const wasmtime_component_val_t *value);

static void print_case(const char *name, size_t length, const wasmtime_component_val_t *payload)
{
    printf("%.*s%s", (int)length, name, payload ? "(" : "");
    if (!payload)
        return;
    print_value(payload);
    putchar(')');
}

static void print_items(const char *brackets, const wasmtime_component_val_t *items, size_t count)
{
    putchar(brackets[0]);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stdout);
        print_value(&items[i]);
    }
    putchar(brackets[1]);
}

static void print_members(const wasmtime_component_val_t *value)
{
    bool is_record = value->kind == WASMTIME_COMPONENT_RECORD;

    putchar('{');
    for (size_t i = 0; i < (is_record ? value->of.record.size : value->of.flags.size); i++) {
        const wasm_name_t *name =
            is_record ? &value->of.record.data[i].name : &value->of.flags.data[i];

        printf("%s%.*s%s", i ? ", " : "", (int)name->size, name->data, is_record ? ": " : "");
        if (is_record)
            print_value(&value->of.record.data[i].val);
    }
    putchar('}');
}

static void print_quoted(const wasm_name_t *string)
{
    putchar('"');
    for (size_t i = 0; i < string->size; i++) {
        unsigned char byte = (unsigned char)string->data[i];

        if (byte < ' ')
            printf("\\u{%x}", byte);
        else
            printf("%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    putchar('"');
}

static bool print_integer(const wasmtime_component_val_t *value)
{
    for (size_t i = 0; i < COUNT(integers); i++) {
        unsigned unused = 64 - integers[i].bits;

        if (value->kind != integers[i].kind)
            continue;
        if (*integers[i].name == 's')
            printf("%" PRId64, (int64_t)(value->of.u64 << unused) >> unused);
        else
            printf("%" PRIu64, value->of.u64 << unused >> unused);
        return true;
    }
    return false;
}

static void print_value(const wasmtime_component_val_t *value)
{
    const wasmtime_component_valunion_t *of = &value->of;
    const int kind = value->kind;

    if (kind == WASMTIME_COMPONENT_BOOL)
        fputs(of->boolean ? "true" : "false", stdout);
    else if (kind == WASMTIME_COMPONENT_F32 || kind == WASMTIME_COMPONENT_F64)
        print_real(kind == WASMTIME_COMPONENT_F32 ? of->f32 : of->f64,
                   kind == WASMTIME_COMPONENT_F32);
    else if (kind == WASMTIME_COMPONENT_CHAR)
        printf("'\\u{%x}'", of->character);
    else if (kind == WASMTIME_COMPONENT_STRING)
        print_quoted(&of->string);
    else if (kind == WASMTIME_COMPONENT_LIST)
        print_items("[]", of->list.data, of->list.size);
    else if (kind == WASMTIME_COMPONENT_TUPLE)
        print_items("()", of->tuple.data, of->tuple.size);
    else if (kind == WASMTIME_COMPONENT_RECORD || kind == WASMTIME_COMPONENT_FLAGS)
        print_members(value);
    else if (kind == WASMTIME_COMPONENT_VARIANT)
        print_case(of->variant.discriminant.data, of->variant.discriminant.size, of->variant.val);
    else if (kind == WASMTIME_COMPONENT_ENUM)
        print_case(of->enumeration.data, of->enumeration.size, NULL);
    else if (kind == WASMTIME_COMPONENT_OPTION)
        print_case(of->option ? "some" : "none", strlen("some"), of->option);
    else if (kind == WASMTIME_COMPONENT_RESULT)
        print_case(of->result.is_ok ? "ok" : "err", strlen("err"), of->result.val);
    else if (!print_integer(value))
        fputs("<resource>", stdout);
}

/* A string by itself is printed as it is, like a command's output. */
void component_value_print(const wasmtime_component_val_t *value)
{
    if (value->kind == WASMTIME_COMPONENT_STRING)
        fwrite(value->of.string.data, 1, value->of.string.size, stdout);
    else
        print_value(value);
    putchar('\n');
}
