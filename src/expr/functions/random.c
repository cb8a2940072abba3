/* Random values. Without a seed, each thread of each rank draws from the system's entropy. With one, the value depends
 * only on the seed and the row's position, so it is the same whichever thread computes it; and since the generator is
 * Spark's, rand, randn, uniform and randstr give Spark's values on a small input of one partition. */
#include <errno.h>
#include <math.h>
#include <sys/random.h>

#include "base/hash.h"
#include "expr/functions/collection.h"
#include "expr/functions/hashes.h"
#include "expr/registry.h"

/* A position is a partition, and in these low bits a row. */
#define ROW_BITS 33
/* A stream serves so many rows, which bounds the cost of starting in the middle of one. */
#define STREAM_ROWS 16384

typedef struct {
    uint64_t state, next_position;
    uint64_t salt, n_words; /* 64 bits of state would be too few to keep billions of UUIDs apart */
    double spare_gaussian;
    bool has_spare, is_started;
} generator;

static uint32_t next_bits(generator *g, unsigned n) {
    g->state ^= g->state << 21;
    g->state ^= g->state >> 35;
    g->state ^= g->state << 4;
    return (uint32_t)(g->state & ((UINT64_C(1) << n) - 1));
}

static double next_double(generator *g) {
    uint64_t high = next_bits(g, 26);
    return (double)((high << 27) + next_bits(g, 27)) * 0x1p-53;
}

static uint64_t next_word(generator *g) {
    next_bits(g, 0);
    return bcj_hash_word(g->state) ^ bcj_hash_word(g->salt + g->n_words++);
}

static void seed_with(generator *g, uint64_t seed) {
    uint64_t bytes = __builtin_bswap64(seed);
    uint32_t low = bcj_murmur3((bcj_string){(const char *)&bytes, sizeof bytes}, 0x3c074a61);
    uint64_t high = bcj_murmur3((bcj_string){(const char *)&bytes, sizeof bytes}, low);
    *g = (generator){.state = high << 32 | low, .salt = seed, .is_started = true};
}

static bcj_status seed_from_system(generator *g, bcj_error *err) {
    uint64_t words[2];
    if (getrandom(words, sizeof words, 0) != sizeof words) return bcj_fail_errno(err, errno, "cannot get random bytes");
    *g = (generator){.state = words[0] | 1, .salt = words[1], .is_started = true};
    return BCJ_OK;
}

/* The variant is the number of arguments before the seed. After the seed may come the position. */
static bool has_position(const bcj_call *call) { return call->expr->n_args == (uint32_t)call->variant + 2; }
static uint64_t position_at(const bcj_call *call, size_t row) {
    return (uint64_t)bcj_arg_integer(call, (size_t)call->variant + 1, row);
}
static uint64_t seed_of(const bcj_call *call) { return (uint64_t)bcj_arg_integer(call, (size_t)call->variant, 0); }

static bcj_status start(bcj_call *call, generator **out) {
    if (!*call->state) *call->state = BCJ_ARENA_NEW(call->lasting, generator, 1);
    generator *g = *out = *call->state;
    return g->is_started || has_position(call) ? BCJ_OK : seed_from_system(g, call->err);
}

/* Rows that this call does not see still take their turn. */
static bcj_status draw_in_turn(bcj_call *call) {
    generator *g;
    BCJ_TRY(start(call, &g));
    if (!has_position(call)) return bcj_call_rows(call);
    for (size_t row = 0; row < call->n_rows; row++) {
        uint64_t position = position_at(call, row), first = position - position % STREAM_ROWS;
        if (!g->is_started || position < g->next_position || first >= g->next_position) {
            bool starts_partition = first % (UINT64_C(1) << ROW_BITS) == 0;
            seed_with(g,
                      starts_partition ? seed_of(call) + (first >> ROW_BITS) : bcj_hash_combine(seed_of(call), first));
            g->next_position = first;
        }
        do BCJ_TRY(call->expr->function->row(call, row));
        while (g->next_position++ != position);
    }
    return BCJ_OK;
}

/* Each row has a stream of its own. */
static bcj_status draw_apart(bcj_call *call) {
    generator *g;
    BCJ_TRY(start(call, &g));
    for (size_t row = 0; row < call->n_rows; row++) {
        if (has_position(call)) seed_with(g, bcj_hash_combine(seed_of(call), position_at(call, row)));
        if (call->nulls && call->nulls[row]) bcj_put_string(call, row, bcj_string_empty());
        else BCJ_TRY(call->expr->function->row(call, row));
    }
    return BCJ_OK;
}

static bcj_status need_constant(const bcj_binding *binding, uint32_t arg) {
    if (binding->args[arg]->kind == BCJ_EXPR_LITERAL) return BCJ_OK;
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "argument %u of \"%s\" must be a constant", arg + 1,
                  binding->function->name);
    return bcj_bind_usage(binding);
}

static bcj_status bind_seed(bcj_binding *binding) {
    uint32_t at = (uint32_t)binding->function->variant;
    if (binding->n_args == at) return BCJ_OK;
    if (binding->n_args == at + 1)
        return bcj_fail_at(binding->err, binding->span, "\"%s\" cannot take a seed here", binding->function->name);
    BCJ_TRY(need_constant(binding, at));
    if (binding->args[at]->value.is_null) binding->args[at] = bcj_expr_integer(binding->arena, BCJ_INT, 0);
    return BCJ_OK;
}

bool bcj_call_takes_position(const char *name, uint32_t n_args) {
    const bcj_function *function = bcj_function_named(name);
    return function && (function->kernel == draw_in_turn || function->kernel == draw_apart) &&
           n_args == (uint32_t)function->variant + 1;
}

static bcj_status unit_interval(bcj_call *call, size_t row) {
    return bcj_put_real(call, row, next_double(*call->state));
}

/* Marsaglia's polar method gives two at a time. */
static bcj_status gaussian(bcj_call *call, size_t row) {
    generator *g = *call->state;
    if (!(g->has_spare = !g->has_spare)) return bcj_put_real(call, row, g->spare_gaussian);
    for (;;) {
        double x = 2 * next_double(g) - 1, y = 2 * next_double(g) - 1, square = x * x + y * y;
        if (square >= 1 || square == 0) continue;
        double factor = sqrt(-2 * log(square) / square);
        g->spare_gaussian = y * factor;
        return bcj_put_real(call, row, x * factor);
    }
}

/* It becomes min + rand() * (max - min), in the type of the bounds. */
static bcj_status bind_uniform(bcj_binding *binding) {
    bcj_type a = binding->args[0]->type, b = binding->args[1]->type, type = a.kind > b.kind ? a : b;
    if (a.kind == BCJ_DOUBLE || b.kind == BCJ_DOUBLE) type = bcj_type_of(BCJ_DOUBLE);
    else if (a.kind == BCJ_FLOAT || b.kind == BCJ_FLOAT) type = bcj_type_of(BCJ_FLOAT);
    else if (a.kind == BCJ_DECIMAL && b.kind == BCJ_DECIMAL && a.precision > b.precision) type = a;
    for (uint32_t i = 0; i < 2; i++) {
        BCJ_TRY(need_constant(binding, i));
        BCJ_TRY(bcj_bind_letter(binding, i, 'f'));
    }
    const bcj_expr *args[] = {binding->args[1], binding->args[0]};
    BCJ_TRY(bcj_bind_call(binding, "-", args, 2, &args[0]));
    BCJ_TRY(bcj_bind_call(binding, "rand", binding->args + 2, binding->n_args - 2, &args[1]));
    BCJ_TRY(bcj_bind_call(binding, "*", args, 2, &args[1]));
    args[0] = binding->args[0];
    BCJ_TRY(bcj_bind_call(binding, "+", args, 2, &binding->replacement));
    return bcj_bind_cast(binding, &binding->replacement, type);
}

static bcj_status bind_letters(bcj_binding *binding) {
    BCJ_TRY(need_constant(binding, 0));
    if (binding->args[0]->value.is_null) binding->args[0] = bcj_expr_integer(binding->arena, BCJ_INT, 0);
    if (binding->args[0]->value.integer >= 0) return bind_seed(binding);
    return bcj_fail_at(binding->err, binding->span, "the length of \"randstr\" is negative");
}

static bcj_status letters(bcj_call *call, size_t row) {
    static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t size = (size_t)bcj_arg_integer(call, 0, row);
    char *out = bcj_put_new_string(call, row, size);
    for (size_t i = 0; i < size; i++) {
        int32_t drawn = (int32_t)next_bits(*call->state, 32) % (int32_t)(sizeof alphabet - 1);
        out[i] = alphabet[drawn < 0 ? -drawn : drawn];
    }
    return BCJ_OK;
}

static bcj_status uuid(bcj_call *call, size_t row) {
    static const char form[] = "xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx";
    char *out = bcj_put_new_string(call, row, sizeof form - 1);
    bcj_uint128 bits = next_word(*call->state);
    bits = bits << 64 | next_word(*call->state);
    for (size_t i = 0; i < sizeof form - 1; i++) {
        out[i] = form[i];
        if (form[i] != 'x' && form[i] != 'v') continue;
        out[i] = "0123456789abcdef"[form[i] == 'v' ? 8 | (bits & 3) : bits & 15];
        bits >>= 4;
    }
    return BCJ_OK;
}

static bcj_status bind_shuffle(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_collection(binding, 0, BCJ_LIST));
    return bind_seed(binding);
}

static bcj_status shuffle(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row);
    size_t n = bcj_arg_count(call, 0, row);
    char *out = bcj_put_new_string(call, row, rest.size);
    bcj_string *items = (bcj_string *)bcj_buffer_reserve(call->buffer, n * sizeof *items);
    if (!items) return bcj_fail_memory(call->err);
    for (uint32_t i = 0; i < n; i++) {
        bcj_string after = bcj_nested_skip(rest, 1);
        uint32_t place = bcj_hash_reduce(next_word(*call->state), i + 1);
        if (place < i) items[i] = items[place];
        items[place] = (bcj_string){rest.data, rest.size - after.size};
        rest = after;
    }
    for (size_t i = 0; i < n; i++) out = mempcpy(out, items[i].data, items[i].size);
    return BCJ_OK;
}

#define DRAWS(how, each, n_before_seed) .kernel = (how), .row = (each), .variant = (n_before_seed), .is_volatile = true

// clang-format off
static const bcj_function rows[] = {
    {"rand", "rand([seed])", "A DOUBLE from 0 up to 1. With a seed, each row of the same input gets the same in every run.",
     .aliases = {"random"}, .takes = "?wl", .gives = BCJ_DOUBLE, .bind = bind_seed, DRAWS(draw_in_turn, unit_interval, 0)},
    {"randn", "randn([seed])", "A DOUBLE from the standard normal distribution.",
     .takes = "?wl", .gives = BCJ_DOUBLE, .bind = bind_seed, DRAWS(draw_in_turn, gaussian, 0)},
    {"uniform", "uniform(min, max[, seed])", "A number between two constants, of their type.",
     .takes = "nn?wl", .bind = bind_uniform, DRAWS(draw_in_turn, NULL, 2)},
    {"randstr", "randstr(n[, seed])", "`n` letters and digits.",
     .takes = "i?wl", .gives = BCJ_STRING, .bind = bind_letters, DRAWS(draw_in_turn, letters, 1)},
    {"uuid", "uuid([seed])", "A UUID of version 4.",
     .takes = "?wl", .gives = BCJ_STRING, .bind = bind_seed, DRAWS(draw_apart, uuid, 0)},
    {"shuffle", "shuffle(array[, seed])", "The elements in a random order.",
     .takes = "x?wl", .bind = bind_shuffle, DRAWS(draw_apart, shuffle, 1)},
};
// clang-format on

const bcj_function_rows bcj_random_functions = {"Random values", rows, BCJ_COUNT(rows)};
