/* The rows among a file's data that are none. */
#ifndef BCJ_FORMAT_CSV_ASIDES_H
#define BCJ_FORMAT_CSV_ASIDES_H

#include "format/csv/rows.h"

/* What the option skipMatching makes of rows that may be no data. */
typedef enum {
    BCJ_ASIDES_REFUSED, /* it is not set */
    BCJ_ASIDES_KEPT,    /* it is empty */
    BCJ_ASIDES_MATCHED, /* its pattern says which are skipped */
} bcj_csv_asides;

BCJ_INLINE bcj_csv_asides bcj_csv_asides_of(const bcj_read_options *options) {
    if (!options->skipped_pattern) return BCJ_ASIDES_REFUSED;
    return *options->skipped_pattern ? BCJ_ASIDES_MATCHED : BCJ_ASIDES_KEPT;
}

/* Starts the error for a row that looks like "totals" or "a note". The caller adds a hint and the place. */
void bcj_csv_fail_aside(const char *likeness, bcj_error *err);

/* The same for a header in other quotes, spaces or letter case. Never 0. */
uint64_t bcj_csv_hash_header(const bcj_csv_layout *layout, bcj_string line);
/* `name` is the text of one of the line's fields. */
bcj_csv_header_key bcj_csv_header_key_of(const bcj_csv_layout *layout, bcj_string line, uint32_t field,
                                         bcj_string name);
/* Takes repeats of the header out of the batch, or refuses them where they could be data. Refuses totals, and a note at
 * the file's end. */
BCJ_NODISCARD bcj_status bcj_csv_sift(bcj_csv_rows *rows, bool is_last, bcj_error *err);

#endif
