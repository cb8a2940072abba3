/* Only simdjson's first stage is used. Its second would lose the spelling of numbers, which decimals need, and refuse
 * what Spark accepts: NaN, integers beyond 64 bits, and text after the value. */
#include "column/json_index.h"

#include <simdjson.h>

using kernels = simdjson::internal::dom_parser_implementation;

bcj_json_indexer *bcj_json_indexer_new(size_t capacity) {
    std::unique_ptr<kernels> made;
    if (simdjson::get_active_implementation()->create_dom_parser_implementation(capacity, 1, made)) return nullptr;
    return reinterpret_cast<bcj_json_indexer *>(made.release());
}

void bcj_json_indexer_free(bcj_json_indexer *indexer) { delete reinterpret_cast<kernels *>(indexer); }

const uint32_t *bcj_json_index(bcj_json_indexer *indexer, const char *text, size_t size, uint32_t *n_tokens) {
    kernels *chosen = reinterpret_cast<kernels *>(indexer);
    if (chosen->stage1(reinterpret_cast<const uint8_t *>(text), size, simdjson::stage1_mode::regular)) return nullptr;
    *n_tokens = chosen->n_structural_indexes;
    return chosen->structural_indexes.get();
}
