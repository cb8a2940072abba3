/* Finds the tokens of JSON text with simdjson's vector kernels. */
#ifndef BCJ_COLUMN_JSON_INDEX_H
#define BCJ_COLUMN_JSON_INDEX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bcj_json_indexer bcj_json_indexer;

/* For texts of up to `capacity` bytes; it holds four times as many. NULL if there is no memory. */
bcj_json_indexer *bcj_json_indexer_new(size_t capacity);
void bcj_json_indexer_free(bcj_json_indexer *indexer);
/* Where each token starts, until the next call. NULL if there is none, if the text is not UTF-8, or if a string is not
 * closed or holds a control character. */
const uint32_t *bcj_json_index(bcj_json_indexer *indexer, const char *text, size_t size, uint32_t *n_tokens);

#ifdef __cplusplus
}
#endif

#endif
