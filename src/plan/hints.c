/* Join hints: which table each names, and which join it then steers. */
#include "base/suggest.h"
#include "plan/planner.h"

static const char *const hint_names[] = {
    [BCJ_HINT_BROADCAST] = "BROADCAST BROADCASTJOIN MAPJOIN",
    [BCJ_HINT_MERGE] = "MERGE SHUFFLE_MERGE MERGEJOIN",
    [BCJ_HINT_SHUFFLE_HASH] = "SHUFFLE_HASH",
    [BCJ_HINT_REPLICATE] = "SHUFFLE_REPLICATE_NL",
};

void bcj_hint_unused(bcj_planner *p, const char *hint, const char *why, const char *advice) {
    const char *note = bcj_arena_printf(p->arena, "hint %s is not applied: %s", hint, why);
    for (uint32_t i = 0; i < p->notes->hints.n; i++)
        if (strcmp(p->notes->hints.items[i], note) == 0) return; /* a view may be used twice */
    if (p->notes->hints.n == BCJ_MAX_JOINS) return;
    BCJ_PUSH(p->arena, p->notes->hints, note);
    if (advice && p->options->warnings) bcj_warn(p->options->warnings, "%s. %s", note, advice);
}

static void override(bcj_planner *p, const bcj_hint *loser, const bcj_hint *winner) {
    if (!loser || !winner || loser->kind == winner->kind) return;
    bcj_hint_unused(p, loser->text, bcj_arena_printf(p->arena, "%s comes first and overrides it", winner->text),
                    "Give a table one join hint.");
}

static void put_hint(bcj_planner *p, bcj_logical *node, bcj_hint hint) {
    override(p, node->hint, &hint);
    node->hint = bcj_array_copy(p->arena, &hint, 1, sizeof hint);
}

static const char *table_named_by(const bcj_term *term) {
    if (term->kind == BCJ_TERM_LITERAL && term->type.kind == BCJ_STRING) return term->value.string.data;
    return term->kind == BCJ_TERM_NAME ? term->name : NULL;
}

static void warn_of_unknown_table(bcj_planner *p, bcj_hint hint, const char *table, uint32_t first_named) {
    bcj_suggestion suggestion = {.wanted = table};
    for (uint32_t i = first_named; i < p->named.n; i++) bcj_suggestion_offer(&suggestion, p->named.items[i].name);
    const char *advice = suggestion.best
                             ? bcj_arena_printf(p->arena, "Did you mean \"%s\"?", suggestion.best)
                             : "Name a table or an alias of this FROM; a hint does not see into subqueries.";
    bcj_hint_unused(p, hint.text, bcj_arena_printf(p->arena, "could not find a table \"%s\"", table), advice);
}

static void hint_table(bcj_planner *p, bcj_hint hint, const char *table, uint32_t first_named) {
    bcj_logical *behind_alias = NULL;
    uint32_t n_named = 0, n_behind_alias = 0;
    for (uint32_t i = first_named; i < p->named.n; i++) {
        const bcj_named_node *named = &p->named.items[i];
        if (bcj_name_equal(named->name, table)) {
            put_hint(p, named->node, hint);
            n_named++;
        } else if (named->table_name && bcj_name_equal(named->table_name, table)) {
            behind_alias = named->node;
            n_behind_alias++;
        }
    }
    if (n_named) return;
    if (n_behind_alias == 1) put_hint(p, behind_alias, hint);
    else if (n_behind_alias == 0) warn_of_unknown_table(p, hint, table, first_named);
    else bcj_hint_unused(p, hint.text, "the table is used under several aliases", "Name one of the aliases.");
}

static void skip_unknown_hint(bcj_planner *p, const char *name) {
    static const char *const known[] = {"BROADCAST", "MERGE", "SHUFFLE_HASH", "SHUFFLE_REPLICATE_NL"};
    if (bcj_word_in(name, "coalesce repartition repartition_by_range rebalance")) {
        bcj_hint_unused(p, name, "work is divided among ranks and threads automatically", NULL);
        return;
    }
    bcj_suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < BCJ_COUNT(known); i++) bcj_suggestion_offer(&suggestion, known[i]);
    bcj_hint_unused(p, name, "it is not a known hint",
                    suggestion.best ? bcj_arena_printf(p->arena, "Did you mean %s?", suggestion.best)
                                    : "Join hints are BROADCAST, MERGE, SHUFFLE_HASH and SHUFFLE_REPLICATE_NL.");
}

/* Goes backwards, so that the first hint written is the last put. */
void bcj_apply_hints(bcj_planner *p, bcj_terms hints, uint32_t first_named, bcj_logical *whole) {
    for (uint32_t i = hints.n; i-- > 0;) {
        const bcj_term *term = hints.items[i];
        size_t kind = 0;
        while (kind < BCJ_COUNT(hint_names) && !bcj_word_in(term->name, hint_names[kind])) kind++;
        if (kind == BCJ_COUNT(hint_names)) {
            skip_unknown_hint(p, term->name);
            continue;
        }
        bcj_hint hint = {(bcj_hint_kind)kind, term->name};
        if (!term->args.n) put_hint(p, whole, hint);
        for (uint32_t j = 0; j < term->args.n; j++) {
            const char *table = table_named_by(term->args.items[j]);
            if (!table) {
                bcj_refuse(p, term->args.items[j]->span, "the hint %s takes names of tables", term->name);
                return;
            }
            hint.text = bcj_arena_printf(p->arena, "%s(%s)", term->name, table);
            hint_table(p, hint, table, first_named);
        }
    }
}

static void drop_hint(bcj_planner *p, const bcj_hint *hint) {
    if (hint) bcj_hint_unused(p, hint->text, "it is not part of a join", "Put it on a table that is joined.");
}

/* Returns the hint that is still looking for a join. */
static const bcj_hint *move_up(bcj_planner *p, bcj_logical *node) {
    const bcj_hint *rising = NULL;
    for (uint32_t i = 0; i < node->n_children; i++) {
        const bcj_hint *hint = move_up(p, node->children[i]);
        bool passes = i == 0 && (node->kind != BCJ_NODE_JOIN || node->is_subquery);
        if (node->n_children > 1 && node->kind != BCJ_NODE_JOIN) drop_hint(p, hint);
        else if (passes) rising = hint;
        else node->side_hints[i] = hint;
    }
    override(p, rising, node->hint);
    return node->hint ? node->hint : rising;
}

void bcj_move_hints_to_joins(bcj_planner *p, bcj_logical *root) { drop_hint(p, move_up(p, root)); }
