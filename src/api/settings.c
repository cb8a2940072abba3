#include "api/settings.h"

#include <strings.h>

#include "api/setting_values.h"
#include "base/hash.h"
#include "base/suggest.h"

typedef struct {
    const char *key, *initial;
    bcj_setting_parser *parse;
    size_t offset;        /* of its typed value in bcj_settings */
    const char *expected; /* for the hint; `|`-separated words if the parser chooses among some */
    const char *follows;  /* the key whose value it has until it is set, in place of `initial` */
    bool changes_no_plan;
} setting;

#define VALUE(kind, field) bcj_setting_##kind, offsetof(bcj_settings, field)
#define FLAG(field) VALUE(flag, field), .expected = "false|true"
#define THRESHOLD(field) VALUE(threshold, field), .expected = "auto, -1, or a size such as 10MB"
#define TIMEOUT(field)                                                                                                 \
    VALUE(duration, field), .expected = "seconds, a time such as 5min, or -1 for none", .changes_no_plan = true

/* The first rows of the table, which must keep their places. */
#define N_ALWAYS_HASHED 13

static const setting known[] = {
    {"spark.sql.autoBroadcastJoinThreshold", "auto", THRESHOLD(join.threshold_bytes)},
    {"spark.sql.adaptive.enabled", "true", FLAG(join.adaptive)},
    {"spark.sql.adaptive.autoBroadcastJoinThreshold", NULL, THRESHOLD(join.adaptive_threshold_bytes),
     .follows = "spark.sql.autoBroadcastJoinThreshold"},
    {"spark.sql.sources.fileCompressionFactor", "1.0", VALUE(factor, join.file_compression_factor),
     .expected = "a number above 0"},
    {"spark.broadcast.compress", "auto", VALUE(choice, join.broadcast.compression), .expected = "auto|true|false"},
    {"spark.broadcast.blockSize", "auto", VALUE(block_size, join.broadcast.block_bytes),
     .expected = "auto, or a size from 1k to 1g"},
    {"bcjoin.broadcast.algorithm", "auto", VALUE(choice, join.broadcast.algorithm),
     .expected = "auto|tree|pipeline|mpi"},
    {"bcjoin.broadcast.keptSide", "true", FLAG(join.kept_side)},
    {"bcjoin.broadcast.memoryFraction", "0.3", VALUE(fraction, join.memory_fraction),
     .expected = "a number above 0 and at most 1"},
    {"bcjoin.broadcast.maxRows", "none", VALUE(row_limit, join.max_rows),
     .expected = "none, or a whole number above 0"},
    {"bcjoin.broadcast.maxBytes", "none", VALUE(size_limit, join.max_bytes), .expected = "none, or a size such as 8GB"},
    {"bcjoin.broadcast.onTooLarge", "fallback", VALUE(flag, join.fail_when_too_large), .expected = "fallback|fail"},
    {"bcjoin.join.duplicateKeys", "allow", VALUE(flag, join.fail_on_duplicate_keys), .expected = "allow|fail"},
    /* New rows go below this line. */
    {"spark.sql.ansi.enabled", "true", VALUE(flag, sql.is_lenient), .expected = "true|false"},
    {"spark.sql.session.timeZone", "UTC", VALUE(zone, sql.zone),
     .expected = "a zone such as America/New_York or +05:30"},
    {"spark.sql.mapKeyDedupPolicy", "EXCEPTION", VALUE(flag, sql.last_map_key_wins), .expected = "EXCEPTION|LAST_WIN"},
    {"spark.sql.warehouse.dir", "spark-warehouse", VALUE(text, write.warehouse), .expected = "a folder",
     .changes_no_plan = true},
    {"spark.sql.sources.default", "parquet", VALUE(word, write.default_format), .expected = "parquet|csv|json|text"},
    {"spark.sql.sources.partitionOverwriteMode", "STATIC", VALUE(flag, write.replaces_written_partitions),
     .expected = "STATIC|DYNAMIC"},
    {"spark.sql.parquet.compression.codec", "snappy", VALUE(word, write.parquet_codec),
     .expected = "snappy|zstd|gzip|lz4|lz4_raw|none|uncompressed"},
    {"spark.sql.files.maxRecordsPerFile", "0", VALUE(count, write.max_file_rows),
     .expected = "a whole number, or 0 for no limit"},
    {"spark.sql.cteRecursionLevelLimit", "100", VALUE(count, join.max_recursion_levels),
     .expected = "a number of levels"},
    {"bcjoin.fastPaths.disabled", "none", VALUE(fast_paths, join.fast_paths_off),
     .expected = "none, all, or names from the manual such as joinOrder,runtimeFilters"},
    {"spark.sql.parquet.filterPushdown", "true", FLAG(uses_parquet_statistics)},
    {"spark.sql.variable.substitute", "true", FLAG(substitutes_variables)},
    {"spark.sql.broadcastTimeout", "300", TIMEOUT(join.broadcast.timeout_seconds)},
    {"bcjoin.network.timeout", "60", TIMEOUT(peer_timeout_seconds)},
};

/* One of Spark's settings that change answers, with the values that give ours. */
typedef struct {
    const char *key, *value, *also;
} fixed_setting;

static const fixed_setting fixed[] = {
    {"spark.sql.session.collation.default", "UTF8_BINARY", NULL},
    {"spark.sql.ansi.doubleQuotedIdentifiers", "false", NULL},
    {"spark.sql.ansi.relationPrecedence", "false", NULL},
    {"spark.sql.caseSensitive", "false", NULL},
    {"spark.sql.crossJoin.enabled", "true", NULL},
    {"spark.sql.decimalOperations.allowPrecisionLoss", "true", NULL},
    {"spark.sql.files.ignoreCorruptFiles", "false", NULL},
    {"spark.sql.files.ignoreMissingFiles", "false", NULL},
    {"spark.sql.function.concatBinaryAsString", "false", NULL},
    {"spark.sql.groupByAliases", "true", NULL},
    {"spark.sql.groupByOrdinal", "true", NULL},
    {"spark.sql.orderByOrdinal", "true", NULL},
    {"spark.sql.parquet.binaryAsString", "false", NULL},
    {"spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED", "EXCEPTION"},
    {"spark.sql.parquet.int96AsTimestamp", "true", NULL},
    {"spark.sql.parquet.int96RebaseModeInRead", "CORRECTED", "EXCEPTION"},
    {"spark.sql.parser.escapedStringLiterals", "false", NULL},
    {"spark.sql.parser.quotedRegexColumnNames", "false", NULL},
    {"spark.sql.sources.partitionColumnTypeInference.enabled", "true", NULL},
    {"spark.sql.timestampType", "TIMESTAMP_LTZ", NULL},
    {"spark.sql.legacy.timeParserPolicy", "CORRECTED", "EXCEPTION"},
    {"spark.sql.chunkBase64String.enabled", "true", NULL},
    {"spark.sql.columnNameOfCorruptRecord", "_corrupt_record", NULL},
    {"spark.sql.csv.parser.columnPruning.enabled", "true", NULL},
    {"spark.sql.function.eltOutputAsString", "false", NULL},
    {"spark.sql.json.enablePartialResults", "true", NULL},
    {"spark.sql.jsonGenerator.ignoreNullFields", "true", NULL},
    {"spark.sql.lateralColumnAlias.enableImplicitResolution", "true", NULL},
    {"spark.sql.optimizer.decorrelateSubqueryPreventConstantHoldingForCountBug.enabled", "true", NULL},
    {"spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED", "EXCEPTION"},
    {"spark.sql.parquet.fieldId.read.enabled", "false", NULL},
    {"spark.sql.parquet.inferTimestampNTZ.enabled", "true", NULL},
    {"spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED", "EXCEPTION"},
    {"spark.sql.parquet.int96TimestampConversion", "false", NULL},
    {"spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS", "INT96"},
    {"spark.sql.retainGroupColumns", "true", NULL},
    {"spark.sql.stableDerivedColumnAlias.enabled", "true", NULL},
    {"spark.sql.storeAssignmentPolicy", "ANSI", NULL},
    {"spark.sql.legacy.ctePrecedencePolicy", "CORRECTED", "EXCEPTION"},
    {"spark.sql.legacy.sizeOfNull", "true", NULL},
    {"spark.sql.legacy.followThreeValuedLogicInArrayExists", "true", NULL},
    {"spark.sql.legacy.histogramNumericPropagateInputType", "true", NULL},
    {"spark.sql.legacy.literal.pickMinimumPrecision", "true", NULL},
    {"spark.sql.analyzer.preferColumnOverLcaInArrayIndex", "true", NULL},
    {"spark.sql.binaryOutputStyle", "HEX_DISCRETE", NULL},
    {"spark.sql.charAsVarchar", "false", NULL},
    {"spark.sql.icu.caseMappings.enabled", "true", NULL},
    {"spark.sql.json.enableExactStringParsing", "true", NULL},
    {"spark.sql.readSideCharPadding", "true", NULL},
    {"spark.sql.selfJoinAutoResolveAmbiguity", "true", NULL},
    /* Despite their names, these change no answer. */
    {"spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName", "true", "false"},
    {"spark.sql.legacy.replaceDatabricksSparkAvro.enabled", "true", "false"},
    {"spark.sql.legacy.setCommandRejectsSparkCoreConfs", "true", "false"},
    {"spark.sql.legacy.viewSchemaBindingMode", "true", "false"},
    {"spark.sql.legacy.viewSchemaCompensation", "true", "false"},
    {"spark.sql.parquet.writeLegacyFormat", "false", "true"},
    {"spark.sql.legacy.createHiveTableByDefault", "false", "true"},
};

/* Any other key of Spark's with "legacy" in it asks for an older Spark's answers. */
static const fixed_setting legacy = {NULL, "false", "CORRECTED|EXCEPTION"};

/* One allocation, which `key` starts. */
typedef struct {
    char *key;
    const char *value;
} given_value;

static bool starts_with(const char *text, const char *prefix) { return strncasecmp(text, prefix, strlen(prefix)) == 0; }

static const setting *find_known(const char *key) {
    for (size_t i = 0; i < BCJ_COUNT(known); i++)
        if (!strcasecmp(key, known[i].key)) return &known[i];
    return NULL;
}

static const fixed_setting *find_fixed(const char *key) {
    for (size_t i = 0; i < BCJ_COUNT(fixed); i++)
        if (!strcasecmp(key, fixed[i].key)) return &fixed[i];
    return starts_with(key, "spark.sql.") && strcasestr(key, "legacy") ? &legacy : NULL;
}

static const char *stored_key(const char *key) {
    if (starts_with(key, "hivevar:") || starts_with(key, "hiveconf:")) key = strchr(key, ':') + 1;
    const setting *row = find_known(key);
    return row ? row->key : key;
}

static size_t n_given(const bcj_settings *settings) { return settings->given.size / sizeof(given_value); }

static given_value *given_at(const bcj_settings *settings, size_t index) {
    return (given_value *)settings->given.data + index;
}

static given_value *find_given(const bcj_settings *settings, const char *key) {
    for (size_t i = 0; i < n_given(settings); i++)
        if (!strcmp(given_at(settings, i)->key, key)) return given_at(settings, i);
    return NULL;
}

static const char *value_of(const bcj_settings *settings, const setting *row) {
    const given_value *given = find_given(settings, row->key);
    if (!given && row->follows) given = find_given(settings, (row = find_known(row->follows))->key);
    return given ? given->value : row->initial;
}

static bool parse(bcj_settings *settings, const setting *row, const char *value) {
    return row->parse(value, row->expected, (char *)settings + row->offset);
}

static void derive(bcj_settings *settings) {
    for (size_t i = 0; i < BCJ_COUNT(known); i++) parse(settings, &known[i], value_of(settings, &known[i]));
}

void bcj_settings_reset_all(bcj_settings *settings) {
    for (size_t i = 0; i < n_given(settings); i++) bcj_free(given_at(settings, i)->key);
    bcj_buffer_free(&settings->given);
    derive(settings);
}

static void forget(bcj_settings *settings, const char *key) {
    given_value *old = find_given(settings, key);
    if (!old) return;
    bcj_free(old->key);
    settings->given.size -= sizeof *old;
    memmove(old, old + 1, (size_t)(given_at(settings, n_given(settings)) - old) * sizeof *old);
}

static bcj_status keep(bcj_settings *settings, const char *key, const char *value, bcj_error *err) {
    given_value given = {bcj_alloc(settings->given.budget, strlen(key) + strlen(value) + 2), NULL};
    if (!given.key || !bcj_buffer_reserve(&settings->given, sizeof given)) {
        bcj_free(given.key);
        settings->given.failed = false;
        return bcj_fail_memory(err);
    }
    given.value = memcpy(stpcpy(given.key, key) + 1, value, strlen(value) + 1);
    forget(settings, given.key);
    bcj_buffer_add(&settings->given, &given, sizeof given);
    return BCJ_OK;
}

static bcj_status check_known(const setting *row, const char *value, bcj_error *err) {
    if (parse(&(bcj_settings){0}, row, value)) return BCJ_OK;
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "\"%s\" is not a value of %s", value, row->key);
    return bcj_error_hint(err, "Write %s%s.", strchr(row->expected, '|') ? "one of " : "", row->expected);
}

static bcj_status check_fixed(const fixed_setting *row, const char *key, const char *value, bcj_error *err) {
    if (!strcasecmp(row->value, value) || (row->also && bcj_find_word(row->also, value) >= 0)) return BCJ_OK;
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "%s=%s is not supported, and would change answers", key, value);
    return bcj_error_hint(err, "Leave it unset or at %s.", row->value);
}

/* Any key may be a variable, but those that look like settings are probably not meant as one. */
static bcj_status check_other(const char *key, const bcj_warnings *warnings, bcj_error *err) {
    bcj_suggestion near = {.wanted = key};
    for (size_t i = 0; i < BCJ_COUNT(known); i++) bcj_suggestion_offer(&near, known[i].key);
    if (starts_with(key, "bcjoin.") || !*key) {
        bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "unknown setting \"%s\"", key);
        bcj_error_hint(err, "The statement SET lists the settings.");
        return bcj_suggestion_hint(&near, err);
    }
    if (near.best) bcj_warn(warnings, "%s does nothing in bcjoin. Did you mean %s?", key, near.best);
    else if (starts_with(key, "spark.")) bcj_warn(warnings, "%s does nothing in bcjoin", key);
    return BCJ_OK;
}

bcj_status bcj_settings_copy(const bcj_settings *from, bcj_settings *to, bcj_error *err) {
    for (size_t i = 0; i < n_given(from); i++) BCJ_TRY(keep(to, given_at(from, i)->key, given_at(from, i)->value, err));
    derive(to);
    return BCJ_OK;
}

/* A setting's value may be written in quotes. A variable's quotes are part of it. */
static char *unquoted(const char *value, bcj_arena *arena) {
    size_t size = strlen(value), n_quotes = size >= 2 && strchr("'\"", *value) && value[size - 1] == *value;
    return bcj_arena_copy(arena, value + n_quotes, size - 2 * n_quotes);
}

static bcj_status check_and_keep(bcj_settings *settings, const char *key, const char *value,
                                 const bcj_warnings *warnings, bcj_error *err) {
    const setting *row = find_known(key);
    const fixed_setting *fixed_row = find_fixed(key);
    bcj_arena arena = {.budget = settings->given.budget};
    bcj_status st;
    if ((row || fixed_row) && !(value = unquoted(value, &arena))) st = bcj_fail_memory(err);
    else if (row) st = check_known(row, value, err);
    else st = fixed_row ? check_fixed(fixed_row, key, value, err) : check_other(key, warnings, err);
    if (st == BCJ_OK) st = keep(settings, key, value, err);
    bcj_arena_free(&arena);
    return st;
}

bcj_status bcj_settings_set(bcj_settings *settings, const char *key, const char *value, const bcj_warnings *warnings,
                            bcj_error *err) {
    if (!key) bcj_settings_reset_all(settings);
    else if (value) BCJ_TRY(check_and_keep(settings, stored_key(key), value, warnings, err));
    else forget(settings, stored_key(key));
    derive(settings);
    return BCJ_OK;
}

const char *bcj_settings_key(const bcj_settings *settings, size_t index) {
    if (index < BCJ_COUNT(known)) return known[index].key;
    index -= BCJ_COUNT(known);
    for (size_t i = 0; i < n_given(settings); i++)
        if (!find_known(given_at(settings, i)->key) && index-- == 0) return given_at(settings, i)->key;
    return NULL;
}

const char *bcj_settings_get(const bcj_settings *settings, const char *key) {
    const setting *row = find_known(key = stored_key(key));
    if (row) return value_of(settings, row);
    const given_value *given = find_given(settings, key);
    const fixed_setting *fixed_row = find_fixed(key);
    return given ? given->value : fixed_row ? fixed_row->value : NULL;
}

/* A release may add a setting without making its jobs differ from those that an earlier one left to be resumed. */
uint64_t bcj_settings_fingerprint(const bcj_settings *settings) {
    uint64_t hash = 0;
    for (size_t i = 0; i < BCJ_COUNT(known); i++) {
        const char *value = value_of(settings, &known[i]);
        if (i >= N_ALWAYS_HASHED && (known[i].changes_no_plan || !strcmp(value, known[i].initial))) continue;
        hash = bcj_hash_combine(hash, bcj_hash_bytes(value, strlen(value)) + (i < N_ALWAYS_HASHED ? 0 : i));
    }
    return hash;
}
