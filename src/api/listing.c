#include "api/listing.h"

#include "api/actions.h"
#include "api/catalog.h"
#include "api/definition.h"
#include "api/session.h"

#define MAX_COLUMNS 3

/* Its rows are the driver's. A failure waits until the end, where the ranks agree on it. */
typedef struct {
    bcj_df *df;
    bcj_status status;
    bcj_error *err;
    bcj_arena scratch;
    uint32_t n_rows, n_columns;
    bcj_string *cells[MAX_COLUMNS];
    uint8_t *nulls[MAX_COLUMNS];
} listing;

static listing begin(bcj_session *session, const char *const *names, uint32_t n_columns, size_t n_rows,
                     bcj_error *err) {
    bcj_field fields[MAX_COLUMNS];
    for (uint32_t i = 0; i < n_columns; i++) fields[i] = (bcj_field){names[i], bcj_type_of(BCJ_STRING)};
    listing list = {.df = bcj_df_of_rows(session, "listing", (bcj_schema){n_columns, fields}),
                    .err = err,
                    .scratch.budget = session->team->budget,
                    .n_columns = n_columns};
    list.df->is_unmetered = true;
    list.status = bcj_df_check(list.df, err);
    for (uint32_t i = 0; i < n_columns; i++) {
        list.cells[i] = BCJ_ARENA_NEW(&list.scratch, bcj_string, n_rows);
        list.nulls[i] = BCJ_ARENA_NEW(&list.scratch, uint8_t, n_rows);
        if (!list.cells[i] || !list.nulls[i]) list.status = bcj_fail_memory(err);
    }
    return list;
}

static void add_row(listing *list, const char *const row[MAX_COLUMNS]) {
    for (uint32_t i = 0; i < list->n_columns && list->status == BCJ_OK; i++) {
        size_t size = row[i] ? strlen(row[i]) : 0;
        const char *copy = bcj_arena_copy(&list->scratch, row[i], size);
        if (!copy) list->status = bcj_fail_memory(list->err);
        list->cells[i][list->n_rows] = (bcj_string){copy, size};
        list->nulls[i][list->n_rows] = !row[i];
    }
    list->n_rows++;
}

static bcj_status finish(listing *list, bcj_session *session) {
    uint32_t n_rows = session->team->rank == 0 ? list->n_rows : 0;
    for (uint32_t first = 0; first < n_rows && list->status == BCJ_OK; first += BCJ_BATCH_ROWS) {
        bcj_vector columns[MAX_COLUMNS];
        for (uint32_t i = 0; i < list->n_columns; i++)
            columns[i] = (bcj_vector){BCJ_LAYOUT_BYTES, .nulls = list->nulls[i] + first, list->cells[i] + first};
        bcj_batch batch = {BCJ_MIN(n_rows - first, BCJ_BATCH_ROWS), list->n_columns, columns};
        list->status = bcj_dataset_add(list->df->dataset, &batch, list->err);
    }
    bcj_arena_free(&list->scratch);
    BCJ_TRY(bcj_agree(session->team, list->status, list->err));
    return bcj_dataset_seal(list->df->dataset, session->cluster, BCJ_OK, list->err);
}

static size_t count_texts(const bcj_buffer *texts) {
    size_t n = 0;
    for (size_t at = 0; at < texts->size; at++) n += !texts->data[at];
    return n;
}

/* The columns after the first `n_given` are empty. */
static void add_cells(listing *list, const bcj_buffer *cells, uint32_t n_given) {
    if (cells->failed) list->status = bcj_fail_memory(list->err);
    const char *row[MAX_COLUMNS] = {"", "", ""};
    for (size_t at = 0, n = 0; !cells->failed && at < cells->size; n++) {
        row[n % n_given] = (const char *)cells->data + at;
        at += strlen(row[n % n_given]) + 1;
        if (n % n_given == n_given - 1) add_row(list, row);
    }
}

bcj_df *bcj_list_cells(bcj_session *session, const char *const *names, uint32_t n_columns, const bcj_buffer *cells) {
    bcj_error err;
    listing list = begin(session, names, n_columns, count_texts(cells) / n_columns, &err);
    add_cells(&list, cells, n_columns);
    return bcj_df_or_failure(session, list.df, finish(&list, session), &err);
}

/* As Spark's DESCRIBE spells it: in lower case, but for the names of a struct's fields. */
static void print_type(bcj_type type, bcj_buffer *out) {
    size_t start = out->size;
    if (!bcj_type_is_nested(type)) {
        bcj_type_print(type, out);
        for (size_t i = start; i < out->size; i++)
            if (out->data[i] >= 'A' && out->data[i] <= 'Z') out->data[i] += 'a' - 'A';
        return;
    }
    bcj_buffer_add_text(out, type.kind == BCJ_LIST ? "array<" : type.kind == BCJ_MAP ? "map<" : "struct<");
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (i) bcj_buffer_add_byte(out, ',');
        if (type.kind == BCJ_STRUCT) bcj_buffer_printf(out, "%s:", type.fields[i].name);
        print_type(type.fields[i].type, out);
    }
    bcj_buffer_add_byte(out, '>');
}

typedef struct {
    bcj_list_depth depth;
    bcj_df *rows;
} describing;

/* Of the table that the frame is, if it is one. */
static uint32_t count_partition_columns(const bcj_df *df) {
    const bcj_df *named = df->node.kind == BCJ_QUERY_TABLE ? bcj_view_find(df->session, df->node.name) : NULL;
    return named && named->table ? named->table->partition_by.n : 0;
}

static void add_columns(listing *list, const bcj_field *fields, uint32_t n) {
    bcj_buffer type = {.budget = list->scratch.budget};
    for (uint32_t i = 0; i < n; i++) {
        type.size = 0;
        print_type(fields[i].type, &type);
        add_row(list, (const char *[MAX_COLUMNS]){fields[i].name, bcj_buffer_text(&type)});
    }
    if (type.failed) list->status = bcj_fail_memory(list->err);
    bcj_buffer_free(&type);
}

static bcj_status attempt_describe(bcj_execution *execution, void *context, bcj_error *err) {
    static const char heading[] = "\0\0# Detailed Table Information\0";
    describing *work = context;
    bcj_schema schema = execution->planned.plan.schema;
    bcj_buffer details = {.budget = execution->arena.budget};
    for (uint32_t i = 0; work->depth == BCJ_LIST_DETAILS && i < execution->n_tables; i++) {
        bcj_buffer_add(&details, heading, sizeof heading);
        bcj_table_details(execution->tables[i], &details);
    }
    bool has_types = work->depth != BCJ_LIST_NAMES;
    uint32_t n_keys = has_types ? BCJ_MIN(count_partition_columns(execution->df), schema.n_fields) : 0;
    listing list = begin(execution->session, (const char *[]){"col_name", "data_type", "comment"}, has_types ? 3 : 1,
                         schema.n_fields + 2 + n_keys + count_texts(&details) / 2, err);
    work->rows = list.df;
    add_columns(&list, schema.fields, schema.n_fields);
    if (n_keys) {
        add_row(&list, (const char *[]){"# Partition Information", "", ""});
        add_row(&list, (const char *[]){"# col_name", "data_type", "comment"});
        add_columns(&list, schema.fields + schema.n_fields - n_keys, n_keys);
    }
    add_cells(&list, &details, 2);
    bcj_buffer_free(&details);
    return finish(&list, execution->session);
}

bcj_df *bcj_list_columns(bcj_df *df, bcj_list_depth depth) {
    bcj_error err;
    describing work = {depth, NULL};
    bcj_action action = {.confirm_first = true, .attempt = attempt_describe, .context = &work};
    bcj_status st = bcj_action_perform(df, &action, &err);
    return bcj_df_or_failure(df->session, work.rows, st, &err);
}

bcj_df *bcj_list_settings(bcj_session *session, const char *key) {
    bcj_error err;
    size_t n_keys = 1;
    while (!key && bcj_settings_key(&session->settings, n_keys)) n_keys++;
    listing list = begin(session, (const char *[]){"key", "value"}, 2, n_keys, &err);
    for (size_t i = 0; i < n_keys; i++) {
        const char *name = key ? key : bcj_settings_key(&session->settings, i);
        const char *value = bcj_settings_get(&session->settings, name);
        add_row(&list, (const char *[MAX_COLUMNS]){name, value ? value : "<undefined>"});
    }
    return bcj_df_or_failure(session, list.df, finish(&list, session), &err);
}
