#include "api/setting_values.h"

#include <math.h>
#include <strings.h>

#include "base/units.h"
#include "column/text.h"
#include "column/zone.h"
#include "exec/exec.h"

#define MAX_NUMBER_CHARS 32

static const char *const fast_path_names[] = {
    [BCJ_FAST_JOIN_ORDER] = "joinOrder",           [BCJ_FAST_RUNTIME_FILTERS] = "runtimeFilters",
    [BCJ_FAST_SHARED_SUBPLANS] = "sharedSubplans", [BCJ_FAST_EAGER_AGGREGATION] = "eagerAggregation",
    [BCJ_FAST_DEPENDENT_KEYS] = "dependentKeys",   [BCJ_FAST_STEP_REORDER] = "stepReorder",
    [BCJ_FAST_RELATION_REUSE] = "relationReuse",   [BCJ_FAST_KEY_AFFIXES] = "keyAffixes",
    [BCJ_FAST_PARTITION_REUSE] = "partitionReuse", [BCJ_FAST_DIRECT_GROUPS] = "directGroups",
    [BCJ_FAST_TOP_PER_GROUP] = "topPerGroup",      [BCJ_FAST_CHUNK_COPY] = "chunkCopy",
    [BCJ_FAST_READ_AHEAD] = "readAhead",           [BCJ_FAST_STRUCT_FIELDS] = "structFields",
    [BCJ_FAST_NARROW_BLOCKS] = "narrowBlocks",
};
static_assert(BCJ_COUNT(fast_path_names) == BCJ_N_FAST_PATHS, "one name per fast path");

static bool is_word(const char *text, size_t size, const char *word) {
    return size == strlen(word) && strncasecmp(text, word, size) == 0;
}

int bcj_find_word(const char *words, const char *text) {
    for (int position = 0;; position++) {
        size_t size = strcspn(words, "|");
        if (is_word(words, size, text)) return position;
        if (!words[size]) return -1;
        words += size + 1;
    }
}

static bool is_digits(const char *text) { return text[strspn(text, "0123456789")] == '\0'; }

static bool parse_number(const char *text, size_t size, double *out) {
    char padded[MAX_NUMBER_CHARS + BCJ_PADDING] = {0};
    if (size > MAX_NUMBER_CHARS) return false;
    memcpy(padded, text, size);
    return bcj_parse_real((bcj_string){padded, size}, false, out) && isfinite(*out);
}

bool bcj_setting_flag(const char *text, const char *words, void *out) {
    int position = bcj_find_word(words, text);
    *(bool *)out = position == 1;
    return position >= 0;
}

bool bcj_setting_choice(const char *text, const char *words, void *out) {
    int position = bcj_find_word(words, text);
    memcpy(out, &position, sizeof position);
    return position >= 0;
}

bool bcj_setting_word(const char *text, const char *words, void *out) {
    return bcj_setting_text(text, words, out) && bcj_find_word(words, text) >= 0;
}

bool bcj_setting_factor(const char *text, const char *words, void *out) {
    (void)words;
    return parse_number(text, strlen(text), out) && *(double *)out > 0;
}

bool bcj_setting_fraction(const char *text, const char *words, void *out) {
    return bcj_setting_factor(text, words, out) && *(double *)out <= 1;
}

bool bcj_setting_threshold(const char *text, const char *words, void *out) {
    (void)words;
    uint64_t size_bytes = 0;
    bool is_auto = !strcasecmp(text, "auto"), is_off = *text == '-';
    if (!is_auto && !bcj_size_parse(text + is_off, &size_bytes)) return false;
    *(int64_t *)out = is_auto ? BCJ_THRESHOLD_AUTO : is_off ? BCJ_THRESHOLD_OFF : (int64_t)size_bytes;
    return true;
}

bool bcj_setting_count(const char *text, const char *words, void *out) {
    (void)words;
    return is_digits(text) && bcj_size_parse(text, out);
}

static bool is_no_limit(const char *text, uint64_t *out) {
    *out = 0;
    return bcj_find_word("none|-1", text) >= 0;
}

bool bcj_setting_row_limit(const char *text, const char *words, void *out) {
    return is_no_limit(text, out) || (bcj_setting_count(text, words, out) && *(uint64_t *)out > 0);
}

bool bcj_setting_size_limit(const char *text, const char *words, void *out) {
    (void)words;
    return is_no_limit(text, out) || (bcj_size_parse(text, out) && *(uint64_t *)out > 0);
}

/* As in Spark, a bare number counts KiB. */
bool bcj_setting_block_size(const char *text, const char *words, void *out) {
    (void)words;
    uint64_t size = 0;
    bool is_auto = !strcasecmp(text, "auto");
    if (!is_auto && (!bcj_size_parse(text, &size) || size > BCJ_GIB)) return false;
    if (is_digits(text)) size *= BCJ_KIB;
    *(size_t *)out = size;
    return is_auto || (size >= BCJ_KIB && size <= BCJ_GIB);
}

bool bcj_setting_duration(const char *text, const char *words, void *out) {
    (void)words;
    static const double scales[] = {1, 1, 1e-3, 60, 60, 3600, 86400};
    double seconds;
    size_t n_digits = strspn(text, "-0123456789.");
    int unit = bcj_find_word("|s|ms|m|min|h|d", text + n_digits);
    if (unit < 0 || !parse_number(text, n_digits, &seconds) || seconds == 0) return false;
    *(double *)out = BCJ_MAX(seconds, 0) * scales[unit];
    return true;
}

static bool add_fast_path(const char *name, size_t size, bcj_fast_paths_off *off) {
    bool is_all = is_word(name, size, "all"), is_known = is_word(name, size, "none");
    for (unsigned path = 0; path < BCJ_N_FAST_PATHS; path++) {
        if (!is_all && !is_word(name, size, fast_path_names[path])) continue;
        *off |= (bcj_fast_paths_off)1 << path;
        is_known = true;
    }
    return is_known;
}

bool bcj_setting_fast_paths(const char *text, const char *words, void *out) {
    (void)words;
    *(bcj_fast_paths_off *)out = 0;
    while (*(text += strspn(text, ", "))) {
        size_t size = strcspn(text, ", ");
        if (!add_fast_path(text, size, out)) return false;
        text += size;
    }
    return true;
}

bool bcj_setting_zone(const char *text, const char *words, void *out) {
    (void)words;
    bcj_error unknown;
    return bcj_zone_find((bcj_string){text, strlen(text)}, out, &unknown) == BCJ_OK;
}

bool bcj_setting_text(const char *text, const char *words, void *out) {
    (void)words;
    *(const char **)out = text;
    return *text;
}
