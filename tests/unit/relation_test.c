/* Relations of every form, against a nested loop over the same rows. */
#include <stdio.h>
#include <stdlib.h>

#include "column/block.h"
#include "harness.h"
#include "relation/index.h"
#include "relation/prober.h"

#define MAX_CHUNKS 64
#define CHUNK_ROWS 700
#define N_PROBES 600
enum { KEY, LOW, HIGH, ID, NAME, N_COLUMNS };

typedef struct {
    uint32_t n_rows;
    uint64_t n_keys, stride; /* keys are multiples of the stride; with no number of keys, row i has the i-th */
    bool is_text, has_nulls, null_safe, has_intervals, merges;
    const char *index_name;
} shape;

typedef struct {
    shape shape;
    bcj_budget budget;
    bcj_arena arena;
    bcj_buffer chunks[MAX_CHUNKS];
    uint8_t *image;
} fixture;

typedef struct {
    int64_t *keys, *lows, *highs, *ids;
    uint8_t *nulls;
    bcj_vector columns[N_COLUMNS];
} rows;

static bcj_string text_of(bcj_arena *arena, int64_t number) {
    const char *text = bcj_arena_printf(arena, "%.*s%lld", (int)((uint64_t)number % 40),
                                        "/a/common/prefix/that/goes/on/and/on/and/on", (long long)number);
    return (bcj_string){text, strlen(text)};
}

static rows make_rows(fixture *test, uint32_t n, bool is_probe, uint64_t seed) {
    shape form = test->shape;
    bcj_arena *arena = &test->arena;
    rows made = {BCJ_ARENA_NEW(arena, int64_t, n), BCJ_ARENA_NEW(arena, int64_t, n), BCJ_ARENA_NEW(arena, int64_t, n),
                 BCJ_ARENA_NEW(arena, int64_t, n), BCJ_ARENA_NEW(arena, uint8_t, n), {{0}}};
    bcj_string *texts = BCJ_ARENA_NEW(arena, bcj_string, n), *names = BCJ_ARENA_NEW(arena, bcj_string, n);
    uint64_t n_keys = (form.n_keys ? form.n_keys : form.n_rows) * (is_probe ? 3 : 1) + 1;
    for (uint32_t i = 0; i < n; i++) {
        uint64_t ordinal = form.n_keys || is_probe ? test_random(&seed) % n_keys : i;
        made.keys[i] = (int64_t)((ordinal - 5) * form.stride);
        made.nulls[i] = form.has_nulls && test_random(&seed) % 50 == 0;
        made.lows[i] = (int64_t)(test_random(&seed) % 1000) - 500;
        made.highs[i] = made.lows[i] + (int64_t)(test_random(&seed) % (i % 16 ? 10 : 600)) - 2;
        made.ids[i] = i;
        texts[i] = text_of(arena, made.keys[i]);
        names[i] = text_of(arena, i % 300);
    }
    const void *values[] = {form.is_text ? (void *)texts : (void *)made.keys, made.lows, made.highs, made.ids, names};
    for (int c = 0; c < N_COLUMNS; c++) {
        bool is_text = c == NAME || (c == KEY && form.is_text);
        made.columns[c] = (bcj_vector){.layout = is_text ? BCJ_LAYOUT_BYTES : BCJ_LAYOUT_I64, .values = values[c]};
    }
    made.columns[KEY].nulls = made.nulls;
    return made;
}

static bcj_status read_chunk(void *context, uint64_t chunk, bcj_buffer *spare, bcj_bytes *out, bcj_error *err) {
    (void)spare, (void)err;
    *out = bcj_buffer_bytes(&((fixture *)context)->chunks[chunk]);
    return BCJ_OK;
}

static bcj_status allocate(void *context, size_t size_bytes, uint8_t **out, bcj_error *err) {
    fixture *test = context;
    bcj_free(test->image);
    *out = test->image = bcj_alloc_zeroed(&test->budget, size_bytes, 1);
    return *out ? BCJ_OK : bcj_fail_memory(err);
}

static void build(fixture *test, const rows *built) {
    shape form = test->shape;
    bcj_relation_input input = {0, read_chunk, allocate, test};
    for (uint32_t first = 0, picks[CHUNK_ROWS]; first < form.n_rows; first += CHUNK_ROWS) {
        for (uint32_t i = 0; i < CHUNK_ROWS; i++) picks[i] = first + i;
        test->chunks[input.n_chunks].budget = &test->budget;
        bcj_block_pack(built->columns, N_COLUMNS, picks, BCJ_MIN(CHUNK_ROWS, form.n_rows - first),
                       &test->chunks[input.n_chunks++]);
    }
    bcj_layout layouts[N_COLUMNS];
    for (int c = 0; c < N_COLUMNS; c++) layouts[c] = built->columns[c].layout;
    bcj_relation_spec spec = {.n_columns = N_COLUMNS,
                              .strips_affixes = true,
                              .layouts = layouts,
                              .null_safe = (bool[N_COLUMNS]){form.null_safe},
                              .n_key_sets = 1,
                              .key_sets = &(bcj_key_set){KEY, 1},
                              .low_column = form.has_intervals ? LOW : BCJ_NO_COLUMN,
                              .high_column = form.has_intervals ? HIGH : BCJ_NO_COLUMN,
                              .first_payload = ID,
                              .merges = form.merges};
    bcj_error err;
    ASSERT_OK(bcj_relation_build(&spec, &input, NULL, &test->budget, &err), &err);
}

static bool is_match(shape form, const rows *probe, size_t p, const rows *built, size_t b) {
    if (form.has_intervals && (built->lows[b] > probe->highs[p] || built->highs[b] < probe->lows[p])) return false;
    if (probe->nulls[p] || built->nulls[b]) return form.null_safe && probe->nulls[p] && built->nulls[b];
    return probe->keys[p] == built->keys[b];
}

/* Adds up a hash of each pair that the relation gives, so that a missing, extra or repeated one shows. */
static uint64_t digest_pairs(fixture *test, const bcj_relation *relation, const rows *probe) {
    bcj_error err;
    bcj_prober *prober;
    ASSERT_OK(bcj_prober_new(relation, &test->budget, &prober, &err), &err);
    uint32_t entries[N_PROBES + BCJ_PADDING], probe_rows[BCJ_BATCH_ROWS + BCJ_PADDING],
        build_rows[BCJ_BATCH_ROWS + BCJ_PADDING];
    CU_ASSERT_FATAL(bcj_prober_find(prober, 0, probe->columns, N_PROBES, &test->arena, entries));
    CU_ASSERT_FATAL(bcj_prober_begin(prober, (const uint32_t *[]){entries}, &probe->columns[LOW], &probe->columns[HIGH],
                                     N_PROBES, &test->arena));
    uint64_t digest = 0;
    for (uint32_t n; (n = bcj_prober_next(prober, NULL, probe_rows, build_rows));) {
        bcj_vector ids, names;
        CU_ASSERT_FATAL(bcj_relation_read(relation, ID, build_rows, NULL, n, &test->arena, &ids));
        CU_ASSERT_FATAL(bcj_relation_read(relation, NAME, build_rows, NULL, n, &test->arena, &names));
        for (uint32_t i = 0; i < n; i++) {
            int64_t id = (int64_t)bcj_vector_value(&ids, i).integer;
            bool has_its_name = bcj_string_equal(bcj_vector_value(&names, i).string, text_of(&test->arena, id % 300));
            digest += bcj_hash_combine(probe_rows[i], (uint64_t)id) + !has_its_name;
        }
    }
    bcj_prober_free(prober);
    return digest;
}

static void check(shape form) {
    fixture test = {.shape = form};
    test.arena.budget = &test.budget;
    rows built = make_rows(&test, form.n_rows, false, 1), probe = make_rows(&test, N_PROBES, true, 2);
    build(&test, &built);
    /* The image is probed at another address, as it is on another rank. */
    size_t size_bytes = bcj_relation_inspect(test.image).size_bytes;
    uint8_t *copy = memcpy(bcj_arena_vector(&test.arena, size_bytes, 1), test.image, size_bytes);
    memset(test.image, 0xab, size_bytes);
    bcj_error err;
    bcj_relation *relation;
    ASSERT_OK(bcj_relation_open(copy, true, &test.budget, &relation, &err), &err);
    CU_ASSERT_STRING_EQUAL(bcj_relation_describe(relation)->index_name, form.index_name);
    uint64_t expected = 0;
    for (size_t p = 0; p < N_PROBES; p++)
        for (size_t b = 0; b < form.n_rows; b++)
            expected += is_match(form, &probe, p, &built, b) ? bcj_hash_combine(p, b) : 0;
    CU_ASSERT_EQUAL(digest_pairs(&test, relation, &probe), expected);
    CU_ASSERT_EQUAL(expected == 0, form.n_rows == 0);
    bcj_relation_close(relation);
    bcj_free(test.image);
    for (size_t c = 0; c < MAX_CHUNKS; c++) bcj_buffer_free(&test.chunks[c]);
    bcj_arena_free(&test.arena);
    CU_ASSERT_EQUAL(test.budget.used_bytes, 0);
}

TEST(relation, fits_its_keys) {
    check((shape){.n_rows = 5000, .stride = 1, .index_name = "array"});
    check((shape){.n_rows = 5000, .stride = 7, .index_name = "bitmap"});
    check((shape){.n_rows = 5000, .stride = 100003, .index_name = "hash table"});
    check((shape){.n_rows = 5000, .stride = UINT64_C(1) << 32, .index_name = "hash table"});
    check((shape){.n_rows = 5000, .stride = UINT64_C(0x9e3779b97f4a7c15), .index_name = "hash table"});
    check((shape){.n_rows = 40000, .stride = 1, .is_text = true, .index_name = "hash table"});
    check((shape){.n_rows = 40000, .stride = UINT64_C(1) << 20, .index_name = "hash table"});
    check((shape){.n_rows = 500, .stride = 1, .is_text = true, .index_name = "array"});
    check((shape){.n_rows = 0, .stride = 1, .index_name = "bitmap"});
}

TEST(relation, lists_duplicates_and_nulls) {
    for (int flags = 0; flags < 8; flags++) {
        shape form = {.n_rows = 6000,
                      .n_keys = flags & 4 ? 40 : 5000,
                      .has_nulls = true,
                      .null_safe = flags & 1,
                      .is_text = flags & 2};
        form.stride = UINT64_C(1) << 40, form.index_name = form.is_text ? "array" : "hash table";
        check(form);
        form.merges = true, form.index_name = "sorted keys";
        check(form);
    }
    check((shape){.n_rows = 40000,
                  .n_keys = 90000,
                  .stride = 1,
                  .is_text = true,
                  .has_nulls = true,
                  .null_safe = true,
                  .index_name = "hash table"});
    check((shape){
        .n_rows = 6000, .n_keys = 900, .stride = 3, .has_nulls = true, .null_safe = true, .index_name = "bitmap"});
}

TEST(relation, finds_overlapping_intervals) {
    check((shape){.n_rows = 3000, .n_keys = 1, .stride = 0, .has_intervals = true, .index_name = "interval index"});
    check((shape){.n_rows = 9000,
                  .n_keys = 30,
                  .stride = 1,
                  .has_nulls = true,
                  .has_intervals = true,
                  .index_name = "interval index"});
}

/* Words that stray from their neighbours, and the 0 of a key that cannot match, are among them. */
TEST(relation, bitmaps_test_close_and_scattered_words) {
    enum { N_CELLS = 4000, N_WORDS = 32 * N_CELLS };
    static uint32_t bits[N_CELLS], words[BCJ_BATCH_ROWS];
    static uint64_t cells[N_CELLS + BCJ_PADDING / sizeof(uint64_t)];
    uint8_t flags[BCJ_BATCH_ROWS + 1];
    uint64_t seed = 4;
    for (size_t c = 0; c < N_CELLS; c++) bits[c] = (uint32_t)test_random(&seed) << (c == 0);
    bcj_bitmap_rank(bits, N_CELLS, 0, cells);
    for (uint32_t round = 0; round < 300; round++) {
        uint32_t n = 1 + (uint32_t)(test_random(&seed) % BCJ_BATCH_ROWS), word = N_WORDS - 1, n_wrong = 0;
        for (uint32_t i = n; i-- > 0; word -= (uint32_t)(test_random(&seed) % (2 + round % 16))) words[i] = word;
        for (uint32_t i = 0; i < round % 5 * (round % 7 ? 2 : n); i++)
            words[test_random(&seed) % n] = (uint32_t)(i % 2 * test_random(&seed) % N_WORDS);
        flags[n] = 7;
        bcj_bitmap_test(&(bcj_image_index){.max_word = N_WORDS - 1}, cells, words, n, flags);
        for (uint32_t i = 0; i < n; i++) n_wrong += flags[i] != (bits[words[i] / 32] >> words[i] % 32 & 1);
        CU_ASSERT_FATAL(n_wrong == 0 && flags[n] == 7);
    }
}
