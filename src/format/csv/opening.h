/* The first lines of a CSV file, from which its separator and its header are told. */
#ifndef BCJ_FORMAT_CSV_OPENING_H
#define BCJ_FORMAT_CSV_OPENING_H

#include "format/csv/head.h"
#include "format/csv/split.h"

#define BCJ_CSV_OPENING_LINES 64
#define BCJ_CSV_JUDGED_FIELDS 64

/* A row that is not blank. The masks have a bit for each of its first fields. */
typedef struct {
    uint32_t start;
    bcj_csv_row row;
    bool follows_blank;
    bool is_prose;                   /* its first cell is more like a title or a label than a key */
    bool has_padding, lacks_padding; /* a field after the first starts with a space; with neither that nor a quote */
    uint64_t filled, worded, typed;  /* not empty; could be a name; a number, date or boolean */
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
    bool has_ended, is_separator_stated;
    bcj_csv_reading best;
    bcj_csv_head *out;
} bcj_csv_opening;

/* opening.c */

/* Splits the text into `best`, and sets the file's layout. `stated` is empty unless the separator is known. */
void bcj_csv_choose_separator(bcj_csv_opening *h, bcj_string stated);
/* Forgets all but the first lines, at least one, and judges those by themselves. */
void bcj_csv_opening_cut(bcj_csv_opening *h, uint32_t n_lines);
/* Field `i` of the row at `start`, whose fields end at `ends`. */
bcj_csv_field bcj_csv_opening_field(const bcj_csv_opening *h, uint32_t start, const uint32_t *ends, uint32_t i);

/* titles.c */

/* Names, above a column that holds only numbers or dates. */
bool bcj_csv_is_evident_header(const bcj_csv_reading *r, uint32_t at);
/* The first of `best`'s lines that is no title. It may cut the opening short. */
uint32_t bcj_csv_find_header(bcj_csv_opening *h);

#endif
