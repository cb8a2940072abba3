/* Decimal vectors, which try 64 bits first, against the exact arithmetic of single values. */
#include "expr/evaluator.h"
#include "expr/function.h"
#include "expr/functions/decimal.h"
#include "harness.h"

#define N_ROWS 70
#define N_TRIALS 3000

static bcj_status fetch(void *context, bcj_slot slot, bcj_vector *out, bcj_error *err) {
    (void)err;
    *out = ((const bcj_vector *)context)[slot];
    return BCJ_OK;
}

static bcj_type random_type(uint64_t *seed) {
    unsigned precision = 1 + (unsigned)(test_random(seed) % BCJ_MAX_PRECISION);
    return bcj_type_decimal(precision, (unsigned)(test_random(seed) % (BCJ_MIN(precision, 12) + 1)));
}

/* Each column has values of up to some number of bits, so that batches fall on both sides of every limit. */
static bcj_vector random_column(bcj_type type, bcj_arena *arena, uint64_t *seed) {
    bcj_layout layout = bcj_type_layout(type);
    void *values = bcj_arena_vector(arena, N_ROWS, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(arena, N_ROWS, 1);
    unsigned n_bits = 1 + (unsigned)(test_random(seed) % 70);
    for (size_t i = 0; i < N_ROWS; i++) {
        bcj_uint128 high = test_random(seed), bits = high << 64 | test_random(seed);
        bcj_int128 value = ((bcj_int128)bits >> (128 - n_bits)) % bcj_power_of_ten(type.precision);
        bcj_value_store(layout, (bcj_value){.integer = value ? value : 1}, values, i);
        nulls[i] = test_random(seed) % 16 == 0;
    }
    return (bcj_vector){.layout = layout, .nulls = nulls, .values = values};
}

static bcj_value exact_result(size_t operation, bcj_decimal a, bcj_decimal b, bcj_type type) {
    bcj_value result = {0};
    if (operation == 1) b.unscaled = -b.unscaled;
    bool fits = operation <= 1   ? bcj_decimal_add(a, b, type.scale, &result.integer)
                : operation == 2 ? bcj_decimal_multiply(a, b, type.scale, &result.integer)
                : operation == 3 ? bcj_decimal_divide(a, b, type.scale, BCJ_HALF_UP, &result.integer)
                                 : bcj_decimal_rescale(a, type.scale, BCJ_HALF_UP, &result.integer);
    result.is_null = !fits || !bcj_type_holds(type, result.integer);
    return result;
}

TEST(decimal, vectors_agree_with_exact_arithmetic) {
    static const char *const names[] = {"try_add", "try_subtract", "try_multiply", "try_divide", NULL};
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_expr_context context = {.arena = &arena};
    bcj_error err;
    uint64_t seed = 1;
    for (size_t trial = 0; trial < N_TRIALS; trial++, bcj_arena_reset(&arena)) {
        size_t operation = trial % BCJ_COUNT(names);
        bcj_type types[] = {random_type(&seed), random_type(&seed)};
        bcj_vector columns[2], out;
        const bcj_expr *args[2], *call;
        for (bcj_slot i = 0; i < 2; i++) {
            columns[i] = random_column(types[i], &arena, &seed);
            args[i] = bcj_expr_slot(&arena, i, "x", types[i]);
        }
        size_t constant = test_random(&seed) % 4;
        if (constant < 2)
            args[constant] = bcj_expr_literal(&arena, types[constant], bcj_vector_value(&columns[constant], 0));
        ASSERT_OK(names[operation] ? bcj_expr_call(&context, names[operation], args, 2, (bcj_span){0, 0}, &call, &err)
                                   : bcj_expr_cast(&context, args[0], types[1], true, (bcj_span){0, 0}, &call, &err),
                  &err);
        bcj_evaluator *evaluator;
        ASSERT_OK(bcj_evaluator_new(call, &budget, &evaluator, &err), &err);
        ASSERT_OK(bcj_evaluator_run(evaluator, &(bcj_input){N_ROWS, fetch, columns, &arena}, &out, &err), &err);
        CU_ASSERT_FATAL(out.layout == bcj_type_layout(call->type));
        for (size_t i = 0; i < N_ROWS; i++) {
            bcj_value a = bcj_vector_value(&columns[0], constant == 0 ? 0 : i);
            bcj_value b = bcj_vector_value(&columns[1], constant == 1 ? 0 : i);
            bcj_value got = bcj_vector_value(&out, i), wanted = {.is_null = true};
            if (!a.is_null && (!b.is_null || !names[operation]))
                wanted = exact_result(operation, (bcj_decimal){a.integer, types[0].scale},
                                      (bcj_decimal){b.integer, types[1].scale}, call->type);
            CU_ASSERT_FATAL(got.is_null == wanted.is_null && (got.is_null || got.integer == wanted.integer));
        }
        bcj_evaluator_free(evaluator);
    }
    bcj_arena_free(&arena);
}
