#include "expr/registry.h"

#include <pthread.h>

#include "base/suggest.h"

extern const bcj_function_rows bcj_csv_functions, bcj_format_functions, bcj_json_functions, bcj_array_functions,
    bcj_array_set_functions, bcj_charset_functions, bcj_element_functions, bcj_higher_order_functions,
    bcj_map_functions, bcj_random_functions, bcj_sequence_functions, bcj_struct_functions, bcj_url_functions;

/* In the order of the reference page. */
// clang-format off
static const bcj_function_rows *const table[] = {
    &bcj_logic_functions, &bcj_comparison_functions, &bcj_in_functions,
    &bcj_arithmetic_functions, &bcj_bit_functions, &bcj_rounding_functions, &bcj_math_functions, &bcj_random_functions,
    &bcj_cast_functions, &bcj_number_format_functions,
    &bcj_string_functions, &bcj_search_functions, &bcj_letter_functions, &bcj_format_functions,
    &bcj_like_functions, &bcj_regex_functions,
    &bcj_encoding_functions, &bcj_charset_functions, &bcj_url_functions, &bcj_hash_functions,
    &bcj_date_functions, &bcj_timestamp_functions, &bcj_zone_functions, &bcj_time_window_functions,
    &bcj_date_text_functions, &bcj_interval_functions, &bcj_session_functions,
    &bcj_element_functions, &bcj_array_functions, &bcj_array_set_functions, &bcj_sequence_functions,
    &bcj_map_functions, &bcj_struct_functions, &bcj_higher_order_functions, &bcj_json_functions, &bcj_csv_functions,
    NULL,
};
// clang-format on

/* What Spark 4.1 has and bcjoin leaves out. A name that ends in _ stands for all that start with it. */
static const struct {
    const char *kind, *names;
} lacking[] = {
    {"sketches", "hll_ kll_ theta_ approx_top_k approx_top_k_ count_min_sketch"},
    {"XML", "from_xml to_xml schema_of_xml xpath xpath_"},
    {"VARIANT", "parse_json try_parse_json is_variant_null variant_ try_variant_get to_variant_object "
                "schema_of_variant schema_of_variant_agg"},
    {"collations", "collate collation"},
    {"calls into Java", "java_method reflect try_reflect"},
    {"streaming", "session_window"},
    {"Avro and Protobuf", "from_avro to_avro schema_of_avro from_protobuf to_protobuf"},
    {"spatial types", "st_asbinary st_geogfromwkb st_geomfromwkb st_setsrid st_srid"},
    {"encryption", "aes_encrypt aes_decrypt try_aes_decrypt"},
    {"the splitting of prose", "sentences"},
    {"Spark's view of its own run", "version input_file_name input_file_block_"},
    {"aggregates of bitmaps", "bitmap_construct_agg bitmap_or_agg bitmap_and_agg"},
};

bool bcj_function_describe(size_t index, bcj_function_doc *out) {
    for (size_t i = 0; table[i]; index -= table[i++]->n_functions) {
        if (index >= table[i]->n_functions) continue;
        const bcj_function *row = &table[i]->functions[index];
        *out = (bcj_function_doc){row->name, table[i]->group, row->signature, row->summary, row->aliases};
        return true;
    }
    return false;
}

typedef struct {
    const char *name;
    const bcj_function *function;
} entry;

static entry by_name[2048];

static entry *entry_of(const char *name) {
    for (uint64_t at = bcj_name_hash(name);; at++) {
        entry *found = &by_name[at % BCJ_COUNT(by_name)];
        if (!found->name || bcj_name_equal(found->name, name)) return found;
    }
}

static void add_entry(const char *name, const bcj_function *function) {
    entry *place = entry_of(name);
    assert(!place->name);
    *place = (entry){name, function};
}

static void fill_by_name(void) {
    for (size_t i = 0; table[i]; i++)
        for (const bcj_function *row = table[i]->functions; row < table[i]->functions + table[i]->n_functions; row++) {
            add_entry(row->name, row);
            for (const char *const *alias = row->aliases; *alias; alias++) add_entry(*alias, row);
        }
}

const bcj_function *bcj_function_named(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_by_name);
    return entry_of(name)->function;
}

static bool is_listed(const char *name, const char *names) {
    for (size_t size; *names; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        if (!strncasecmp(name, names, size) && (!name[size] || names[size - 1] == '_')) return true;
    }
    return false;
}

bcj_status bcj_function_find(const char *name, bcj_span span, const bcj_function **out, bcj_error *err) {
    if ((*out = bcj_function_named(name))) return BCJ_OK;
    for (size_t i = 0; i < BCJ_COUNT(lacking); i++) {
        if (!is_listed(name, lacking[i].names)) continue;
        bcj_error_set(err, BCJ_FAILED, span, 0, "Spark's function \"%s\" is not supported: bcjoin leaves out %s", name,
                      lacking[i].kind);
        bcj_error_condition(err, "UNSUPPORTED_FEATURE");
        return BCJ_FAILED;
    }
    bcj_suggestion suggestion = {.wanted = name};
    bcj_function_doc doc;
    for (size_t i = 0; bcj_function_describe(i, &doc); i++) {
        bcj_suggestion_offer(&suggestion, doc.name);
        for (const char *const *alias = doc.aliases; *alias; alias++) bcj_suggestion_offer(&suggestion, *alias);
    }
    bcj_error_set(err, BCJ_FAILED, span, 0, "unknown function \"%s\"", name);
    bcj_suggestion_hint(&suggestion, err);
    bcj_error_condition(err, "UNRESOLVED_ROUTINE");
    return BCJ_FAILED;
}
