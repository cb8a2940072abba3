/* The share of rows that a condition keeps, and of pairs that keys match. */
#include <math.h>

#include "plan/planner.h"

/* Guesses, where no statistics speak. */
#define EQUAL_SHARE 0.1
#define RANGE_SHARE 0.4
#define PATTERN_SHARE 0.1
#define OTHER_SHARE 0.5
#define LEAST_GUESSED_SHARE 1e-3

typedef struct {
    bcj_slot slot;
    const bcj_column_estimate *estimate;
} former_column;

typedef struct {
    bcj_planner *p;
    struct {
        uint32_t n;
        former_column *items;
    } narrowed;
    double guessed_share; /* the part of the product that rests on guesses */
} filtering;

static double guess(filtering *f, double share) {
    share = BCJ_MAX(share, LEAST_GUESSED_SHARE / f->guessed_share);
    f->guessed_share *= share;
    return share;
}

/* Later conjuncts see only the values that are left, so that two bounds make one range. */
static void narrow(filtering *f, const bcj_expr *compared, bcj_column_estimate column) {
    if (compared->op == BCJ_OP_CAST && compared->type.scale == compared->args[0]->type.scale)
        compared = compared->args[0];
    if (compared->kind != BCJ_EXPR_SLOT) return;
    BCJ_PUSH(f->p->arena, f->narrowed, {compared->slot, f->p->slots.items[compared->slot].estimate});
    column.null_share = 0;
    bcj_set_column(f->p, compared->slot, column);
}

static void undo_narrowing(filtering *f) {
    for (; f->narrowed.n; f->narrowed.n--) {
        former_column former = f->narrowed.items[f->narrowed.n - 1];
        f->p->slots.items[former.slot].estimate = former.estimate;
    }
}

static double share_among_values(filtering *f, const bcj_expr *compared, double n_values) {
    bcj_column_estimate column = bcj_estimate_expr(f->p, compared);
    double share = column.distinct ? BCJ_MIN(n_values / column.distinct, 1) * (1 - column.null_share)
                                   : guess(f, BCJ_MIN(EQUAL_SHARE * n_values, OTHER_SHARE));
    column.distinct = column.distinct ? BCJ_MIN(column.distinct, n_values) : n_values;
    narrow(f, compared, column);
    return share;
}

static double share_in_range(filtering *f, const bcj_expr *comparison, int sign) {
    bcj_column_estimate column = bcj_estimate_expr(f->p, comparison->args[0]);
    bcj_column_estimate limit = bcj_estimate_expr(f->p, comparison->args[1]);
    double step = !bcj_type_is_real(comparison->args[0]->type), width = column.high - column.low + step;
    if (comparison->args[1]->kind != BCJ_EXPR_LITERAL || !column.has_range || !limit.has_range ||
        !(width > 0 && width < INFINITY))
        return guess(f, RANGE_SHARE);
    double inwards = comparison->op == BCJ_OP_LESS || comparison->op == BCJ_OP_GREATER ? step : 0;
    if (sign > 0) column.low = fmin(fmax(column.low, limit.low + inwards), column.high);
    else column.high = fmax(fmin(column.high, limit.high - inwards), column.low);
    double share = BCJ_MAX((column.high - column.low + step) / width, 1 / BCJ_MAX(column.table_rows, 1));
    if (column.distinct) column.distinct = BCJ_MAX(column.distinct * share, 1);
    narrow(f, comparison->args[0], column);
    return share * (1 - column.null_share);
}

static double share_of(filtering *f, const bcj_expr *condition);

static double share_alone(bcj_planner *p, const bcj_expr *condition) {
    return bcj_selectivity(p, BCJ_EXPRS(condition));
}

static double share_of_all(filtering *f, bcj_exprs conjuncts) {
    double share = 1;
    for (uint32_t i = 0; i < conjuncts.n; i++) share *= share_of(f, conjuncts.items[i]);
    return share;
}

static double share_of(filtering *f, const bcj_expr *condition) {
    bcj_planner *p = f->p;
    double missed = 1;
    switch (condition->op) {
    case BCJ_OP_AND: return share_of_all(f, bcj_args_of(condition));
    case BCJ_OP_OR:
        for (uint32_t i = 0; i < condition->n_args; i++) missed *= 1 - share_alone(p, condition->args[i]);
        return 1 - missed;
    case BCJ_OP_NOT: return BCJ_MAX(1 - share_alone(p, condition->args[0]), EQUAL_SHARE);
    case BCJ_OP_IS_NULL:
    case BCJ_OP_IS_NOT_NULL: {
        double null_share = bcj_estimate_expr(p, condition->args[0]).null_share;
        if (!null_share) null_share = EQUAL_SHARE; /* an outer join may make some */
        return condition->op == BCJ_OP_IS_NULL ? null_share : 1 - null_share;
    }
    case BCJ_OP_EQUAL:
    case BCJ_OP_NULL_SAFE_EQUAL: return share_among_values(f, condition->args[0], 1);
    case BCJ_OP_IN: return share_among_values(f, condition->args[0], condition->n_args - 1);
    case BCJ_OP_NOT_EQUAL: return 1 - EQUAL_SHARE;
    default:
        if (bcj_inequality_sign(condition)) return share_in_range(f, condition, bcj_inequality_sign(condition));
        return guess(f, condition->n_args && condition->args[0]->type.kind == BCJ_STRING ? PATTERN_SHARE : OTHER_SHARE);
    }
}

double bcj_selectivity(bcj_planner *p, bcj_exprs conjuncts) {
    filtering f = {.p = p, .guessed_share = 1};
    double share = share_of_all(&f, conjuncts);
    undo_narrowing(&f);
    return share;
}

double bcj_apply_filter(bcj_planner *p, bcj_exprs conjuncts, const bcj_logical *input) {
    double share = share_of_all(&(filtering){.p = p, .guessed_share = 1}, conjuncts);
    double n_rows = BCJ_MAX(input->estimate.rows * share, 1);
    for (uint32_t i = 0; i < input->outputs.n; i++) {
        bcj_column_estimate column = *p->slots.items[input->outputs.items[i]].estimate;
        if (column.kept_rows <= n_rows) continue;
        column.kept_rows = n_rows;
        bcj_set_column(p, input->outputs.items[i], column);
    }
    return share;
}

/* The keys that link the same two tables as the first, which count as one. */
static bcj_match_share match_one_link(const bcj_key_estimate *keys, uint32_t n_keys, double part) {
    double domains[2] = {1, 1}, distinct[2] = {1, 1}, n_rows[2];
    for (int side = 0; side < 2; side++) {
        bcj_column_estimate first = keys[0].sides[side];
        for (uint32_t k = 0; k < n_keys; k++) {
            if (keys[k].sides[0].table != keys[0].sides[0].table || keys[k].sides[1].table != keys[0].sides[1].table)
                continue;
            bcj_column_estimate column = keys[k].sides[side];
            domains[side] = BCJ_MIN(domains[side] * column.domain, 1e30);
            distinct[side] = BCJ_MIN(distinct[side] * column.distinct, 1e30);
        }
        n_rows[side] = BCJ_MAX(first.table_rows, 1);
        domains[side] = BCJ_MIN(domains[side], n_rows[side]);
        first.distinct = distinct[side];
        distinct[side] = bcj_distinct_among(first, n_rows[side]);
    }
    int smaller = n_rows[1] <= n_rows[0];
    /* A lone value, such as a subquery's, is one of the other side's many. */
    if (n_rows[smaller] == 1) domains[smaller] = domains[!smaller] ? domains[!smaller] : sqrt(n_rows[!smaller]);
    if (!domains[smaller]) domains[smaller] = pow(n_rows[smaller], part);
    /* The larger table refers to some of the smaller one's values, and a filter on those is taken to pick among them.
     */
    double common = domains[!smaller] ? BCJ_MIN(domains[0], domains[1]) : domains[smaller];
    return (bcj_match_share){1 / BCJ_MAX(common, BCJ_MIN(distinct[smaller], domains[smaller])), 1 / domains[smaller],
                             distinct[1]};
}

static bool begins_link(const bcj_key_estimate *keys, uint32_t k) {
    for (uint32_t j = 0; j < k; j++)
        if (keys[j].sides[0].table == keys[k].sides[0].table && keys[j].sides[1].table == keys[k].sides[1].table)
            return false;
    return true;
}

bcj_match_share bcj_key_selectivity(const bcj_key_estimate *keys, uint32_t n_keys, double part) {
    uint32_t n_links = 0;
    for (uint32_t k = 0; k < n_keys; k++) n_links += begins_link(keys, k);
    bcj_match_share all = {1, 1, 1};
    for (uint32_t k = 0; k < n_keys; k++) {
        if (!begins_link(keys, k)) continue;
        bcj_match_share link = match_one_link(keys + k, n_keys - k, part / n_links);
        all = (bcj_match_share){all.of_pairs * link.of_pairs, all.of_unfiltered_pairs * link.of_unfiltered_pairs,
                                all.n_right_keys * link.n_right_keys};
    }
    return all;
}
