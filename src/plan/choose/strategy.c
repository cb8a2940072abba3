/* Chooses each join's operator and build side. With a threshold in bytes, or -1, the rules and the estimates are
 * Spark's. With `auto` the hints rank the same, and otherwise the lighter side is broadcast if it fits. */
#include <math.h>

#include "base/units.h"
#include "plan/planner.h"

#define ALL_PAIRS_WARNING 1e10

enum { NO_SIDE = -1, LEFT, RIGHT };

typedef struct {
    bcj_planner *p;
    const bcj_join_settings *settings;
    bcj_logical *node;
    bcj_join *join;
    const bcj_hint *hints[2]; /* those not yet applied or explained */
    bool is_auto;
    bool has_obeyed; /* a hint */
} choice;

static double spark_bytes(const choice *c, int side) { return round(bcj_spark_bytes(c->node->children[side])); }

static bcj_short_text size_text(double bytes) { return bcj_size_text((uint64_t)BCJ_MIN(bytes, 1e19)); }

/* Our own estimate is only for a choice that measuring can still correct. */
static double estimate_bytes(const choice *c, int side) {
    double own = bcj_estimated_bytes(c->node->children[side]);
    return !c->is_auto ? spark_bytes(c, side) : c->settings->adaptive ? own : BCJ_MAX(own, spark_bytes(c, side));
}

static bcj_short_text estimate_text(const choice *c, int side) { return size_text(estimate_bytes(c, side)); }

static const char *side_name(int side) { return side == LEFT ? "left" : "right"; }

static bool is_kept(const choice *c, int side) { return bcj_join_keeps(c->join->type, side); }

/* These are masks of sides: bit 0 for the left, bit 1 for the right. */

static unsigned buildable(const choice *c) {
    bool is_fixed = c->join->type == BCJ_JOIN_MARK || c->join->type == BCJ_JOIN_SINGLE || c->join->null_aware;
    return is_fixed ? BCJ_ON_RIGHT : c->join->unique_side ? c->join->unique_side : BCJ_ON_BOTH;
}

static unsigned not_kept(const choice *c) {
    return (is_kept(c, LEFT) ? 0 : BCJ_ON_LEFT) | (is_kept(c, RIGHT) ? 0 : BCJ_ON_RIGHT);
}

static unsigned broadcastable(const choice *c) {
    return buildable(c) & (c->settings->kept_side ? BCJ_ON_BOTH : not_kept(c));
}

static unsigned hinted(const choice *c, bcj_hint_kind kind) {
    unsigned sides = 0;
    for (int side = 0; side < 2; side++) sides |= (unsigned)(c->hints[side] && c->hints[side]->kind == kind) << side;
    return sides;
}

static unsigned small(const choice *c) {
    unsigned sides = 0;
    for (int side = 0; side < 2; side++) {
        double limit = c->is_auto ? (double)c->p->options->broadcast_limit_bytes : (double)c->settings->threshold_bytes;
        bool is_small = estimate_bytes(c, side) <= limit;
        sides |= (unsigned)is_small << side;
    }
    return sides;
}

static double weight(const choice *c, int side) {
    if (!c->is_auto) return spark_bytes(c, side);
    bcj_input_size build = bcj_size_of(c->node->children[side]);
    return bcj_build_time(build, is_kept(c, side)) + bcj_probe_time(c->node->children[!side]->estimate.rows, build);
}

static int lighter(const choice *c, unsigned sides) {
    if (sides == BCJ_ON_BOTH) return weight(c, RIGHT) <= weight(c, LEFT) ? RIGHT : LEFT;
    return (int)sides - 1;
}

/* As Spark does, passes over a kept side while there is another. */
static int preferred(const choice *c, unsigned sides) {
    return lighter(c, sides & not_kept(c) ? sides & not_kept(c) : sides);
}

static int by_size(const choice *c, unsigned sides) { return c->is_auto ? lighter(c, sides) : preferred(c, sides); }

static void settle(choice *c, bcj_strategy strategy, int side, const char *reason, const char *why) {
    c->join->strategy = strategy;
    c->join->build_left = side == LEFT;
    c->join->reason = reason;
    c->join->why = why;
}

/* False if there is no side. Other hints of the kind are satisfied too, unless they asked for the other build side. */
static bool obey(choice *c, bcj_hint_kind kind, bcj_strategy strategy, int side) {
    if (side == NO_SIDE || !hinted(c, kind)) return false;
    int source = hinted(c, kind) >> side & 1 ? side : !side;
    settle(c, strategy, side, "hint", bcj_arena_printf(c->p->arena, "hint %s", c->hints[source]->text));
    c->hints[source] = NULL;
    c->has_obeyed = true;
    if (hinted(c, kind) && (kind == BCJ_HINT_MERGE || kind == BCJ_HINT_REPLICATE)) c->hints[!source] = NULL;
    return true;
}

static void reject(choice *c, bcj_hint_kind kind, const char *why, const char *advice) {
    for (int side = 0; side < 2; side++) {
        if (!(hinted(c, kind) >> side & 1)) continue;
        bcj_hint_unused(c->p, c->hints[side]->text, why, advice);
        c->hints[side] = NULL;
    }
}

/* Obeys a hint that names the build side, or warns that it cannot. */
static bool obey_side(choice *c, bcj_hint_kind kind, bcj_strategy strategy, unsigned legal) {
    unsigned sides = hinted(c, kind) & legal;
    if (obey(c, kind, strategy, kind == BCJ_HINT_BROADCAST ? preferred(c, sides) : lighter(c, sides))) return true;
    if (!hinted(c, kind)) return false;
    const char *why = bcj_arena_printf(c->p->arena, "building the %s side is not supported in a %s join",
                                       side_name(hinted(c, kind) == BCJ_ON_RIGHT), bcj_join_type_name(c->join->type));
    bool could_be_legal = kind == BCJ_HINT_BROADCAST && (hinted(c, kind) & buildable(c));
    reject(c, kind, why,
           could_be_legal ? "To broadcast the side whose rows are kept, set bcjoin.broadcast.keptSide=true."
                          : "Hint the other side.");
    return false;
}

static bool obey_replicate(choice *c) {
    if (c->join->type == BCJ_JOIN_INNER)
        return obey(c, BCJ_HINT_REPLICATE, BCJ_CARTESIAN_PRODUCT, lighter(c, buildable(c)));
    reject(c, BCJ_HINT_REPLICATE, "only an inner or cross join can be a Cartesian product", NULL);
    return false;
}

static const char *why_small(const choice *c, int side) {
    if (c->is_auto)
        return bcj_arena_printf(c->p->arena, "the %s side, estimated at %s, fits the limit of %s", side_name(side),
                                estimate_text(c, side).text, bcj_size_text(c->p->options->broadcast_limit_bytes).text);
    return bcj_arena_printf(c->p->arena, "the %s side, estimated at %s, is within the threshold of %s", side_name(side),
                            estimate_text(c, side).text, bcj_size_text((uint64_t)c->settings->threshold_bytes).text);
}

static const char *why_large(const choice *c, unsigned legal) {
    if (c->settings->threshold_bytes == BCJ_THRESHOLD_OFF) return "the broadcast threshold is -1";
    if (!legal) return "neither side may be broadcast";
    int side = lighter(c, legal);
    uint64_t limit = c->is_auto ? c->p->options->broadcast_limit_bytes : (uint64_t)c->settings->threshold_bytes;
    return bcj_arena_printf(c->p->arena, "the %s side, estimated at %s, is over the %s of %s", side_name(side),
                            estimate_text(c, side).text, c->is_auto ? "limit" : "threshold", bcj_size_text(limit).text);
}

static void choose_by_size(choice *c) {
    unsigned legal = broadcastable(c), candidates = legal & small(c);
    int side = by_size(c, candidates);
    if (side != NO_SIDE) settle(c, BCJ_BROADCAST_HASH_JOIN, side, "size", why_small(c, side));
    else settle(c, c->join->fallback, lighter(c, legal ? legal : buildable(c)), "size", why_large(c, legal));
    c->join->adaptive = legal && c->settings->adaptive && c->settings->adaptive_threshold_bytes != BCJ_THRESHOLD_OFF;
}

static void choose_with_keys(choice *c) {
    if (obey_side(c, BCJ_HINT_BROADCAST, BCJ_BROADCAST_HASH_JOIN, broadcastable(c))) return;
    if (c->join->null_aware) {
        settle(c, BCJ_BROADCAST_HASH_JOIN, RIGHT, "null-aware", "every rank must know if the subquery has a NULL");
        return;
    }
    unsigned hashable = bcj_join_hides_right(c->join->type) && !c->settings->kept_side ? BCJ_ON_RIGHT : buildable(c);
    if (!obey(c, BCJ_HINT_MERGE, BCJ_SORT_MERGE_JOIN, lighter(c, buildable(c))) &&
        !obey_side(c, BCJ_HINT_SHUFFLE_HASH, BCJ_SHUFFLED_HASH_JOIN, hashable) && !obey_replicate(c))
        choose_by_size(c);
}

static void choose_without_keys(choice *c) {
    const char *why = "the join has no equality between its sides", *advice = "Remove the hint, or add an equality.";
    reject(c, BCJ_HINT_MERGE, why, advice);
    reject(c, BCJ_HINT_SHUFFLE_HASH, why, advice);
    if (obey_side(c, BCJ_HINT_BROADCAST, BCJ_BROADCAST_NESTED_LOOP_JOIN, buildable(c)) || obey_replicate(c)) return;
    int side = by_size(c, buildable(c) & small(c));
    if (side != NO_SIDE) {
        settle(c, BCJ_BROADCAST_NESTED_LOOP_JOIN, side, "size", why_small(c, side));
    } else if (c->join->type == BCJ_JOIN_INNER) {
        settle(c, BCJ_CARTESIAN_PRODUCT, lighter(c, BCJ_ON_BOTH), "size", why_large(c, BCJ_ON_BOTH));
    } else {
        settle(c, BCJ_BROADCAST_NESTED_LOOP_JOIN, by_size(c, buildable(c)), "keyless",
               "without an equality, only a broadcast can run this type of join");
    }
}

static void warn_of_all_pairs(const bcj_planner *p, const bcj_logical *node) {
    double n_pairs = bcj_all_pairs(node);
    if (n_pairs <= ALL_PAIRS_WARNING || !p->options->will_run || !p->options->warnings) return;
    bcj_warn(p->options->warnings,
             "the join of \"%s\" and \"%s\" compares all pairs of rows, about %s comparisons. An equality or a range "
             "between the two would let it look rows up.",
             bcj_name_of(node->children[0]), bcj_name_of(node->children[1]),
             bcj_count_text((uint64_t)BCJ_MIN(n_pairs, 1e19)).text);
}

/* Only a side that is built can be checked, so the side in question is: the hinted one, or else the right. */
static void find_unique_side(const choice *c) {
    bool emits_pairs = !bcj_join_hides_right(c->join->type) && !c->node->is_subquery;
    if (!c->settings->fail_on_duplicate_keys || !emits_pairs || !c->join->keys.n) c->join->unique_side = 0;
    else if (c->hints[LEFT] && !c->hints[RIGHT]) c->join->unique_side = BCJ_ON_LEFT;
    else if (!c->join->unique_side) c->join->unique_side = BCJ_ON_RIGHT;
}

void bcj_choose_strategy(bcj_planner *p, bcj_logical *node) {
    choice c = {p,
                &p->options->settings,
                node,
                &node->join,
                {node->side_hints[0], node->side_hints[1]},
                .is_auto = p->options->settings.threshold_bytes == BCJ_THRESHOLD_AUTO};
    c.join->fallback = c.is_auto ? BCJ_SHUFFLED_HASH_JOIN : BCJ_SORT_MERGE_JOIN;
    bcj_find_keys(p, node);
    find_unique_side(&c);
    if (c.join->keys.n) choose_with_keys(&c);
    else choose_without_keys(&c);
    for (int side = 0; side < 2; side++) {
        if (!c.hints[side]) continue;
        const char *why = c.has_obeyed ? bcj_arena_printf(p->arena, "%s goes first", c.join->why) : c.join->why;
        bcj_hint_unused(p, c.hints[side]->text, why, NULL);
    }
    c.join->build_name = bcj_name_of(bcj_build_side(node));
    bcj_find_index(p, node);
    warn_of_all_pairs(p, node);
}
