/* From a syntax tree to a physical plan, in two steps: list the tables that a query reads, which the session opens,
 * then plan. Neither step communicates or reads a file, and both give the same result on every rank. They guard the
 * arena themselves, and what they return lives in it. */
#ifndef BCJ_PLAN_PLAN_H
#define BCJ_PLAN_PLAN_H

#include "exec/exec.h"
#include "plan/syntax.h"

/* What a name stands for: the first of these that is set. All are NULL for a table that is not open yet. */
typedef struct {
    bcj_dataset *dataset;
    const bcj_query *view;
    bcj_table *table;
} bcj_catalog_entry;

typedef struct {
    void *context;
    /* A name that is BCJ_FORMAT_AUTO, or else the path in parquet.`path` or csv.`path`. False if it is unknown. */
    bool (*find)(void *context, const char *name, bcj_format format, bcj_catalog_entry *out);
    /* The names, to suggest one; NULL past the last. */
    const char *(*name_at)(void *context, size_t index);
} bcj_catalog;

typedef struct {
    const char *name; /* with `format`, as bcj_catalog.find takes them */
    bcj_format format;
    bcj_span span;
} bcj_reference;

typedef struct {
    uint32_t n;
    const bcj_reference *items;
} bcj_references;

/* The tables, datasets and paths that `query` reads, through views, each once and in a fixed order. An unknown name,
 * or a view that refers to itself, is an error. Paths are not looked up. */
BCJ_NODISCARD bcj_status bcj_query_references(bcj_arena *arena, const bcj_query *query, const bcj_catalog *catalog,
                                              bcj_references *out, bcj_error *err);

typedef enum { BCJ_EXPLAIN_PLAIN, BCJ_EXPLAIN_EXTENDED, BCJ_EXPLAIN_COST, BCJ_EXPLAIN_ANALYZE } bcj_explain_mode;

typedef struct {
    const bcj_catalog *catalog; /* every reference is open */
    bcj_join_settings settings;
    bcj_sql_settings sql;
    uint32_t n_ranks;
    int64_t now_micros;             /* for current_timestamp(): since 1970, and the same on every rank */
    uint64_t broadcast_limit_bytes; /* about what a relation may take: the memory fraction of the least node's limit */
    const bcj_warnings *warnings;   /* about hints and all-pairs loops; NULL for none, as when binding again */
    bool will_run;                  /* false for DESCRIBE and for EXPLAIN without ANALYZE */
    bool only_binds;                /* for the schema alone: the plan has no root */
    bool keep_logical_plans;        /* for EXPLAIN EXTENDED */
} bcj_plan_options;

typedef struct {
    bcj_plan plan;
    bcj_profile profile;     /* for a run to fill in */
    const bool *is_nullable; /* per column of the result, as Spark reports it */
    bcj_terms lineage;       /* of those columns, for a BCJ_QUERY_RECALL */
    uint32_t n_joins;
    const bcj_node *const *joins; /* children before parents, left before right: the order of the metrics */
    const struct bcj_plan_notes *notes;
    uint64_t clock_hash; /* of the present date or time, if the query asks for either */
} bcj_planned;

BCJ_NODISCARD bcj_status bcj_query_plan(bcj_arena *arena, const bcj_query *query, const bcj_plan_options *options,
                                        bcj_planned *out, bcj_error *err);

/* Appends lines of text. ANALYZE shows what the run left in the profile. */
void bcj_plan_explain(const bcj_planned *planned, bcj_explain_mode mode, bcj_buffer *out);
/* Appends one operator's line of that text, with no figures and no line end. Its first word is the operator. */
void bcj_plan_explain_node(const bcj_planned *planned, const bcj_node *node, bcj_buffer *out);

#endif
