/* ${name} in SQL, which Spark replaces before it parses a statement. */
#ifndef BCJ_API_VARIABLES_H
#define BCJ_API_VARIABLES_H

#include "api/settings.h"

/* Appends `script` to `out`, each statement with the values that the SET statements before it will have given. A value
 * cannot end its statement or begin another. */
BCJ_NODISCARD bcj_status bcj_substitute_variables(const bcj_settings *settings, const char *script,
                                                  const bcj_warnings *warnings, bcj_buffer *out, bcj_error *err);

#endif
