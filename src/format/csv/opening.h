/* The first lines of a CSV file, from which its separator and its header are told. */
#ifndef BCJ_FORMAT_CSV_OPENING_H
#define BCJ_FORMAT_CSV_OPENING_H

#include "format/csv/head.h"

#define BCJ_CSV_OPENING_LINES 64
#define BCJ_CSV_TOP_LINES 8
#define BCJ_CSV_JUDGED_FIELDS 64

/* A row that is not blank. The masks have a bit for each of its first fields. */
typedef struct {
    uint32_t start;
    bcj_csv_row row;
    bool follows_blank;
    bool is_prose;    /* its first cell is more like a title than a name or a key */
    uint64_t hash;    /* as of a header; 0 if it has numbers or dates */
    uint64_t series;  /* of that cell, in case it is a code */
    bool is_labelled; /* its first cell ends in a colon */
    bool has_title_words;
    bool has_padding, lacks_padding; /* a field after the first starts with a space; with neither that nor a quote */
    uint64_t filled, missing;
    uint64_t coded, spaced, capitalised; /* with a digit or @, a space, a capital */
    uint64_t names;               /* that end in a word which often names a column; only where a header could be */
    uint64_t words, placeholders; /* some words stand for a missing value, such as "unknown" */
    uint64_t numbers, periods;    /* some numbers name columns: years and months */
    uint64_t moments;             /* dates, times and booleans */
} bcj_csv_line;

/* The first lines as one separator splits them. */
typedef struct {
    bcj_csv_layout layout; /* n_fields is that of the table's rows */
    bcj_csv_line lines[BCJ_CSV_OPENING_LINES];
    uint32_t n_lines, n_agreeing;
} bcj_csv_reading;

typedef struct {
    bcj_csv_file file;
    bcj_arena *arena;
    const char *text;
    uint32_t start, size;
    bool has_ended;
    bcj_csv_reading best;
    bcj_csv_head *out;
} bcj_csv_opening;

/* opening.c */

/* Splits the text into `best`, and sets the file's layout. `stated` is empty unless the separator is known. */
void bcj_csv_choose_separator(bcj_csv_opening *h, bcj_string stated);
/* Field `i` of the row at `start`, whose fields end at `ends`. */
bcj_csv_field bcj_csv_opening_field(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i);
/* Without its line end. */
bcj_string bcj_csv_opening_text(const bcj_csv_opening *h, const bcj_csv_line *line);
uint64_t bcj_csv_opening_line_number(const bcj_csv_opening *h, uint32_t at);
/* Completes an error about the text at `at`. */
bcj_status bcj_csv_opening_blame(const bcj_csv_opening *h, uint32_t at, bcj_error *err);

/* titles.c. Lines are counted as in `best`. */

/* Names, above a column that holds only numbers or dates. */
bool bcj_csv_is_evident_header(const bcj_csv_opening *h, uint32_t at);
/* Whether some of its cells are like those below them. */
bool bcj_csv_looks_like_data(const bcj_csv_opening *h, uint32_t at);
/* The first line that is no title; an error if that is in doubt. */
BCJ_NODISCARD bcj_status bcj_csv_find_header(const bcj_csv_opening *h, uint32_t *header, bcj_error *err);
/* Refuses a line below the header that holds units, labels or other names. */
BCJ_NODISCARD bcj_status bcj_csv_check_second_header(const bcj_csv_opening *h, uint32_t header, bcj_error *err);

#endif
