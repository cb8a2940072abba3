/* Shortcuts that change no answer. Each can be switched off, so that tests compare answers both ways and a user can
 * step around a faulty one. */
#ifndef BCJ_BASE_FAST_PATH_H
#define BCJ_BASE_FAST_PATH_H

#include "base/macros.h"

typedef enum {
    BCJ_FAST_JOIN_ORDER,
    BCJ_FAST_RUNTIME_FILTERS,
    BCJ_FAST_SHARED_SUBPLANS,
    BCJ_FAST_EAGER_AGGREGATION,
    BCJ_FAST_DEPENDENT_KEYS,
    BCJ_FAST_STEP_REORDER,
    BCJ_FAST_RELATION_REUSE,
    BCJ_FAST_KEY_AFFIXES,
    BCJ_FAST_PARTITION_REUSE,
    BCJ_FAST_DIRECT_GROUPS,
    BCJ_FAST_TOP_PER_GROUP,
    BCJ_FAST_STRUCT_FIELDS,
    BCJ_FAST_CHUNK_COPY,
    BCJ_FAST_READ_AHEAD,
    BCJ_FAST_NARROW_BLOCKS,
    BCJ_N_FAST_PATHS,
} bcj_fast_path;

/* A bit for each path that is switched off. */
typedef uint32_t bcj_fast_paths_off;

BCJ_INLINE bool bcj_fast_path_is_on(bcj_fast_paths_off off, bcj_fast_path path) { return !(off >> path & 1); }

#endif
