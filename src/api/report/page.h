/* What the report's sections share. */
#ifndef BCJ_API_REPORT_PAGE_H
#define BCJ_API_REPORT_PAGE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/duration.h"

/* Prints `markup` with each "{}" replaced by the next string, escaped. No text reaches the page in any other way. */
void bcj_page_print(FILE *out, const char *markup, ...);

/* 0 and "" for what is missing. */
double bcj_page_number(const json_t *object, const char *key);
const char *bcj_page_text(const json_t *object, const char *key);

/* "1,234,567", "7.4 MiB" and "35%". */
bcj_short_text bcj_page_count(double n);
bcj_short_text bcj_page_bytes(double size_bytes);
bcj_short_text bcj_page_percent(double part, double whole);

/* A figure over all ranks. */
typedef struct {
    double least, mean, most, total;
    const json_t *rank_with_most;
} bcj_spread;

bcj_spread bcj_page_spread(const json_t *run, const char *key);

void bcj_page_advice(FILE *out, const json_t *run);
void bcj_page_query(FILE *out, const json_t *query);
void bcj_page_timeline(FILE *out, const json_t *run);
void bcj_page_ranks(FILE *out, const json_t *run);

#define BCJ_COUNT_OF(object, key) (bcj_page_count(bcj_page_number(object, key)).text)
#define BCJ_BYTES_OF(object, key) (bcj_page_bytes(bcj_page_number(object, key)).text)
#define BCJ_SECONDS_OF(object, key) (bcj_seconds_text(bcj_page_number(object, key)).text)

#endif
