/* The rows among a file's data that are none. */
#ifndef BCJ_FORMAT_CSV_ASIDES_H
#define BCJ_FORMAT_CSV_ASIDES_H

#include "format/csv/rows.h"

/* The same for a header in other quotes, spaces or letter case. Never 0. */
uint64_t bcj_csv_hash_header(const bcj_csv_layout *layout, bcj_string line);
/* `name` is the text of one of the line's fields. */
bcj_csv_header_key bcj_csv_header_key_of(const bcj_csv_layout *layout, bcj_string line, uint32_t field,
                                         bcj_string name);
/* Takes repeats of the header out of the batch, or refuses them where they could be data. Refuses totals, and a note at
 * the file's end. */
BCJ_NODISCARD bcj_status bcj_csv_sift(bcj_csv_rows *rows, bool is_last, bcj_error *err);

#endif
