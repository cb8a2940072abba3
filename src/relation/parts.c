#include "relation/parts.h"

#define STRIPES_PER_THREAD 2

typedef struct {
    const bcj_parts_spec *spec;
    uint64_t stripe_items;
    uint32_t (*places)[BCJ_MAX_PARTS + 1]; /* by stripe and part: first its number of items, then where the next goes */
    uint32_t *out;                         /* NULL while counting */
} division;

static bcj_status pass_stripe(void *context, size_t stripe, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const division *run = context;
    const bcj_parts_spec *spec = run->spec;
    uint32_t numbers[BCJ_BATCH_ROWS], parts[BCJ_BATCH_ROWS], *places = run->places[stripe];
    uint64_t end = BCJ_MIN((stripe + 1) * run->stripe_items, spec->n_items);
    for (uint64_t first = stripe * run->stripe_items; first < end; first += BCJ_BATCH_ROWS) {
        uint32_t n = (uint32_t)BCJ_MIN(end - first, BCJ_BATCH_ROWS);
        for (uint32_t i = 0; !spec->items && i < n; i++) numbers[i] = (uint32_t)first + i;
        const uint32_t *items = spec->items ? spec->items + first : numbers;
        spec->assign(spec->context, items, n, parts);
        for (size_t i = 0; i < n; i++) {
            uint32_t place = places[parts[i]]++;
            if (run->out) run->out[place] = items[i];
        }
    }
    return BCJ_OK;
}

static bcj_status divide(const bcj_builder *builder, division *run, size_t n_stripes, bcj_parts *out, bcj_error *err) {
    BCJ_TRY(bcj_pool_for_each(builder->pool, n_stripes, pass_stripe, run, err));
    for (uint32_t part = 0, next = 0; part <= run->spec->n_parts; part++) {
        out->starts[part] = next;
        for (size_t stripe = 0; stripe < n_stripes; stripe++) {
            uint32_t n = run->places[stripe][part];
            run->places[stripe][part] = next;
            next += n;
        }
    }
    run->out = out->items;
    return bcj_pool_for_each(builder->pool, n_stripes, pass_stripe, run, err);
}

bcj_status bcj_builder_divide(const bcj_builder *builder, const bcj_parts_spec *spec, bcj_parts *out, bcj_error *err) {
    assert(spec->n_parts <= BCJ_MAX_PARTS);
    size_t n_stripes = (size_t)builder->n_threads * STRIPES_PER_THREAD;
    division run = {spec, bcj_divide_up(spec->n_items, n_stripes),
                    .places = bcj_alloc_zeroed(builder->arena.budget, n_stripes, sizeof *run.places)};
    out->items = bcj_alloc(builder->arena.budget, spec->n_items * sizeof *out->items);
    bcj_status st = run.places && out->items ? divide(builder, &run, n_stripes, out, err) : bcj_fail_memory(err);
    bcj_free(run.places);
    return st;
}
