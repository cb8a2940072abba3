/* What has been made of each of many texts, such as the patterns in a dimension's column, which a join meets in turn
 * again and again. It takes no more once it holds a small share of the memory. */
#ifndef BCJ_EXPR_MEMO_H
#define BCJ_EXPR_MEMO_H

#include "column/vector.h"

/* Start one as zeros. */
typedef struct {
    struct bcj_memo_entry **buckets;
    size_t size_bytes;
} bcj_memo;

/* The place for what is made of `text`, which holds NULL at first and is to take about `item_bytes`. NULL if the text
 * is new and the memo full. `arena` is guarded, and always the same. */
void **bcj_memo_find(bcj_memo *memo, bcj_string text, size_t item_bytes, bcj_arena *arena);
void bcj_memo_release(const bcj_memo *memo, void (*release)(void *item));

#endif
