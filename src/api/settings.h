/* A session's settings and variables. The text of each value is what is kept; the typed values are derived from it. */
#ifndef BCJ_API_SETTINGS_H
#define BCJ_API_SETTINGS_H

#include "exec/exec.h"

typedef struct {
    const char *warehouse, *default_format, *parquet_codec;
    uint64_t max_file_rows;
    bool replaces_written_partitions;
} bcj_write_settings;

/* Start them with bcj_settings_reset_all, from zeros and `given.budget`. Resetting frees them, too. */
typedef struct {
    bcj_buffer given; /* each key and value that was set */
    bcj_join_settings join;
    bcj_sql_settings sql;
    bcj_write_settings write;
    double peer_timeout_seconds;
    bool substitutes_variables;
    bool uses_parquet_statistics;
} bcj_settings;

void bcj_settings_reset_all(bcj_settings *settings);
/* Sets in `to` what was set in `from`. */
BCJ_NODISCARD bcj_status bcj_settings_copy(const bcj_settings *from, bcj_settings *to, bcj_error *err);
/* A NULL `value` restores the default, and a NULL `key` all of them. A failure changes nothing. */
BCJ_NODISCARD bcj_status bcj_settings_set(bcj_settings *settings, const char *key, const char *value,
                                          const bcj_warnings *warnings, bcj_error *err);

/* The keys that do something, and then the others that were set. NULL past the last. */
const char *bcj_settings_key(const bcj_settings *settings, size_t index);
/* NULL for a key that has no value. It lasts until that key is set. */
const char *bcj_settings_get(const bcj_settings *settings, const char *key);
/* Of the settings that can change a plan or its parts. */
uint64_t bcj_settings_fingerprint(const bcj_settings *settings);

#endif
