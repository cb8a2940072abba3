#include "exec/scheduler.h"

#include "exec/methods.h"

typedef struct {
    bcj_stage stage;
    uint32_t n_entered; /* of its nodes */
    bcj_node_run *last; /* of those */
} stage_run;

static bcj_status run_inputs(bcj_query_state *query, const bcj_node_run *consumer, const bcj_stage_inputs *inputs,
                             bcj_error *err);

/* The jobs that follow are this node's work. */
static const bcj_node_methods *turn_to(const bcj_node_run *run) {
    run->query->node = run->node;
    run->query->stage = run->node->stage;
    return bcj_node_methods_of(run->node);
}

static void close_node(bcj_query_state *query, const bcj_node *node) {
    bcj_node_run *run = &query->runs[node->id];
    if (run->state) bcj_node_methods_of(node)->close(run->state);
    run->state = NULL;
}

static bcj_status fill_sink(bcj_node_run *run, bcj_error *err) {
    bcj_stage_inputs child = {1, {{.top = run->node->children[0]}}};
    bcj_status st = turn_to(run)->open_sink(run, &child.items->sink, err);
    return st == BCJ_OK && child.items->sink ? run_inputs(run->query, run, &child, err)
                                             : bcj_agree(run->query->team, st, err);
}

static bcj_status ready_node(bcj_node_run *run, bcj_error *err) {
    if (bcj_node_methods_of(run->node)->open_sink) return fill_sink(run, err);
    for (; bcj_node_methods_of(run->node)->next_inputs; run->n_inputs_run++) {
        bcj_stage_inputs inputs = {0};
        BCJ_TRY(turn_to(run)->next_inputs(run, &inputs, err));
        if (!inputs.n) break;
        BCJ_TRY(run_inputs(run->query, run, &inputs, err));
    }
    return BCJ_OK;
}

static bcj_status ready_stage(bcj_query_state *query, const bcj_node_run *consumer, bcj_stage_input input,
                              stage_run *out, bcj_error *err) {
    *out = (stage_run){.stage = bcj_stage_from(input.top)};
    bcj_node_run next = {query, .parent = consumer, .sink = input.sink};
    if (consumer && !input.sink) next.links = &consumer->link, next.sink = consumer->sink;
    else if (consumer) {
        if (!input.sink->consumer) input.sink->consumer = consumer->node;
        if (input.top->stage == consumer->node->stage) input.sink->parted_output = consumer->sink->parted_output;
    }
    do {
        next.node = out->stage.nodes[out->n_entered++];
        bcj_node_run *run = out->last = &query->runs[next.node->id];
        next.state = run->state; /* of a join whose build side ran with another's */
        *run = next;
        run->link =
            (bcj_link){run->links, run->node, .numbering = run->node->kind == BCJ_NODE_NUMBER ? &run->numbering : NULL};
        BCJ_TRY(ready_node(run, err));
        next.parent = run, next.links = &run->link;
    } while (out->n_entered < out->stage.n_nodes && !out->last->cuts_stage);
    return BCJ_OK;
}

static bcj_status open_pipeline(bcj_node_run *source, bcj_pipeline *out, bcj_error *err) {
    *out = (bcj_pipeline){source->node, NULL, source->links, source->sink};
    BCJ_TRY(turn_to(source)->open_source(source, &out->source, err));
    close_node(source->query, source->node);
    if (!bcj_links_keep_order(out->links)) out->source->is_ordered = false;
    return BCJ_OK;
}

static bcj_status run_pipelines(const stage_run *stages, uint32_t n, bcj_error *err) {
    bcj_pipeline pipelines[BCJ_MAX_PIPELINES] = {{0}};
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < n; i++) st = open_pipeline(stages[i].last, &pipelines[i], err);
    turn_to(stages->last);
    if (st == BCJ_OK) st = bcj_pipelines_run(stages->last->query, BCJ_OK, pipelines, n, err);
    for (uint32_t i = 0; i < n; i++)
        if (pipelines[i].source) pipelines[i].source->free(pipelines[i].source);
    return st;
}

static bcj_status finish_stage(bcj_query_state *query, const stage_run *stage, bcj_status agreed, bcj_error *err) {
    for (uint32_t i = stage->stage.n_nodes; i-- > 0;) {
        const bcj_node *node = stage->stage.nodes[i];
        bcj_node_run *run = &query->runs[node->id];
        if (agreed == BCJ_OK && i < stage->n_entered && bcj_node_methods_of(node)->drain)
            agreed = turn_to(run)->drain(run, err);
        close_node(query, node);
    }
    return agreed;
}

static bcj_status run_inputs(bcj_query_state *query, const bcj_node_run *consumer, const bcj_stage_inputs *inputs,
                             bcj_error *err) {
    stage_run stages[BCJ_MAX_PIPELINES];
    bcj_status st;
    uint32_t n = 0;
    do {
        st = ready_stage(query, consumer, inputs->items[n], &stages[n], err);
        assert(inputs->n == 1 || stages[n].stage.is_small);
    } while (++n < inputs->n && st == BCJ_OK);
    if (st == BCJ_OK && bcj_node_methods_of(stages->last->node)->open_source) st = run_pipelines(stages, n, err);
    for (uint32_t i = 0; i < n; i++) st = finish_stage(query, &stages[i], st, err);
    return st;
}

bcj_status bcj_run_stages(bcj_query_state *query, bcj_status mine, bcj_sink *sink, bcj_error *err) {
    BCJ_TRY(bcj_agree_if_failed(query, mine, err));
    bcj_status st = run_inputs(query, NULL, &(bcj_stage_inputs){1, {{query->plan->root, sink}}}, err);
    query->node = NULL;
    query->stage = query->plan->stages;
    return st;
}
