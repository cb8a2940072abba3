/* The floor under a query's time: reading, and decompressing, the columns that it names, on every core.
 *
 * usage: bench-floor SQL PATH...
 * A column counts if its name is a word of the SQL, and all of the first table's do if the SQL selects ".*". */
#include <ctype.h>
#include <stdio.h>

#include "exchange/cluster.h"
#include "format/reader.h"

#define MAX_THREADS 1024

typedef struct {
    bcj_table *table;
    bcj_budget *budget;
    bcj_scan scan;
    bcj_reader *readers[MAX_THREADS];
} reading;

static bool is_name_part(char c) { return isalnum((unsigned char)c) || c == '_'; }

static bool is_word_of(const char *sql, const char *name) {
    for (const char *at = sql; (at = strstr(at, name)); at++)
        if ((at == sql || !is_name_part(at[-1])) && !is_name_part(at[strlen(name)])) return true;
    return false;
}

/* Asking for one row of each batch brings in every page, and decodes next to nothing. Text is only split. */
static bcj_status read_morsel(void *context, size_t morsel, unsigned thread, bcj_error *err) {
    reading *run = context;
    bcj_reader **reader = &run->readers[thread];
    if (!*reader) BCJ_TRY(bcj_reader_new(run->table, &run->scan, run->budget, reader, err));
    bcj_arena scratch = {.budget = run->budget};
    bcj_status st = bcj_reader_start(*reader, morsel, 0, 1, err);
    for (uint32_t n_rows; st == BCJ_OK && (st = bcj_reader_next(*reader, &n_rows, err)) == BCJ_OK && n_rows;) {
        bcj_vector vector;
        for (uint32_t c = 0; st == BCJ_OK && c < run->scan.n_columns; c++)
            st = bcj_reader_column(*reader, c, bcj_rows_zero(), 1, &scratch, &vector, err);
        bcj_arena_reset(&scratch);
    }
    bcj_arena_free(&scratch);
    return st;
}

static bcj_status read_table(const bcj_team *team, const char *path, const char *sql, bool is_whole, bcj_error *err) {
    static uint32_t columns[BCJ_MAX_COLUMNS];
    reading run = {.budget = team->budget, .scan.columns = columns};
    BCJ_TRY(bcj_table_open(&(bcj_table_spec){.name = path, .path = path}, team, &run.table, err));
    const bcj_table_info *info = bcj_table_describe(run.table);
    for (uint32_t c = 0; info->format == BCJ_FORMAT_PARQUET && c < info->schema.n_fields; c++)
        if (is_whole || is_word_of(sql, info->schema.fields[c].name)) columns[run.scan.n_columns++] = c;
    bcj_status st = bcj_pool_for_each(team->pool, info->n_morsels, read_morsel, &run, err);
    for (size_t t = 0; t < MAX_THREADS; t++) bcj_reader_free(run.readers[t]);
    bcj_table_close(run.table);
    return st;
}

int main(int argc, char **argv) {
    bcj_error err;
    bcj_cluster *cluster = NULL;
    bcj_status st = argc > 2 ? bcj_cluster_open(&(bcj_cluster_options){0}, &cluster, &err)
                             : bcj_fail(&err, "usage: bench-floor SQL PATH...");
    if (st == BCJ_OK && bcj_pool_n_threads(bcj_cluster_team(cluster)->pool) > MAX_THREADS)
        st = bcj_fail(&err, "more than %d threads", MAX_THREADS);
    for (int a = 2; st == BCJ_OK && a < argc; a++)
        st = read_table(bcj_cluster_team(cluster), argv[a], argv[1], a == 2 && strstr(argv[1], ".*"), &err);
    if (st != BCJ_OK) fprintf(stderr, "%s\n", err.message);
    bcj_cluster_close(cluster);
    return st != BCJ_OK;
}
