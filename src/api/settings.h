/* A session's settings. The text of each value is what is kept; the typed values are derived from it. */
#ifndef BCJ_API_SETTINGS_H
#define BCJ_API_SETTINGS_H

#include "exec/exec.h"

#define BCJ_N_SETTINGS 15

typedef struct {
    char values[BCJ_N_SETTINGS][32]; /* empty: the default */
    bcj_join_settings join;
    double peer_timeout_seconds;
} bcj_settings;

/* Starts them, too. */
void bcj_settings_reset_all(bcj_settings *settings);
/* A NULL `value` restores the default. Fails with BCJ_USAGE, and then changes nothing. */
BCJ_NODISCARD bcj_status bcj_settings_set(bcj_settings *settings, const char *key, const char *value,
                                          const bcj_warnings *warnings, bcj_error *err);

const char *bcj_settings_key(size_t index);
/* NULL for a key that has no value here. */
const char *bcj_settings_get(const bcj_settings *settings, const char *key);
/* Of the settings that can change a plan or its parts. */
uint64_t bcj_settings_fingerprint(const bcj_settings *settings);

#endif
