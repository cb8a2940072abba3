/* Finds what a join's condition offers to look rows up by: keys, alternative keys, or an interval. */
#include "plan/planner.h"

#define MAX_ALTERNATIVES 16

typedef struct {
    bcj_planner *p;
    bcj_join *join;
    uint32_t first_tag;
    bool is_guarded; /* an earlier conjunct, or a key, may be keeping bad rows from the one at hand */
} search;

static bool make_comparable(bcj_planner *p, const bcj_expr **a, const bcj_expr **b, bcj_span span) {
    return !p->failed && bcj_planner_check(p, bcj_expr_comparable(&p->context, a, b, span, p->err));
}

static bool add_key(const search *s, bcj_join_keys *keys, const bcj_expr *conjunct) {
    bcj_planner *p = s->p;
    if (!bcj_is_equality(conjunct) || !bcj_compares_sides(p, conjunct, s->first_tag)) return false;
    bool is_flipped = bcj_tags_of(p, conjunct->args[0], s->first_tag) == BCJ_ON_RIGHT;
    bcj_join_key key = {conjunct->args[is_flipped], conjunct->args[!is_flipped],
                        conjunct->op == BCJ_OP_NULL_SAFE_EQUAL};
    make_comparable(p, &key.left, &key.right, conjunct->span);
    BCJ_PUSH(p->arena, *keys, key);
    return true;
}

void bcj_find_keys(bcj_planner *p, bcj_logical *node) {
    search s = {p, &node->join, bcj_tag_children(p, node), false};
    bcj_exprs all = node->join.residual;
    node->join.residual = (bcj_exprs){0};
    for (uint32_t i = 0; i < all.n; i++)
        if (!add_key(&s, &node->join.keys, all.items[i])) BCJ_PUSH(p->arena, node->join.residual, all.items[i]);
}

/* An index evaluates its expressions on every row of a side. */
static bool is_safe(const search *s, const bcj_expr *comparison) {
    return !s->is_guarded || bcj_can_only_overflow(comparison);
}

/* The branches of an OR, or of x IN (a, b). */
static bcj_exprs branches_of(bcj_planner *p, const bcj_expr *conjunct) {
    bcj_exprs branches = {0};
    if (conjunct->n_args > MAX_ALTERNATIVES) return branches;
    if (conjunct->op == BCJ_OP_OR) return bcj_args_of(conjunct);
    for (uint32_t i = 1; conjunct->op == BCJ_OP_IN && i < conjunct->n_args; i++)
        BCJ_PUSH(p->arena, branches, BCJ_CALL(p, conjunct->span, "=", conjunct->args[0], conjunct->args[i]));
    return branches;
}

static bool find_alternatives(const search *s, const bcj_expr *conjunct) {
    bcj_exprs branches = branches_of(s->p, conjunct);
    bcj_join_keys *alternatives = BCJ_ARENA_NEW(s->p->arena, bcj_join_keys, branches.n);
    for (uint32_t i = 0; i < branches.n; i++) {
        bcj_exprs parts = {0};
        bcj_add_conjuncts(s->p, &parts, branches.items[i]);
        for (uint32_t j = 0; j < parts.n; j++)
            if (bcj_can_only_overflow(parts.items[j]) || (i + j == 0 && !s->is_guarded))
                add_key(s, &alternatives[i], parts.items[j]);
        if (!alternatives[i].n) return false;
    }
    s->join->n_alternatives = branches.n;
    s->join->alternatives = alternatives;
    return branches.n > 0;
}

/* build <= probe, or build >= probe. */
typedef struct {
    const bcj_expr *build, *probe;
    bool is_strict;
} limit;

typedef struct {
    uint32_t n;
    limit *items;
} limits;

/* Notes that low <= high, if one is over each side. ends[0] has the build side's low ends. */
static void add_order(const search *s, limits *ends, const bcj_expr *low, const bcj_expr *high, bool is_strict,
                      bcj_span span) {
    uint64_t build = s->join->build_left ? BCJ_ON_LEFT : BCJ_ON_RIGHT, low_side = bcj_tags_of(s->p, low, s->first_tag);
    if ((low_side != BCJ_ON_LEFT && low_side != BCJ_ON_RIGHT) || bcj_type_is_nested(low->type) ||
        bcj_tags_of(s->p, high, s->first_tag) != (BCJ_ON_BOTH ^ low_side) || !make_comparable(s->p, &low, &high, span))
        return;
    if (ends[0].n + ends[1].n >= MAX_ALTERNATIVES) return;
    if (low_side == build) BCJ_PUSH(s->p->arena, ends[0], {low, high, is_strict});
    else BCJ_PUSH(s->p->arena, ends[1], {high, low, is_strict});
}

/* In a type where adding a constant cannot overflow; NULL if there is none. */
static const bcj_expr *widened(bcj_planner *p, const bcj_expr *value) {
    bcj_type type = value->type;
    if (type.kind == BCJ_BIGINT) type = bcj_type_decimal(20, 0);
    else if (bcj_type_is_integer(type)) type = bcj_type_of(BCJ_BIGINT);
    else if (type.kind != BCJ_DOUBLE && (type.kind != BCJ_DECIMAL || type.precision > 18)) return NULL;
    return bcj_cast(p, value->span, value, type);
}

/* Notes that a - b <= gap, as a <= b + gap. */
static void add_gap(const search *s, limits *ends, const bcj_expr *a, const bcj_expr *b, const bcj_expr *gap,
                    bcj_span span) {
    bcj_planner *p = s->p;
    if (b->type.kind != BCJ_DATE) b = widened(p, b);
    if (b) add_order(s, ends, a, BCJ_CALL(p, span, "+", b, gap), false, span);
}

/* A band: a - b, datediff(a, b) or the abs() of either, compared with a small literal. */
static void add_band(const search *s, limits *ends, const bcj_expr *comparison, int sign) {
    bcj_planner *p = s->p;
    const bcj_expr *difference = comparison->args[0], *gap = comparison->args[1];
    bool is_absolute = difference->op == BCJ_OP_ABS, is_real = bcj_type_is_real(gap->type);
    if (is_absolute) difference = difference->args[0];
    bool is_days = difference->op == BCJ_OP_DATEDIFF && difference->n_args == 2 && gap->type.kind == BCJ_INT;
    if (gap->value.is_null || (is_absolute ? sign > 0 : is_real) || !bcj_type_is_number(gap->type)) return;
    if (!is_days && (difference->op != BCJ_OP_SUBTRACT || !bcj_type_is_number(difference->args[0]->type))) return;
    if (!is_real && (gap->value.integer > INT32_MAX / 2 || gap->value.integer < INT32_MIN / 2)) return;
    if (is_real) { /* a little wider, since the difference is rounded */
        if (!(gap->value.real >= 0 && gap->value.real < 1e300)) return;
        gap = bcj_expr_literal(p->arena, gap->type, (bcj_value){.real = gap->value.real * 1.001});
    }
    const bcj_expr *a = difference->args[0], *b = difference->args[1];
    if (sign < 0) add_gap(s, ends, a, b, gap, comparison->span);
    if (sign > 0) gap = BCJ_CALL(p, comparison->span, "negative", gap);
    if (sign > 0 || is_absolute) add_gap(s, ends, b, a, gap, comparison->span);
}

static bool share_a_slot(const bcj_expr *a, const bcj_expr *b) {
    if (a->kind == BCJ_EXPR_SLOT) return bcj_find_slot(b, a->slot, a->slot + 1);
    for (uint32_t i = 0; i < a->n_args; i++)
        if (share_a_slot(a->args[i], b)) return true;
    return false;
}

/* Prefers two ends that are about the same column. */
static bcj_interval pair_ends(const limits *ends) {
    limit low = ends[0].n ? ends[0].items[0] : (limit){0}, high = ends[1].n ? ends[1].items[0] : (limit){0};
    for (uint32_t i = ends[0].n * ends[1].n; i-- > 0;) {
        limit a = ends[0].items[i / ends[1].n], b = ends[1].items[i % ends[1].n];
        if (share_a_slot(a.probe, b.probe) || share_a_slot(a.build, b.build)) low = a, high = b;
    }
    return (bcj_interval){low.build, low.probe, high.build, high.probe, low.is_strict, high.is_strict};
}

void bcj_find_index(bcj_planner *p, bcj_logical *node) {
    bcj_join *join = &node->join;
    search s = {p, join, bcj_tag_children(p, node), join->keys.n > 0};
    limits ends[2] = {{0}};
    for (uint32_t i = 0; i < join->residual.n; i++) {
        const bcj_expr *conjunct = join->residual.items[i];
        if (!join->keys.n && find_alternatives(&s, conjunct)) return;
        int sign = bcj_inequality_sign(conjunct);
        if (sign && is_safe(&s, conjunct)) {
            if (conjunct->args[1]->kind == BCJ_EXPR_LITERAL) add_band(&s, ends, conjunct, sign);
            else
                add_order(&s, ends, conjunct->args[sign > 0], conjunct->args[sign < 0],
                          conjunct->op == BCJ_OP_LESS || conjunct->op == BCJ_OP_GREATER, conjunct->span);
        }
        s.is_guarded |= !sign || bcj_tags_of(p, conjunct, s.first_tag) != BCJ_ON_BOTH;
    }
    join->interval = pair_ends(ends);
}
