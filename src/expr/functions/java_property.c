/* The names that Java takes in \p{...}. */
#include <strings.h>

#include "expr/function.h"
#include "expr/functions/java_pattern.h"

#define CASED "\\p{Lu}\\p{Ll}\\p{Lt}"
#define ALPHABETIC "\\p{L}\\p{Nl}\\p{Mc}"
#define WHITE_SPACE "\\p{Z}\\t-\\r\\x{85}"
#define HEX_DIGIT "\\p{Nd}a-fA-F\\x{ff21}-\\x{ff26}\\x{ff41}-\\x{ff46}"
#define LOWER_CASE "\\p{Ll}\\x{aa}\\x{ba}"
#define WORD ALPHABETIC "\\p{M}\\p{Nd}\\p{Pc}\\x{200c}\\x{200d}"

/* A name means `unicode` after "Is" or with the flag U, and otherwise `plain`. */
static const struct {
    const char *name, *plain, *unicode;
    bool has_case;
} classes[] = {
    {"Lower", "a-z", LOWER_CASE, true},
    {"Upper", "A-Z", "\\p{Lu}", true},
    {"ASCII", "\\x00-\\x7f", "\\x00-\\x7f", false},
    {"Alpha", "a-zA-Z", ALPHABETIC, false},
    {"Digit", "0-9", "\\p{Nd}", false},
    {"Alnum", "a-zA-Z0-9", ALPHABETIC "\\p{Nd}", false},
    {"Punct", "!-/:-@\\[-`{-~", "\\p{P}", false},
    {"Graph", "!-~", "^\\p{Z}\\p{Cc}\\p{Cn}", false},
    {"Print", " -~", "^\\p{Zl}\\p{Zp}\\p{Cc}\\p{Cn}", false},
    {"Blank", " \\t", "\\p{Zs}\\t", false},
    {"Cntrl", "\\x00-\\x1f\\x7f", "\\p{Cc}", false},
    {"XDigit", "0-9a-fA-F", HEX_DIGIT, false},
    {"Space", " \\t-\\r", WHITE_SPACE, false},
    {"Word", "a-zA-Z0-9_", WORD, false},
    {"Alphabetic", NULL, ALPHABETIC, false},
    {"Letter", NULL, "\\p{L}", false},
    {"Lowercase", NULL, LOWER_CASE, true},
    {"Uppercase", NULL, "\\p{Lu}", true},
    {"Titlecase", NULL, "\\p{Lt}", true},
    {"Punctuation", NULL, "\\p{P}", false},
    {"Control", NULL, "\\p{Cc}", false},
    {"White_Space", NULL, WHITE_SPACE, false},
    {"WhiteSpace", NULL, WHITE_SPACE, false},
    {"Hex_Digit", NULL, HEX_DIGIT, false},
    {"HexDigit", NULL, HEX_DIGIT, false},
    {"Assigned", NULL, "^\\p{Cn}", false},
    {"LC", CASED, NULL, false},
    {"LD", "\\p{L}\\p{Nd}", NULL, false},
    {"L1", "\\x00-\\xff", NULL, false},
    {"javaLowerCase", LOWER_CASE, NULL, true},
    {"javaUpperCase", "\\p{Lu}", NULL, true},
    {"javaAlphabetic", ALPHABETIC, NULL, false},
    {"javaLetter", "\\p{L}", NULL, false},
    {"javaDigit", "\\p{Nd}", NULL, false},
    {"javaLetterOrDigit", "\\p{L}\\p{Nd}", NULL, false},
    {"javaSpaceChar", "\\p{Z}", NULL, false},
    {"javaISOControl", "\\p{Cc}", NULL, false},
    {"javaWhitespace",
     "\\t-\\r\\x1c-\\x20\\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}\\x{2028}\\x{2029}\\x{205f}\\x{3000}", NULL,
     false},
};

/* PCRE2 knows no blocks. These are the ones in common use. */
static const struct {
    const char *name;
    unsigned first, last;
} blocks[] = {
    {"basiclatin", 0, 0x7f},
    {"latin1supplement", 0x80, 0xff},
    {"latinextendeda", 0x100, 0x17f},
    {"latinextendedb", 0x180, 0x24f},
    {"combiningdiacriticalmarks", 0x300, 0x36f},
    {"greek", 0x370, 0x3ff},
    {"greekandcoptic", 0x370, 0x3ff},
    {"cyrillic", 0x400, 0x4ff},
    {"armenian", 0x530, 0x58f},
    {"hebrew", 0x590, 0x5ff},
    {"arabic", 0x600, 0x6ff},
    {"devanagari", 0x900, 0x97f},
    {"bengali", 0x980, 0x9ff},
    {"tamil", 0xb80, 0xbff},
    {"thai", 0xe00, 0xe7f},
    {"georgian", 0x10a0, 0x10ff},
    {"hanguljamo", 0x1100, 0x11ff},
    {"latinextendedadditional", 0x1e00, 0x1eff},
    {"generalpunctuation", 0x2000, 0x206f},
    {"currencysymbols", 0x20a0, 0x20cf},
    {"arrows", 0x2190, 0x21ff},
    {"mathematicaloperators", 0x2200, 0x22ff},
    {"miscellaneoussymbols", 0x2600, 0x26ff},
    {"dingbats", 0x2700, 0x27bf},
    {"cjksymbolsandpunctuation", 0x3000, 0x303f},
    {"hiragana", 0x3040, 0x309f},
    {"katakana", 0x30a0, 0x30ff},
    {"cjkunifiedideographs", 0x4e00, 0x9fff},
    {"hangulsyllables", 0xac00, 0xd7af},
    {"halfwidthandfullwidthforms", 0xff00, 0xffef},
    {"miscellaneoussymbolsandpictographs", 0x1f300, 0x1f5ff},
    {"emoticons", 0x1f600, 0x1f64f},
    {"transportandmapsymbols", 0x1f680, 0x1f6ff},
    {"supplementalsymbolsandpictographs", 0x1f900, 0x1f9ff},
};

static const char *block(const char *name, bcj_arena *arena) {
    char *plain = BCJ_ARENA_NEW(arena, char, strlen(name) + 1), *end = plain;
    for (; *name; name++)
        if (!strchr(" _-", *name)) *end++ = bcj_ascii_lower(*name);
    for (size_t i = 0; i < BCJ_COUNT(blocks); i++)
        if (strcmp(blocks[i].name, plain) == 0)
            return bcj_arena_printf(arena, "\\x{%x}-\\x{%x}", blocks[i].first, blocks[i].last);
    return NULL;
}

/* PCRE2 refuses a name that it does not know. */
static const char *script(const char *name, bcj_arena *arena) {
    char *title = bcj_arena_copy(arena, name, strlen(name));
    for (char *at = title; *at; at++) *at = at == title || at[-1] == '_' ? bcj_ascii_upper(*at) : bcj_ascii_lower(*at);
    return bcj_arena_printf(arena, "\\p{%s}", title);
}

static const char *category(const char *name, bool ignores_case, bcj_arena *arena) {
    if (!*name || !strchr("LMNPSZC", *name) || (name[1] && (name[2] || name[1] < 'a'))) return NULL;
    if (ignores_case && *name == 'L' && name[1] && strchr("ult", name[1])) return CASED;
    return bcj_arena_printf(arena, "\\p{%s}", name);
}

static bool is_key(const char *name, const char *key, const char *short_key) {
    size_t size = strcspn(name, "=");
    return (size == strlen(key) && !strncasecmp(name, key, size)) ||
           (size == strlen(short_key) && !strncasecmp(name, short_key, size));
}

const char *bcj_java_property(const char *name, bool is_unicode, bool ignores_case, bcj_arena *arena) {
    const char *value = strchr(name, '=');
    if (value && is_key(name, "script", "sc")) return script(value + 1, arena);
    if (value && is_key(name, "block", "blk")) return block(value + 1, arena);
    if (value) return is_key(name, "general_category", "gc") ? category(value + 1, ignores_case, arena) : NULL;
    if (!strncmp(name, "In", 2)) return block(name + 2, arena);
    bool has_is = !strncmp(name, "Is", 2);
    if (has_is) name += 2;
    for (size_t i = 0; i < BCJ_COUNT(classes); i++) {
        bool wants_unicode = classes[i].unicode && (has_is || (is_unicode && classes[i].plain));
        if (wants_unicode ? strcasecmp(classes[i].name, name) : !classes[i].plain || strcmp(classes[i].name, name))
            continue;
        if (classes[i].has_case && ignores_case) return wants_unicode || !classes[i].unicode ? CASED : "a-zA-Z";
        return wants_unicode ? classes[i].unicode : classes[i].plain;
    }
    const char *found = category(name, ignores_case, arena);
    return found || !has_is ? found : script(name, arena);
}
