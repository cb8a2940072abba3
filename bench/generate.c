/* bcjoin-generate: a fact table and a dimension table to join. Each value is a hash of the seed and its row's number,
 * so the data is the same however many ranks and threads write it. */
#include <argp.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "exchange/job.h"
#include "exchange/launch.h"
#include "format/output.h"

#define ROWS_PER_PART 1000000
#define MAX_ROWS 1e14
#define MAX_COLUMNS 5
#define TEXT_BYTES 32
#define FIRST_DAY 19723 /* 2024-01-01 */

typedef enum { KEYS_DENSE, KEYS_SPARSE, KEYS_STRING } key_style;

typedef struct {
    uint64_t n_fact_rows, n_dimension_rows, seed;
    key_style keys;
    double skew, match_rate;
    bcj_format format;
    const char *folder;
} recipe;

typedef struct {
    const recipe *recipe;
    const char *name;
    uint64_t n_rows;
    bcj_schema schema;
    /* Stores a row's values at `at` in each column, and its strings in `text`, which has room for two. */
    void (*make_row)(const recipe *recipe, uint64_t row, void *const *columns, size_t at, char *text);
    const bcj_team *team;
    bcj_output *output;
} table;

static uint64_t draw(const recipe *recipe, uint64_t row, unsigned purpose) {
    return bcj_hash_combine(recipe->seed * 16 + purpose, row);
}

static bool happens(double chance, uint64_t random) { return (double)(random >> 11) < chance * 0x1p53; }

static uint64_t below(uint64_t n, uint64_t random) { return (uint64_t)((bcj_uint128)random * n >> 64); }

static bcj_string spell(char *text, const char *prefix, uint64_t number) {
    char *end = stpcpy(text, prefix);
    for (int shift = 60; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[number >> shift & 15];
    return (bcj_string){text, (size_t)(end - text)};
}

static void store_key(const recipe *recipe, uint64_t store, void *column, size_t at, char *text) {
    uint64_t key = recipe->keys == KEYS_DENSE ? store + 1 : bcj_hash_word(store + 1);
    if (recipe->keys == KEYS_STRING) ((bcj_string *)column)[at] = spell(text, "store-", key);
    else ((uint64_t *)column)[at] = key;
}

static void make_sale(const recipe *recipe, uint64_t row, void *const *columns, size_t at, char *text) {
    uint64_t store = below(recipe->n_dimension_rows, draw(recipe, row, 0));
    if (!happens(recipe->match_rate, draw(recipe, row, 1))) store += recipe->n_dimension_rows;
    else if (happens(recipe->skew, draw(recipe, row, 2))) store = 0;
    ((uint64_t *)columns[0])[at] = row + 1;
    store_key(recipe, store, columns[1], at, text);
    ((int32_t *)columns[2])[at] = 1 + (int32_t)below(20, draw(recipe, row, 3));
    ((int64_t *)columns[3])[at] = 100 + (int64_t)below(50000, draw(recipe, row, 4));
    ((int32_t *)columns[4])[at] = FIRST_DAY + (int32_t)below(366, draw(recipe, row, 5));
}

static void make_store(const recipe *recipe, uint64_t row, void *const *columns, size_t at, char *text) {
    /* Strings may be read past their ends, so there is a spare entry. */
    static const char regions[7][TEXT_BYTES] = {"Africa",        "Asia",    "Europe",
                                                "North America", "Oceania", "South America"};
    const char *region = regions[below(BCJ_COUNT(regions) - 1, draw(recipe, row, 6))];
    store_key(recipe, row, columns[0], at, text);
    ((bcj_string *)columns[1])[at] = spell(text + TEXT_BYTES, "Store ", draw(recipe, row, 7));
    ((bcj_string *)columns[2])[at] = (bcj_string){region, strlen(region)};
    ((int32_t *)columns[3])[at] = 50 + (int32_t)below(5000, draw(recipe, row, 8));
}

static bcj_status add_batch(const table *table, uint64_t first_row, uint32_t n_rows, bcj_encoder *encoder,
                            bcj_arena *scratch, bcj_error *err) {
    void *columns[MAX_COLUMNS];
    bcj_vector vectors[MAX_COLUMNS];
    char *text = bcj_arena_vector(scratch, n_rows, (size_t)2 * TEXT_BYTES);
    for (uint32_t i = 0; i < table->schema.n_fields; i++) {
        bcj_layout layout = bcj_type_layout(table->schema.fields[i].type);
        columns[i] = bcj_arena_vector(scratch, n_rows, bcj_layout_width(layout));
        if (!text || !columns[i]) return bcj_fail_memory(err);
        vectors[i] = (bcj_vector){.layout = layout, .values = columns[i]};
    }
    for (size_t i = 0; i < n_rows; i++)
        table->make_row(table->recipe, first_row + i, columns, i, text + i * 2 * TEXT_BYTES);
    return bcj_encoder_add(encoder, &(bcj_batch){n_rows, table->schema.n_fields, vectors}, scratch, err);
}

static bcj_status fill_part(const table *table, uint64_t number, bcj_part *part, bcj_encoder *encoder,
                            bcj_arena *scratch, bcj_error *err) {
    uint64_t end = BCJ_MIN((number + 1) * ROWS_PER_PART, table->n_rows);
    for (uint64_t row = number * ROWS_PER_PART; row < end; row += BCJ_BATCH_ROWS) {
        bcj_arena_reset(scratch);
        BCJ_TRY(add_batch(table, row, (uint32_t)BCJ_MIN(BCJ_BATCH_ROWS, end - row), encoder, scratch, err));
        if (row + BCJ_BATCH_ROWS < end && !bcj_encoder_is_full(encoder)) continue;
        bcj_piece piece;
        BCJ_TRY(bcj_encoder_take(encoder, &piece, err));
        BCJ_TRY(bcj_part_add(part, &piece, err));
    }
    return bcj_part_finish(part, err);
}

static bcj_status write_parts(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    (void)thread;
    const table *table = context;
    bcj_budget *budget = table->team->budget;
    bcj_arena scratch = {.budget = budget};
    bcj_encoder *encoder = NULL;
    size_t max_bytes = budget->limit_bytes / bcj_pool_n_threads(table->team->pool) / 4;
    bcj_status st = bcj_encoder_new(&bcj_output_describe(table->output)->spec->options, table->schema, max_bytes,
                                    budget, &encoder, err);
    for (uint64_t number; st == BCJ_OK && bcj_job_next(job, &number);) {
        bcj_part *part = NULL;
        st = bcj_part_open(table->output, number, &part, err);
        if (st == BCJ_OK) st = fill_part(table, number, part, encoder, &scratch, err);
        bcj_part_free(part);
    }
    bcj_encoder_free(encoder);
    bcj_arena_free(&scratch);
    return st;
}

static bcj_status write_table(bcj_cluster *cluster, table *table, bcj_error *err) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s/", table->recipe->folder, table->name) >= (int)sizeof path)
        return bcj_fail(err, "the folder's path is too long");
    table->team = bcj_cluster_team(cluster);
    bcj_output_spec place = {.path = path,
                             .options = bcj_write_options_of(table->recipe->format),
                             .mode = BCJ_OUTPUT_REPLACE,
                             .schema = table->schema};
    BCJ_TRY(bcj_output_open(&place, table->team, &table->output, err));
    bcj_job_spec job = {
        .n_morsels = bcj_divide_up(table->n_rows, ROWS_PER_PART), .context = table, .work = write_parts};
    return bcj_output_close(table->output, bcj_job_run(cluster, BCJ_OK, &job, err), err);
}

static bcj_status write_tables(bcj_cluster *cluster, const recipe *recipe, bcj_error *err) {
    bcj_field key = {"store_id", bcj_type_of(recipe->keys == KEYS_STRING ? BCJ_STRING : BCJ_BIGINT)};
    const bcj_field sale[] = {{"sale_id", bcj_type_of(BCJ_BIGINT)},
                              key,
                              {"quantity", bcj_type_of(BCJ_INT)},
                              {"amount", bcj_type_decimal(12, 2)},
                              {"day", bcj_type_of(BCJ_DATE)}};
    const bcj_field store[] = {key,
                               {"name", bcj_type_of(BCJ_STRING)},
                               {"region", bcj_type_of(BCJ_STRING)},
                               {"floor_area", bcj_type_of(BCJ_INT)}};
    table sales = {recipe, "sales", recipe->n_fact_rows, {BCJ_COUNT(sale), sale}, .make_row = make_sale};
    table stores = {recipe, "stores", recipe->n_dimension_rows, {BCJ_COUNT(store), store}, .make_row = make_store};
    BCJ_TRY(write_table(cluster, &stores, err));
    return write_table(cluster, &sales, err);
}

enum { FACT_ROWS = 256, DIMENSION_ROWS, KEYS, SKEW, MATCH_RATE, FORMAT, SEED };

static const struct argp_option options[] = {
    {"fact-rows", FACT_ROWS, "N", 0, "Rows of sales; k, m and g are powers of 1,000 (default 10m)", 0},
    {"dimension-rows", DIMENSION_ROWS, "N", 0, "Rows of stores (default 100k)", 0},
    {"keys", KEYS, "STYLE", 0, "dense (1, 2, 3 ...; the default), sparse (64 random bits) or string", 0},
    {"skew", SKEW, "SHARE", 0, "Share of the matching sales that go to one store (default 0)", 0},
    {"match-rate", MATCH_RATE, "SHARE", 0, "Share of the sales whose store exists (default 1)", 0},
    {"format", FORMAT, "FORMAT", 0, "parquet (the default) or csv", 0},
    {"seed", SEED, "N", 0, "Picks other values (default 0)", 0},
    {0}};

static double parse_number(struct argp_state *state, const char *text, double least, double most) {
    char *end;
    double number = strtod(text, &end);
    const char *units = "kmg", *unit = end > text && *end ? strchr(units, *end | 0x20) : NULL;
    for (const char *power = units; unit && power <= unit; power++) number *= 1000;
    if (end == text || end[unit != NULL] || !(number >= least && number <= most))
        argp_error(state, "\"%s\" is not a number from %g to %g", text, least, most);
    return number;
}

static int parse_choice(struct argp_state *state, const char *text, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (!strcmp(text, choices[i])) return i;
    argp_error(state, "\"%s\" is not one of the choices", text);
    return 0;
}

static error_t parse_option(int option, char *text, struct argp_state *state) {
    static const char *const styles[] = {"dense", "sparse", "string", NULL}, *const formats[] = {"parquet", "csv",
                                                                                                 NULL};
    recipe *recipe = state->input;
    switch (option) {
    case FACT_ROWS: recipe->n_fact_rows = (uint64_t)(parse_number(state, text, 0, MAX_ROWS) + 1e-3); break;
    case DIMENSION_ROWS: recipe->n_dimension_rows = (uint64_t)(parse_number(state, text, 1, MAX_ROWS) + 1e-3); break;
    case SEED: recipe->seed = (uint64_t)parse_number(state, text, 0, MAX_ROWS); break;
    case SKEW: recipe->skew = parse_number(state, text, 0, 1); break;
    case MATCH_RATE: recipe->match_rate = parse_number(state, text, 0, 1); break;
    case KEYS: recipe->keys = (key_style)parse_choice(state, text, styles); break;
    case FORMAT: recipe->format = parse_choice(state, text, formats) ? BCJ_FORMAT_CSV : BCJ_FORMAT_PARQUET; break;
    case ARGP_KEY_ARG:
        if (recipe->folder || !*text) argp_usage(state);
        recipe->folder = text;
        break;
    case ARGP_KEY_NO_ARGS: argp_usage(state); break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

int main(int argc, char **argv) {
    static const struct argp parser = {
        options, parse_option, "FOLDER",
        .doc = "Writes FOLDER/sales/ and FOLDER/stores/, which join on store_id, replacing earlier ones. "
               "Runs alone, or under mpirun or srun."};
    recipe recipe = {10000000, 100000, .match_rate = 1, .format = BCJ_FORMAT_PARQUET};
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &recipe);

    bcj_launch launch;
    bcj_cluster *cluster = NULL;
    bcj_error err;
    bcj_status st = bcj_launch_begin(&launch, &err);
    bcj_cluster_options wanted = {.communicator = launch.communicator, .may_widen_binding = true};
    if (st == BCJ_OK) st = bcj_cluster_open(&wanted, &cluster, &err);
    if (st == BCJ_OK) st = write_tables(cluster, &recipe, &err);
    bool is_broken = cluster && bcj_cluster_is_broken(cluster);
    if (st != BCJ_OK && (launch.is_driver || is_broken)) {
        fprintf(stderr, "bcjoin-generate: %s\n", err.message);
        if (*err.hint) fprintf(stderr, "hint: %s\n", err.hint);
    }
    if (is_broken) bcj_launch_abort(&launch, EXIT_FAILURE);
    bcj_cluster_close(cluster);
    bcj_launch_end(&launch);
    return st == BCJ_OK ? EXIT_SUCCESS : st == BCJ_USAGE ? 2 : EXIT_FAILURE;
}
