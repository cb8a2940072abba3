/* x IN (list): a comparison for each item of a short list, else a table or a hash set of its literals. */
#include "column/nested_key.h"
#include "column/string_word.h"
#include "expr/function.h"
#include "expr/functions/compare.h"

#define SHORT_NARROW_LIST 8
#define SHORT_WIDE_LIST 3
#define MAX_WORDS 16
#define MAX_TABLE_SPAN 65536
#define SLOTS_PER_ITEM 4

typedef struct {
    uint64_t hash;
    const bcj_value *item; /* NULL in an empty slot */
} set_slot;

typedef struct {
    bool has_null;
    uint32_t n_compared;
    uint32_t *compared; /* the arguments that are in none of the following */
    uint8_t *table;     /* a flag for each integer from `low`, and at `span` one for all others */
    uint64_t low, span;
    set_slot *slots;
    size_t slot_mask;
    uint32_t n_words;
    uint64_t words[MAX_WORDS]; /* of a few short strings */
} item_set;

static bool is_integer_layout(bcj_layout layout) { return layout == BCJ_LAYOUT_I32 || layout == BCJ_LAYOUT_I64; }

static bool build_table(item_set *set, const bcj_call *call) {
    const bcj_expr *const *args = call->expr->args;
    bcj_int128 low = INT64_MAX, high = INT64_MIN;
    for (uint32_t i = 1; i < call->expr->n_args; i++) {
        if (!bcj_expr_is_value(args[i])) continue;
        low = BCJ_MIN(low, args[i]->value.integer);
        high = BCJ_MAX(high, args[i]->value.integer);
    }
    if (high - low >= MAX_TABLE_SPAN) return false;
    set->low = (uint64_t)low;
    set->span = (uint64_t)(high - low + 1);
    set->table = BCJ_ARENA_NEW(call->lasting, uint8_t, set->span + 1);
    for (uint32_t i = 1; i < call->expr->n_args; i++)
        if (bcj_expr_is_value(args[i])) set->table[args[i]->value.integer - low] = 1;
    return true;
}

/* The slot that holds the argument's value, or the empty one where it belongs. */
BCJ_INLINE set_slot *find_slot(const item_set *set, const bcj_call *call, size_t arg, size_t row, uint64_t hash) {
    bcj_layout layout = call->args[0].layout;
    for (size_t at = hash;; at++) {
        set_slot *slot = &set->slots[at & set->slot_mask];
        if (!slot->item) return slot;
        if (slot->hash != hash) continue;
        if (is_integer_layout(layout)) return slot; /* their hash is a bijection */
        if (layout == BCJ_LAYOUT_BYTES ? bcj_string_equal(slot->item->string, bcj_arg_string(call, arg, row))
                                       : bcj_value_compare(layout, *slot->item, bcj_arg_value(call, arg, row)) == 0)
            return slot;
    }
}

static void hash_operand(bcj_operand operand, size_t n, uint64_t *hashes) {
    bcj_vector_hash(&(bcj_vector){.layout = operand.layout, .values = operand.values}, (uint32_t)n, true, hashes);
}

static void build_hash_set(item_set *set, const bcj_call *call, uint32_t n_items) {
    set->slot_mask = ((size_t)1 << bcj_bit_width((uint64_t)n_items * SLOTS_PER_ITEM)) - 1;
    set->slots = BCJ_ARENA_NEW(call->lasting, set_slot, set->slot_mask + 1);
    for (uint32_t i = 1; i < call->expr->n_args; i++) {
        if (!bcj_expr_is_value(call->expr->args[i])) continue;
        uint64_t hash;
        hash_operand(call->args[i], 1, &hash);
        *find_slot(set, call, i, 0, hash) = (set_slot){hash, &call->expr->args[i]->value};
    }
}

static bool build_words(item_set *set, const bcj_call *call) {
    uint32_t n = 0;
    for (uint32_t i = 1; i < call->expr->n_args; i++) {
        if (!bcj_expr_is_value(call->expr->args[i])) continue;
        if (n == MAX_WORDS || bcj_arg_string(call, i, 0).size > BCJ_WORD_LETTERS) return false;
        set->words[n++] = bcj_string_order_word(bcj_arg_string(call, i, 0), 0);
    }
    set->n_words = n;
    return true;
}

static item_set *build(const bcj_call *call) {
    const bcj_expr *const *args = call->expr->args;
    bcj_layout layout = call->args[0].layout;
    item_set *set = BCJ_ARENA_NEW(call->lasting, item_set, 1);
    set->compared = BCJ_ARENA_NEW(call->lasting, uint32_t, call->expr->n_args);
    uint32_t n_literals = 0;
    for (uint32_t i = 1; i < call->expr->n_args; i++) n_literals += bcj_expr_is_value(args[i]);
    bool is_long = n_literals > (bcj_layout_width(layout) <= 8 ? SHORT_NARROW_LIST : SHORT_WIDE_LIST);
    for (uint32_t i = 1; i < call->expr->n_args; i++) {
        if (args[i]->kind == BCJ_EXPR_LITERAL && args[i]->value.is_null) set->has_null = true;
        else if (args[i]->kind != BCJ_EXPR_LITERAL || !is_long) set->compared[set->n_compared++] = i;
    }
    if (is_long && !(is_integer_layout(layout) && build_table(set, call)) &&
        !(layout == BCJ_LAYOUT_BYTES && build_words(set, call)))
        build_hash_set(set, call, n_literals);
    return set;
}

static void look_up_table(const item_set *set, const bcj_call *call, uint8_t *restrict found) {
    bcj_operand value = call->args[0];
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        int64_t x =
            value.layout == BCJ_LAYOUT_I32 ? ((const int32_t *)value.values)[i] : ((const int64_t *)value.values)[i];
        found[i] = set->table[BCJ_MIN((uint64_t)x - set->low, set->span)];
    }
}

BCJ_CLONES static void look_up_words(const item_set *set, const bcj_call *call, uint8_t *restrict found) {
    size_t n = call->n_rows;
    uint64_t *restrict words = bcj_arena_vector(call->scratch, n, sizeof *words);
    for (size_t i = 0; i < n; i++) words[i] = bcj_string_order_word(bcj_arg_string(call, 0, i), 0);
    for (const uint64_t *item = set->words; item < set->words + set->n_words; item++)
        for (size_t i = 0; i < n; i++) found[i] |= words[i] == *item;
}

static void look_up_set(const item_set *set, const bcj_call *call, uint8_t *restrict found) {
    uint64_t *hashes = bcj_arena_vector(call->scratch, call->n_rows, sizeof *hashes);
    hash_operand(call->args[0], call->n_rows, hashes);
    for (size_t i = 0; i < call->n_rows; i++)
        found[i] = !bcj_arg_is_null(call, 0, i) && find_slot(set, call, 0, i, hashes[i])->item;
}

BCJ_CLONES static void add_matches(const uint8_t *equal, const uint8_t *nulls, size_t n, uint8_t *restrict found) {
    for (size_t i = 0; i < n; i++) found[i] |= equal[i] & ~nulls[i];
}

static bcj_status in_list(bcj_call *call) {
    if (!*call->state) *call->state = build(call);
    const item_set *set = *call->state;
    size_t n = call->n_rows;
    uint8_t *found = memset(call->values, 0, n), *flags = bcj_arena_vector(call->scratch, n, 1);
    if (set->table) look_up_table(set, call, found);
    if (set->n_words) look_up_words(set, call, found);
    if (set->slots) look_up_set(set, call, found);
    const uint8_t *item_nulls = set->has_null ? bcj_flags_filled(true) : NULL;
    for (uint32_t i = 0; i < set->n_compared; i++) {
        bcj_operand item = call->args[set->compared[i]];
        bcj_compare(BCJ_EQUAL, call->args[0], item, n, flags);
        add_matches(flags, bcj_flags_or_zeros(item.nulls), n, found);
        item_nulls = bcj_flags_union(item_nulls, item.nulls, n, call->scratch);
    }
    if (item_nulls) add_matches(item_nulls, found, n, memset(flags, 0, n));
    call->nulls = bcj_flags_union(call->args[0].nulls, item_nulls ? flags : NULL, n, call->scratch);
    return BCJ_OK;
}

static bcj_status replace_by_equalities(bcj_binding *binding) {
    const bcj_expr **args = binding->args;
    for (uint32_t i = 1; i < binding->n_args; i++)
        BCJ_TRY(bcj_bind_call(binding, "=", (const bcj_expr *[]){args[0], args[i]}, 2, &args[i]));
    return bcj_bind_replace(binding, "or", args + 1, binding->n_args - 1);
}

/* Leaves the value as it is if the whole list fits its type. */
static bcj_status narrow_list(bcj_binding *binding) {
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, binding->n_args);
    for (uint32_t i = 0; i < binding->n_args; i++) {
        args[i] = binding->args[i];
        BCJ_TRY(bcj_bind_narrow(binding, args[0], &args[i]));
        if (!bcj_type_equal(args[0]->type, args[i]->type)) return BCJ_OK;
    }
    binding->args = args;
    return BCJ_OK;
}

static bcj_status bind_in(bcj_binding *binding) {
    /* Outside ANSI mode one string makes them all text, which = does not do. */
    bool has_text = false;
    for (uint32_t i = 0; i < binding->n_args; i++) has_text |= binding->args[i]->type.kind == BCJ_STRING;
    if (has_text && binding->context->settings.is_lenient) BCJ_TRY(bcj_bind_common(binding, 0));
    BCJ_TRY(narrow_list(binding));
    bool is_special = binding->n_args == 2 || bcj_type_holds_reals(binding->args[0]->type);
    for (uint32_t i = 1; i < binding->n_args; i++)
        is_special |= bcj_types_compare_specially(binding, binding->args[0]->type, binding->args[i]->type);
    if (is_special) return replace_by_equalities(binding);
    BCJ_TRY(bcj_bind_common(binding, 0));
    if (binding->type.kind == BCJ_MAP) return bcj_bind_refuse(binding);
    binding->type = bcj_type_of(BCJ_BOOLEAN);
    return BCJ_OK;
}

// clang-format off
static const bcj_function rows[] = {
    {"in", "x IN (a, ...)", "Whether `x` equals an item. NULL if it equals none and an item is NULL.",
     .op = BCJ_OP_IN,
     .takes = "xx*", .bind = bind_in, .kernel = in_list, .sees_nulls = true, .is_cheap = true,
     .needs_first_vector = true},
};
// clang-format on

const bcj_function_rows bcj_in_functions = {"Comparison", rows, BCJ_COUNT(rows)};
