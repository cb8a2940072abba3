#include "api/settings.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/hash.h"
#include "base/suggest.h"
#include "base/units.h"
#include "column/text.h"

typedef enum {
    THRESHOLD,
    ADAPTIVE,
    ADAPTIVE_THRESHOLD,
    COMPRESSION_FACTOR,
    COMPRESS,
    BLOCK_SIZE,
    ALGORITHM,
    KEPT_SIDE,
    MEMORY_FRACTION,
    MAX_ROWS,
    MAX_BYTES,
    ON_TOO_LARGE,
    DUPLICATE_KEYS,
    BROADCAST_TIMEOUT, /* from here on, settings change no plan */
    PEER_TIMEOUT,
} setting;

#define THRESHOLDS "auto, -1, or a size such as 10MB"
#define DURATIONS "seconds, a time such as 5min, or -1 for none"

static const struct {
    const char *key, *initial, *expected;
} known[] = {
    [THRESHOLD] = {"spark.sql.autoBroadcastJoinThreshold", "auto", THRESHOLDS},
    [ADAPTIVE] = {"spark.sql.adaptive.enabled", "true", "true or false"},
    [ADAPTIVE_THRESHOLD] = {"spark.sql.adaptive.autoBroadcastJoinThreshold", NULL, THRESHOLDS},
    [COMPRESSION_FACTOR] = {"spark.sql.sources.fileCompressionFactor", "1.0", "a number above 0"},
    [COMPRESS] = {"spark.broadcast.compress", "auto", "auto, true or false"},
    [BLOCK_SIZE] = {"spark.broadcast.blockSize", "auto", "auto, or a size from 1k to 1g"},
    [ALGORITHM] = {"bcjoin.broadcast.algorithm", "auto", "auto, tree, pipeline or mpi"},
    [KEPT_SIDE] = {"bcjoin.broadcast.keptSide", "true", "true or false"},
    [MEMORY_FRACTION] = {"bcjoin.broadcast.memoryFraction", "0.3", "a number above 0 and at most 1"},
    [MAX_ROWS] = {"bcjoin.broadcast.maxRows", "none", "none, or a whole number above 0"},
    [MAX_BYTES] = {"bcjoin.broadcast.maxBytes", "none", "none, or a size such as 8GB"},
    [ON_TOO_LARGE] = {"bcjoin.broadcast.onTooLarge", "fallback", "fallback or fail"},
    [DUPLICATE_KEYS] = {"bcjoin.join.duplicateKeys", "allow", "allow or fail"},
    [BROADCAST_TIMEOUT] = {"spark.sql.broadcastTimeout", "300", DURATIONS},
    [PEER_TIMEOUT] = {"bcjoin.network.timeout", "60", DURATIONS},
};
static_assert(BCJ_COUNT(known) == BCJ_N_SETTINGS, "one row per setting");

/* Spark's settings that change answers, with the values that give ours. A key that ends in a dot is a family. */
static const struct {
    const char *key, *values;
} fixed[] = {
    {"spark.sql.session.timeZone", "UTC|Etc/UTC|GMT|Etc/GMT|Z|+00:00|UTC+0|GMT+0"},
    {"spark.sql.session.collation.default", "UTF8_BINARY"},
    {"spark.sql.ansi.enabled", "true"},
    {"spark.sql.ansi.doubleQuotedIdentifiers", "false"},
    {"spark.sql.ansi.relationPrecedence", "false"},
    {"spark.sql.caseSensitive", "false"},
    {"spark.sql.crossJoin.enabled", "true"},
    {"spark.sql.decimalOperations.allowPrecisionLoss", "true"},
    {"spark.sql.files.ignoreCorruptFiles", "false"},
    {"spark.sql.files.ignoreMissingFiles", "false"},
    {"spark.sql.function.concatBinaryAsString", "false"},
    {"spark.sql.groupByAliases", "true"},
    {"spark.sql.groupByOrdinal", "true"},
    {"spark.sql.orderByOrdinal", "true"},
    {"spark.sql.parquet.binaryAsString", "false"},
    {"spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED|EXCEPTION"},
    {"spark.sql.parquet.int96AsTimestamp", "true"},
    {"spark.sql.parquet.int96RebaseModeInRead", "CORRECTED|EXCEPTION"},
    {"spark.sql.parser.escapedStringLiterals", "false"},
    {"spark.sql.parser.quotedRegexColumnNames", "false"},
    {"spark.sql.sources.partitionColumnTypeInference.enabled", "true"},
    {"spark.sql.timestampType", "TIMESTAMP_LTZ"},
    {"spark.sql.legacy.timeParserPolicy", "CORRECTED|EXCEPTION"},
    {"spark.sql.legacy.", "false|CORRECTED|EXCEPTION"},
};

static bool starts_with(const char *text, const char *prefix) { return strncasecmp(text, prefix, strlen(prefix)) == 0; }

/* The position of `text` among the `|`-separated words, or -1. */
static int find_word(const char *words, const char *text) {
    for (int position = 0;; position++) {
        size_t size = strcspn(words, "|");
        if (size == strlen(text) && strncasecmp(words, text, size) == 0) return position;
        if (!words[size]) return -1;
        words += size + 1;
    }
}

static bool parse_choice(const char *text, const char *no_and_yes, bool *out) {
    int position = find_word(no_and_yes, text);
    *out = position == 1;
    return position >= 0;
}

static bool parse_number(const char *text, size_t size, double *out) {
    char padded[BCJ_PADDING + 32] = {0};
    memcpy(padded, text, size);
    return bcj_parse_real((bcj_string){padded, size}, false, out) && isfinite(*out);
}

static bool parse_threshold(const char *text, int64_t *out) {
    uint64_t size_bytes = 0;
    bool is_auto = !strcasecmp(text, "auto"), is_off = *text == '-';
    if (!is_auto && !bcj_size_parse(text + is_off, &size_bytes)) return false;
    *out = is_auto ? BCJ_THRESHOLD_AUTO : is_off ? BCJ_THRESHOLD_OFF : (int64_t)size_bytes;
    return true;
}

static bool is_digits(const char *text) { return text[strspn(text, "0123456789")] == '\0'; }

/* 0 stands for no limit. */
static bool parse_limit(const char *text, bool is_size, uint64_t *out) {
    *out = 0;
    if (find_word("none|-1", text) >= 0) return true;
    return (is_size || is_digits(text)) && bcj_size_parse(text, out) && *out > 0;
}

/* As in Spark, a bare number counts KiB. */
static bool parse_block_size(const char *text, size_t *out) {
    uint64_t size = 0;
    *out = 0;
    if (!strcasecmp(text, "auto")) return true;
    if (!bcj_size_parse(text, &size) || size > BCJ_GIB) return false;
    *out = is_digits(text) ? size * BCJ_KIB : size;
    return *out >= BCJ_KIB && *out <= BCJ_GIB;
}

/* 0 stands for no timeout. */
static bool parse_duration(const char *text, double *seconds) {
    static const double scales[] = {1, 1, 1e-3, 60, 60, 3600, 86400};
    size_t n_digits = strspn(text, "-0123456789.");
    int unit = find_word("|s|ms|m|min|h|d", text + n_digits);
    if (unit < 0 || !parse_number(text, n_digits, seconds) || *seconds == 0) return false;
    *seconds = BCJ_MAX(*seconds, 0) * scales[unit];
    return true;
}

static bool parse_value(setting which, const char *text, bcj_settings *settings) {
    bcj_join_settings *join = &settings->join;
    int position;
    switch (which) {
    case THRESHOLD: return parse_threshold(text, &join->threshold_bytes);
    case ADAPTIVE: return parse_choice(text, "false|true", &join->adaptive);
    case ADAPTIVE_THRESHOLD: return parse_threshold(text, &join->adaptive_threshold_bytes);
    case COMPRESSION_FACTOR:
        return parse_number(text, strlen(text), &join->file_compression_factor) && join->file_compression_factor > 0;
    case COMPRESS:
        position = find_word("auto|true|false", text);
        join->broadcast.compression = (bcj_compression)position;
        return position >= 0;
    case BLOCK_SIZE: return parse_block_size(text, &join->broadcast.block_bytes);
    case ALGORITHM:
        position = find_word("auto|tree|pipeline|mpi", text);
        join->broadcast.algorithm = (bcj_algorithm)position;
        return position >= 0;
    case KEPT_SIDE: return parse_choice(text, "false|true", &join->kept_side);
    case MEMORY_FRACTION:
        return parse_number(text, strlen(text), &join->memory_fraction) && join->memory_fraction > 0 &&
               join->memory_fraction <= 1;
    case MAX_ROWS: return parse_limit(text, false, &join->max_rows);
    case MAX_BYTES: return parse_limit(text, true, &join->max_bytes);
    case ON_TOO_LARGE: return parse_choice(text, "fallback|fail", &join->fail_when_too_large);
    case DUPLICATE_KEYS: return parse_choice(text, "allow|fail", &join->fail_on_duplicate_keys);
    case BROADCAST_TIMEOUT: return parse_duration(text, &join->broadcast.timeout_seconds);
    case PEER_TIMEOUT: return parse_duration(text, &settings->peer_timeout_seconds);
    }
    return false;
}

static const char *value_of(const bcj_settings *settings, setting which) {
    if (which == ADAPTIVE_THRESHOLD && !*settings->values[which]) which = THRESHOLD;
    return *settings->values[which] ? settings->values[which] : known[which].initial;
}

static bool derive(bcj_settings *settings) {
    bool is_valid = true;
    for (setting which = 0; which < BCJ_N_SETTINGS; which++)
        is_valid &= parse_value(which, value_of(settings, which), settings);
    return is_valid;
}

void bcj_settings_reset_all(bcj_settings *settings) {
    *settings = (bcj_settings){0};
    derive(settings);
}

static int find_known(const char *key) {
    for (int which = 0; which < BCJ_N_SETTINGS; which++)
        if (!strcasecmp(key, known[which].key)) return which;
    return -1;
}

static bcj_status set_known(bcj_settings *settings, setting which, const char *value, bcj_error *err) {
    bcj_settings changed = *settings;
    int size = snprintf(changed.values[which], sizeof *changed.values, "%s", value ? value : "");
    if ((value && size == 0) || (size_t)size >= sizeof *changed.values || !derive(&changed)) {
        bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "\"%s\" is not a value of %s", value, known[which].key);
        return bcj_error_hint(err, "Write %s.", known[which].expected);
    }
    *settings = changed;
    return BCJ_OK;
}

static const char *fixed_values(const char *key) {
    for (size_t i = 0; i < BCJ_COUNT(fixed); i++) {
        bool is_family = fixed[i].key[strlen(fixed[i].key) - 1] == '.';
        if (is_family ? starts_with(key, fixed[i].key) : !strcasecmp(key, fixed[i].key)) return fixed[i].values;
    }
    return NULL;
}

static bcj_status set_other(const char *key, const char *value, const bcj_warnings *warnings, bcj_error *err) {
    const char *allowed = fixed_values(key);
    if (allowed) {
        if (!value || find_word(allowed, value) >= 0) return BCJ_OK;
        bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "%s=%s is not supported, and would change answers", key,
                      value);
        return bcj_error_hint(err, "Leave it unset or at %.*s.", (int)strcspn(allowed, "|"), allowed);
    }
    bcj_suggestion near = {.wanted = key};
    for (size_t i = 0; i < BCJ_N_SETTINGS; i++) bcj_suggestion_offer(&near, known[i].key);
    if (!starts_with(key, "spark.")) {
        bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "unknown setting \"%s\"", key);
        bcj_error_hint(err, "The statement SET lists the settings.");
        return bcj_suggestion_hint(&near, err);
    }
    if (value && near.best) bcj_warn(warnings, "%s does nothing in bcjoin. Did you mean %s?", key, near.best);
    else if (value) bcj_warn(warnings, "%s does nothing in bcjoin", key);
    return BCJ_OK;
}

bcj_status bcj_settings_set(bcj_settings *settings, const char *key, const char *value, const bcj_warnings *warnings,
                            bcj_error *err) {
    int which = find_known(key);
    return which >= 0 ? set_known(settings, (setting)which, value, err) : set_other(key, value, warnings, err);
}

const char *bcj_settings_key(size_t index) { return known[index].key; }

const char *bcj_settings_get(const bcj_settings *settings, const char *key) {
    int which = find_known(key);
    return which >= 0 ? value_of(settings, (setting)which) : fixed_values(key);
}

uint64_t bcj_settings_fingerprint(const bcj_settings *settings) {
    uint64_t hash = 0;
    for (setting which = 0; which < BROADCAST_TIMEOUT; which++) {
        const char *value = value_of(settings, which);
        hash = bcj_hash_combine(hash, bcj_hash_bytes(value, strlen(value)));
    }
    return hash;
}
