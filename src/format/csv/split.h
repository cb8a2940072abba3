/* Finds where fields end. The vector splitter takes the text that RFC 4180 describes; the scalar one takes any. */
#ifndef BCJ_FORMAT_CSV_SPLIT_H
#define BCJ_FORMAT_CSV_SPLIT_H

#include "format/lines/source.h"
#include "format/read_options.h"

/* How a repeat of the header is known. */
typedef struct {
    uint64_t hash;       /* 0 if such rows are data */
    uint32_t field;      /* the first that has a name, */
    uint32_t tail, mask; /* and the last bytes of that */
} bcj_csv_header_key;

/* What the head of a file says about the rest. */
typedef struct {
    uint64_t data_offset;
    uint32_t n_fields; /* in a row; 0 if the file has none at all */
    char separator[BCJ_MAX_SEPARATOR];
    uint8_t separator_size;
    bool is_padded;             /* a space follows each separator */
    bool has_closing_separator; /* the last field of each row is empty, and no column */
    bool quotes_needlessly;     /* so "" is how it spells a missing value */
    bool escapes_quotes;        /* with a backslash, as Spark does */
    bool has_evident_header;    /* names above numbers or dates */
    bool is_job_output;         /* so every line below the header is a row */
    uint64_t header_line;       /* 0 if there is no header */
    bcj_csv_header_key header_key;
} bcj_csv_layout;

BCJ_INLINE uint32_t bcj_csv_n_columns(const bcj_csv_layout *layout) {
    return layout->n_fields - layout->has_closing_separator;
}

/* An open file. All of it is borrowed. */
typedef struct {
    bcj_text_file text;
    const bcj_read_options *options;
    bcj_csv_layout layout;
} bcj_csv_file;

BCJ_INLINE int bcj_csv_escape(const bcj_csv_file *file) {
    return file->layout.escapes_quotes ? '\\' : file->options->dialect.escape;
}

/* Whether a file that is malformed without them may be taken to have Spark's escapes. */
BCJ_INLINE bool bcj_csv_may_escape(const bcj_read_options *options) {
    return !options->is_escape_stated && options->dialect.quote == '"';
}

/* Whether "" is NULL in a text column. */
BCJ_INLINE bool bcj_csv_takes_empty_for_null(const bcj_csv_file *file) {
    const bcj_read_options *options = file->options;
    return !options->dialect.empty_text &&
           (options->is_sparks ? !options->n_null_texts : file->layout.quotes_needlessly);
}

BCJ_INLINE bool bcj_csv_is_space(char c) { return (c == ' ') | (c == '\t'); }

typedef struct {
    uint32_t n_fields;
    uint32_t next;        /* after the first byte of its line end: the LF of a CRLF is an empty line */
    bool is_whole;        /* else the text ended first, and the rest means nothing */
    bool is_blank;        /* nothing but spaces, or nothing but separators, or a comment */
    bool has_stray_quote; /* inside a field that has no quotes around it, where it stands for itself */
    bool is_broken;       /* something follows a field's closing quote */
} bcj_csv_row;

/* The row that starts at `at`. Stores the ends of its first `capacity` fields. */
bcj_csv_row bcj_csv_split_row(const bcj_csv_file *file, const char *text, uint32_t at, uint32_t size, uint32_t *ends,
                              uint32_t capacity);

typedef struct {
    bcj_string text; /* without its quotes */
    bool is_quoted;
} bcj_csv_field;

/* "" and a space is an empty field without quotes: that is how a row of nothing but NULLs is written. */
bcj_csv_field bcj_csv_field_between(const bcj_csv_file *file, const char *start, const char *end);
/* Undoes doubled and escaped quotes, in a copy. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_csv_unescape(const bcj_csv_file *file, bcj_csv_field *field, bcj_arena *scratch);
bcj_string bcj_csv_trim(bcj_string text);

typedef struct {
    uint32_t n_ends, n_line_ends;
    bool has_quotes, has_doubled_quotes, has_misplaced_quotes, is_ascii;
} bcj_csv_marks;

typedef enum { BCJ_CSV_PORTABLE, BCJ_CSV_AVX2, BCJ_CSV_AVX512 } bcj_csv_instructions;

bcj_csv_instructions bcj_csv_best_instructions(void);

/* Lists the separators and line ends outside quotes, from the start of a row until it has `wanted` or the text ends.
 * A run of line ends counts once. `ends` has room for 128 more; the text may be read 64 bytes past its size. */
bcj_csv_marks bcj_csv_mark(bcj_csv_instructions instructions, const bcj_csv_file *file, const char *text, uint32_t at,
                           uint32_t size, uint32_t *ends, uint32_t wanted);

/* The start of a row soon after `offset`, judged from the text nearby, or BCJ_TEXT_END if that gives no clue. */
BCJ_NODISCARD bcj_status bcj_csv_guess_row_start(const bcj_csv_file *file, uint64_t offset, uint64_t *start,
                                                 bcj_error *err);

#endif
