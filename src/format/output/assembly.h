/* Turns a run's finished parts into the tree that is published: numbers them from 0 and, if the output keeps some of
 * what is there, links those files in beside them. Only the smallest subtree that holds every change is assembled. */
#ifndef BCJ_FORMAT_OUTPUT_ASSEMBLY_H
#define BCJ_FORMAT_OUTPUT_ASSEMBLY_H

#include "format/output/place.h"

typedef struct {
    const bcj_place *place;
    const bcj_output_spec *spec;
    const bcj_occupant *earlier;
    const char *staged, *ready; /* if they differ, the parts stay in `staged` too, for a run that resumes */
    uint64_t job;
    uint64_t n_files; /* that the ranks wrote */

    bcj_path scope; /* what is published: "" for the whole output, or else such as "/year=2024" */
    bool scope_exists, changes_nothing;
    uint64_t n_old_entries; /* that lay below the scope */
    bcj_syncs syncs;
} bcj_assembly;

/* Whether any of the earlier output stays. */
bool bcj_assembly_merges(const bcj_assembly *assembly);
BCJ_NODISCARD bcj_status bcj_assemble(bcj_assembly *assembly, bcj_error *err);
/* After publishing: fails if another program has meanwhile added to what was replaced, which now lies in `ready`. */
BCJ_NODISCARD bcj_status bcj_assembly_check_replaced(bcj_assembly *assembly, bcj_error *err);

#endif
