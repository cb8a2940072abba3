#include "exec/pipeline/program.h"

#include "exec/join/join.h"
#include "exec/methods.h"
#include "exec/pipeline/runner.h"

#define STRING_COST 4

static uint64_t bit_of(uint32_t step) { return UINT64_C(1) << step % 64; }

/* Adds what evaluating `expr` needs, risks and costs. */
static void weigh(const bcj_program *program, const bcj_expr *expr, bcj_variable *total) {
    total->can_fail |= expr->can_fail || expr->is_volatile;
    if (expr->kind == BCJ_EXPR_SLOT) {
        const bcj_variable *variable = &program->variables[program->variable_of_slot[expr->slot]];
        total->needs |= variable->needs;
        total->can_fail |= variable->can_fail;
        total->cost += variable->cost + (bcj_type_layout(expr->type) == BCJ_LAYOUT_BYTES ? STRING_COST : 0);
    }
    total->cost = BCJ_MIN(total->cost + (expr->kind == BCJ_EXPR_CALL), 1000);
    for (uint32_t i = 0; expr->kind == BCJ_EXPR_CALL && i < expr->n_args; i++) weigh(program, expr->args[i], total);
}

static uint32_t add_formula(bcj_program *program, const bcj_expr *expr, bcj_variable *total) {
    if (expr && total) weigh(program, expr, total);
    program->formulas[program->n_formulas] = expr;
    return program->n_formulas++;
}

static uint32_t add_variable(bcj_program *program, bcj_variable variable) {
    variable.account = variable.origin == BCJ_FROM_SOURCE ? BCJ_SOURCE_ACCOUNT : program->n_accounts;
    program->variables[program->n_variables] = variable;
    return program->n_variables++;
}

static void add_definition(bcj_program *program, bcj_slot slot, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) {
        program->variable_of_slot[slot] = program->variable_of_slot[expr->slot];
        return;
    }
    bcj_variable variable = {.origin = BCJ_FROM_FORMULA};
    uint32_t formula = add_formula(program, expr, &variable);
    variable.index = formula;
    program->variable_of_slot[slot] = add_variable(program, variable);
}

static bcj_step *add_step(bcj_program *program, const bcj_node *node, bcj_step_fn run) {
    bcj_step *step = &program->steps[program->n_steps++];
    *step = (bcj_step){node, run, program->n_accounts, .first_formula = program->n_formulas,
                       .first_defined = program->n_variables};
    return step;
}

static bcj_step *add_bounded_step(bcj_program *program, const bcj_node *node, bcj_step_fn run) {
    bcj_step *step = add_step(program, node, run);
    step->is_bounded = true;
    program->max_depth += BCJ_MAX_SLICINGS;
    return step;
}

/* `total` is what its operands need and cost. They cannot fail. */
static bcj_step *add_optional_step(bcj_program *program, const bcj_node *node, bcj_step_fn run, bcj_variable total) {
    bcj_step *step = add_bounded_step(program, node, run);
    step->is_movable = step->is_optional = true;
    step->needs = total.needs;
    step->cost = total.cost;
    program->max_depth++;
    return step;
}

static void add_filter(bcj_program *program, const bcj_node *node, const bcj_expr *condition, unsigned cost) {
    bcj_step *step = add_step(program, node, bcj_filter);
    bcj_variable total = {0};
    add_formula(program, condition, &total);
    step->is_movable = !total.can_fail;
    step->needs = total.needs;
    step->cost = cost;
    program->max_depth++;
}

static bool can_move(const bcj_join_run *join) {
    return join->resident && !join->marks_build_rows && bcj_join_is_lookup(join, join->threads[0].relation);
}

static bool follows_movable_step(const bcj_program *program) {
    return program->n_steps && program->steps[program->n_steps - 1].is_movable;
}

/* A join that must keep its place can still send the test of its keys ahead, as a step of its own. */
static void add_sieve(bcj_program *program, const bcj_link *link) {
    const bcj_join_run *join = link->join;
    if (!join->resident || can_move(join) || !follows_movable_step(program) || !link->node->join.keys.n ||
        !bcj_join_drops_unmatched(join) || join->warns_of_no_match)
        return;
    bcj_variable total = {.cost = bcj_relation_describe(join->threads[0].relation)->probe_cost};
    for (uint32_t i = 0; i < join->probe_keys.n; i++) weigh(program, join->probe_keys.items[i], &total);
    if (!total.can_fail) add_optional_step(program, link->node, bcj_sieve, total);
}

void bcj_compile_probe(bcj_program *program, const bcj_link *link) {
    const bcj_node *node = link->node;
    bcj_join_run *join = link->join;
    if (!join) return;
    add_sieve(program, link);
    uint32_t number = program->n_steps;
    bcj_step *step = add_bounded_step(program, node, bcj_probe);
    step->join = join;
    step->is_optional = node->join.is_runtime_filter;
    bcj_variable found = {.origin = BCJ_FROM_STEP, .step = number, .needs = bit_of(number)}, total = {0};
    step->build_rows = add_variable(program, found);
    if (node->join.type == BCJ_JOIN_MARK)
        step->mark = program->variable_of_slot[node->join.mark] = add_variable(program, found);
    for (uint32_t i = 0; i < join->payload.n; i++) {
        bcj_variable column = {BCJ_FROM_PAYLOAD, join->spec.first_payload + i, number, bit_of(number), .cost = 1};
        program->variable_of_slot[join->payload.items[i]] = add_variable(program, column);
    }
    for (uint32_t i = 0; i < join->probe_keys.n; i++) add_formula(program, join->probe_keys.items[i], &total);
    add_formula(program, node->join.interval.probe_low, &total);
    add_formula(program, node->join.interval.probe_high, &total);
    for (uint32_t i = 0; i < node->join.residual.n; i++) add_formula(program, node->join.residual.items[i], &total);
    step->is_movable = can_move(join) && !total.can_fail;
    step->needs = total.needs & ~bit_of(number);
    if (step->is_movable) {
        const bcj_relation_info *info = bcj_relation_describe(join->threads[0].relation);
        step->cost = total.cost + info->probe_cost;
        step->is_far = info->is_far && !step->is_optional;
    }
    program->max_depth += 3 + node->join.residual.n;
}

static void define_by_last_step(bcj_program *program, bcj_slot slot) {
    uint32_t step = program->n_steps - 1;
    program->variable_of_slot[slot] =
        add_variable(program, (bcj_variable){.origin = BCJ_FROM_STEP, .step = step, .needs = bit_of(step)});
}

void bcj_compile_generator(bcj_program *program, const bcj_link *link) {
    const bcj_node *node = link->node;
    add_bounded_step(program, node, bcj_generate);
    add_formula(program, node->generate.collection, NULL);
    define_by_last_step(program, node->generate.position);
    for (uint32_t i = 0; i < node->generate.items.n; i++) define_by_last_step(program, node->generate.items.items[i]);
    program->max_depth++;
}

void bcj_compile_numbering(bcj_program *program, const bcj_link *link) {
    add_step(program, link->node, bcj_number)->first_morsel = link->numbering->first_morsel;
    define_by_last_step(program, link->node->number);
}

/* More than enough for each of the program's arrays. */
static size_t count_parts(const bcj_pipeline *pipeline) {
    size_t n = pipeline->source->slots.n + pipeline->sink->inputs.n + 2;
    for (const bcj_link *link = pipeline->links; link; link = link->above) {
        if (link->node->kind == BCJ_NODE_FILTER) n += link->node->filter.n;
        if (link->node->kind == BCJ_NODE_PROJECT) n += link->node->project.slots.n;
        if (link->node->kind == BCJ_NODE_GENERATE) n += 1 + link->node->generate.items.n;
        if (link->numbering) n++;
        if (link->join) n += 3 + link->join->payload.n + link->join->probe_keys.n + link->node->join.residual.n;
    }
    return n;
}

static unsigned cost_of_condition(const bcj_program *program, const bcj_expr *condition) {
    bcj_variable total = {.cost = 1};
    weigh(program, condition, &total);
    return total.cost;
}

/* Conditions on one column are tested together, mostly by one look at a dictionary's entry. */
void bcj_compile_filter(bcj_program *program, const bcj_link *link) {
    const bcj_node *node = link->node;
    for (uint32_t i = 0; i < node->filter.n;) {
        const bcj_expr *condition = node->filter.items[i++], *fused;
        unsigned cost = cost_of_condition(program, condition);
        while (i < node->filter.n &&
               (fused = bcj_expr_fuse_conditions(program->arena, condition, node->filter.items[i]))) {
            unsigned own_cost = cost_of_condition(program, node->filter.items[i++]);
            cost = BCJ_MAX(cost, own_cost);
            condition = fused;
        }
        add_filter(program, node, condition, cost);
    }
}

void bcj_compile_projection(bcj_program *program, const bcj_link *link) {
    const bcj_projection *project = &link->node->project;
    for (uint32_t i = 0; i < project->slots.n; i++) {
        /* Computed on demand, a volatile value could differ among the copies that a later join makes of its row. */
        if (project->is_eager || project->exprs.items[i]->is_volatile)
            add_bounded_step(program, link->node, bcj_define);
        add_definition(program, project->slots.items[i], project->exprs.items[i]);
    }
}

void bcj_compile_union(bcj_program *program, const bcj_link *link) {
    const bcj_node *node = link->node;
    for (uint32_t i = 0; i < node->outputs.n; i++)
        program->variable_of_slot[node->outputs.items[i]] =
            program->variable_of_slot[node->union_inputs[link->child].items[i]];
}

static void add_screen(bcj_program *program) {
    add_bounded_step(program, NULL, bcj_screen)->account = BCJ_SINK_ACCOUNT;
    program->max_depth++;
}

/* As a step, the sink's test can go before the joins and filters that would spend more on the rows that it drops. */
static void add_prescreen(bcj_program *program) {
    const bcj_sink *sink = program->sink;
    if (!sink->prescreen || !follows_movable_step(program)) return;
    bcj_variable total = {.cost = 2};
    for (uint32_t i = 0; i < BCJ_MAX(sink->n_screened, 1); i++) weigh(program, sink->inputs.items[i], &total);
    if (!total.can_fail) add_optional_step(program, NULL, bcj_prescreen, total)->account = BCJ_SINK_ACCOUNT;
}

static void find_copy_sources(bcj_program *program, bcj_arena *arena) {
    if (!program->sink->copying || !program->source->parquet) return;
    for (uint32_t s = 0; s < program->n_steps; s++) {
        const bcj_join_run *join = program->steps[s].join;
        if (join ? !bcj_join_is_lookup(join, join->threads[0].relation)
                 : program->steps[s].run != bcj_filter && program->steps[s].run != bcj_sieve)
            return;
    }
    program->copy_sources = BCJ_ARENA_NEW(arena, uint32_t, program->sink->inputs.n);
    for (uint32_t i = 0; i < program->sink->inputs.n; i++) {
        const bcj_expr *input = program->sink->inputs.items[i];
        const bcj_variable *variable =
            input->kind == BCJ_EXPR_SLOT ? &program->variables[program->variable_of_slot[input->slot]] : NULL;
        program->copy_sources[i] = variable && variable->origin == BCJ_FROM_SOURCE ? variable->index : BCJ_NOT_COPIED;
    }
}

void bcj_program_compile(bcj_program *program, bcj_query_state *query, const bcj_pipeline *pipeline, bcj_arena *arena) {
    const bcj_source *source = pipeline->source;
    const bcj_sink *sink = pipeline->sink;
    size_t n_parts = count_parts(pipeline);
    *program = (bcj_program){query,
                             pipeline->source,
                             pipeline->sink,
                             arena,
                             .n_accounts = BCJ_FIRST_LINK_ACCOUNT,
                             .variable_of_slot = BCJ_ARENA_NEW(arena, uint32_t, query->plan->n_slots),
                             .variables = BCJ_ARENA_NEW(arena, bcj_variable, n_parts),
                             .steps = BCJ_ARENA_NEW(arena, bcj_step, n_parts),
                             .formulas = BCJ_ARENA_NEW(arena, const bcj_expr *, n_parts),
                             .max_depth = BCJ_MAX_SLICINGS};
    if (pipeline->node && source->n_morsels)
        program->rows_per_morsel = pipeline->node->estimated_rows / (double)source->n_morsels /
                                   (source->sharing == BCJ_MORSELS_LOCAL ? query->team->n_ranks : 1);
    for (uint32_t i = 0; i < source->slots.n; i++)
        program->variable_of_slot[source->slots.items[i]] =
            add_variable(program, (bcj_variable){.origin = BCJ_FROM_SOURCE, .index = i});
    for (const bcj_link *link = pipeline->links; link; link = link->above, program->n_accounts++)
        bcj_node_methods_of(link->node)->compile(program, link);
    program->first_input = program->n_formulas;
    for (uint32_t i = 0; i < sink->inputs.n; i++) add_formula(program, sink->inputs.items[i], NULL);
    find_copy_sources(program, arena);
    add_prescreen(program);
    if (sink->screen) add_screen(program);
}

static double cost_per_dropped_row(const bcj_step *step, bcj_step_counts counts) {
    return step->cost * ((double)counts.n_in + 1) / ((double)(counts.n_in - counts.n_out) + 0.001);
}

/* The steps are at most 63, so their bits in `needs` differ. A step outside that shares a bit can only hold one back.
 */
static void reorder_run(const bcj_program *program, const bcj_step_counts *counts, uint32_t first, uint32_t end,
                        uint32_t *order) {
    uint64_t waiting = 0;
    for (uint32_t s = first; s < end; s++) waiting |= bit_of(s);
    for (uint32_t position = first; position < end; position++) {
        uint32_t best = end;
        for (uint32_t s = first; s < end; s++) {
            const bcj_step *step = &program->steps[s];
            if (!(waiting & bit_of(s))) continue;
            if (best == end ||
                (!(step->needs & waiting) &&
                 cost_per_dropped_row(step, counts[s]) < cost_per_dropped_row(&program->steps[best], counts[best])))
                best = s;
        }
        order[position] = best;
        waiting &= ~bit_of(best);
    }
}

void bcj_program_reorder(const bcj_program *program, const bcj_step_counts *counts, uint32_t *order) {
    for (uint32_t first = 0, end; first < program->n_steps; first = BCJ_MAX(end, first + 1)) {
        for (end = first; end < program->n_steps && end - first < 63 && program->steps[end].is_movable;) end++;
        reorder_run(program, counts, first, end, order);
    }
}
