#include "exec/sort/order.h"

#include "column/string_word.h"

#define SIGN (UINT64_C(1) << 63)

BCJ_INLINE uint64_t ascending_word(bcj_layout layout, const void *values, size_t row, size_t piece) {
    switch (layout) {
    case BCJ_LAYOUT_BOOL: return ((const uint8_t *)values)[row];
    case BCJ_LAYOUT_I32: return (uint64_t)(int64_t)((const int32_t *)values)[row] ^ SIGN;
    case BCJ_LAYOUT_I64: return ((const uint64_t *)values)[row] ^ SIGN;
    case BCJ_LAYOUT_I128: {
        bcj_int128 value = ((const bcj_int128 *)values)[row];
        if (piece != BCJ_FIRST_PIECE) return (uint64_t)value;
        return (uint64_t)(value >> 64) ^ SIGN;
    }
    case BCJ_LAYOUT_F32: return (uint64_t)bcj_real_order(((const float *)values)[row]) ^ SIGN;
    case BCJ_LAYOUT_F64: return (uint64_t)bcj_real_order(((const double *)values)[row]) ^ SIGN;
    default:
        return bcj_string_order_word(((const bcj_string *)values)[row], (piece - BCJ_FIRST_PIECE) * BCJ_WORD_LETTERS);
    }
}

/* Fills `pairs` if there are any, else `words`. */
BCJ_INLINE void fill_body(bcj_layout layout, const void *values, size_t piece, uint64_t flip, size_t n,
                          uint64_t *restrict words, bcj_sort_pair *restrict pairs) {
    for (size_t i = 0; i < n; i++) {
        if (pairs) pairs[i].key = ascending_word(layout, values, pairs[i].row, piece) ^ flip;
        else words[i] = ascending_word(layout, values, i, piece) ^ flip;
    }
}

BCJ_INLINE void fill(const bcj_sort_key *key, const bcj_vector *column, size_t piece, size_t n,
                     uint64_t *restrict words, bcj_sort_pair *restrict pairs) {
    const uint8_t *nulls = column->nulls;
    uint64_t flip = key->descending ? UINT64_MAX : 0, null_word = key->nulls_first ? 0 : UINT64_MAX;
    if (piece == BCJ_NULL_PIECE) {
        for (size_t i = 0; i < n; i++) {
            uint64_t word = (nulls && nulls[pairs ? pairs[i].row : i]) ^ key->nulls_first;
            if (pairs) pairs[i].key = word;
            else words[i] = word;
        }
        return;
    }
    switch (column->layout) {
    case BCJ_LAYOUT_BOOL: fill_body(BCJ_LAYOUT_BOOL, column->values, piece, flip, n, words, pairs); break;
    case BCJ_LAYOUT_I32: fill_body(BCJ_LAYOUT_I32, column->values, piece, flip, n, words, pairs); break;
    case BCJ_LAYOUT_I64: fill_body(BCJ_LAYOUT_I64, column->values, piece, flip, n, words, pairs); break;
    case BCJ_LAYOUT_I128: fill_body(BCJ_LAYOUT_I128, column->values, piece, flip, n, words, pairs); break;
    case BCJ_LAYOUT_F32: fill_body(BCJ_LAYOUT_F32, column->values, piece, flip, n, words, pairs); break;
    case BCJ_LAYOUT_F64: fill_body(BCJ_LAYOUT_F64, column->values, piece, flip, n, words, pairs); break;
    default: fill_body(BCJ_LAYOUT_BYTES, column->values, piece, flip, n, words, pairs);
    }
    for (size_t i = 0; nulls && i < n; i++) {
        if (pairs) pairs[i].key = nulls[pairs[i].row] ? null_word : pairs[i].key;
        else words[i] = nulls[i] ? null_word : words[i];
    }
}

BCJ_CLONES static void fill_words(const bcj_sort_key *key, const bcj_vector *column, size_t piece, uint32_t n,
                                  uint64_t *words) {
    fill(key, column, piece, n, words, NULL);
}

void bcj_order_words(const bcj_sort_key *key, const bcj_vector *column, size_t piece, uint32_t n, uint64_t *words) {
    fill_words(key, column, piece, n, words);
}

void bcj_order_pairs(const bcj_sort_key *key, const bcj_vector *column, size_t piece, bcj_sort_pair *pairs,
                     uint32_t n) {
    assert(pairs);
    fill(key, column, piece, n, NULL, pairs);
}

bool bcj_order_continues(const bcj_vector *column, uint32_t row, size_t piece) {
    if (column->nulls && column->nulls[row]) return false;
    if (piece == BCJ_NULL_PIECE) return true;
    if (column->layout == BCJ_LAYOUT_BYTES)
        return ((const bcj_string *)column->values)[row].size > piece * BCJ_WORD_LETTERS;
    return column->layout == BCJ_LAYOUT_I128 && piece == BCJ_FIRST_PIECE;
}

typedef struct {
    bcj_order order;
    const bcj_vector *columns;
    bcj_sort_pair *spare;
} sorting;

/* Rows that tie on everything before one piece of one key. */
typedef struct {
    bcj_sort_pair *pairs;
    uint32_t n, key;
    size_t piece;
} tie;

/* Strings that all agreed in their last piece may agree for megabytes. Returns a piece before which they do. */
static size_t skip_common_prefix(const bcj_string *strings, tie rows) {
    bcj_string first = strings[rows.pairs->row];
    size_t offset = (rows.piece - BCJ_FIRST_PIECE) * BCJ_WORD_LETTERS, length = first.size - offset;
    for (uint32_t i = 1; i < rows.n && length >= BCJ_LONG_TIE_BYTES; i++) {
        bcj_string other = strings[rows.pairs[i].row];
        length = BCJ_MIN(length, other.size - offset);
        while (length && memcmp(first.data + offset, other.data + offset, length) != 0) length /= 2;
    }
    return rows.piece + (length >= BCJ_LONG_TIE_BYTES ? length / BCJ_WORD_LETTERS : 0);
}

/* Recursion leaves out a tie of more than half the rows, so it is shallow however long the strings are. */
static void break_tie(const sorting *all, tie rows) {
    while (rows.n > 1 && rows.key < all->order.n_keys) {
        const bcj_vector *column = &all->columns[rows.key];
        if (rows.piece == BCJ_NULL_PIECE && !column->nulls) rows.piece = BCJ_FIRST_PIECE;
        bcj_order_pairs(&all->order.keys[rows.key], column, rows.piece, rows.pairs, rows.n);
        bcj_radix_sort(rows.pairs, rows.n, all->spare);
        bool is_one_word = column->layout != BCJ_LAYOUT_BYTES && column->layout != BCJ_LAYOUT_I128;
        if (is_one_word && rows.piece == BCJ_FIRST_PIECE && rows.key + 1 == all->order.n_keys) return;
        tie largest = {0};
        for (uint32_t first = 0, end = 1; first < rows.n; first = end++) {
            while (end < rows.n && rows.pairs[end].key == rows.pairs[first].key) end++;
            if (end - first == 1) continue;
            bool continues = bcj_order_continues(column, rows.pairs[first].row, rows.piece);
            tie next = {rows.pairs + first, end - first, rows.key + !continues,
                        continues ? rows.piece + 1 : BCJ_NULL_PIECE};
            if (next.n > rows.n / 2) largest = next;
            else break_tie(all, next);
        }
        if (largest.n == rows.n && largest.piece > BCJ_FIRST_PIECE && column->layout == BCJ_LAYOUT_BYTES)
            largest.piece = skip_common_prefix(column->values, largest);
        rows = largest;
    }
}

const uint32_t *bcj_order_sort(bcj_order order, const bcj_rows *rows, bcj_buffer *space) {
    uint32_t n = rows->n_rows;
    if (n * BCJ_SORT_BYTES_PER_ROW >= space->capacity) bcj_buffer_free(space);
    bcj_sort_pair *pairs = (bcj_sort_pair *)bcj_buffer_reserve(space, n * BCJ_SORT_BYTES_PER_ROW);
    if (!pairs) return NULL;
    for (uint32_t i = 0; i < n; i++) pairs[i].row = i;
    break_tie(&(sorting){order, rows->columns, pairs + n}, (tie){pairs, n, 0, BCJ_NULL_PIECE});
    uint32_t *sorted = (uint32_t *)(space->data + n * sizeof *pairs);
    for (size_t i = 0; i < n; i++) memcpy(&sorted[i], &(uint32_t){pairs[i].row}, sizeof *sorted);
    return sorted;
}
