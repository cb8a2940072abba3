/* An open output, as its parts and its commit share it. */
#ifndef BCJ_FORMAT_OUTPUT_STATE_H
#define BCJ_FORMAT_OUTPUT_STATE_H

#include "format/output/spool.h"
#include "format/output/staging.h"

struct bcj_output {
    bcj_output_spec spec;
    const bcj_team *team;
    bcj_output_info info;
    bcj_arena arena;

    bcj_place place;
    bool is_per_node; /* a folder with "{host}" */
    bool is_keeper;   /* this rank locks, publishes and cleans the place */
    bool may_replace; /* what is there */
    uint64_t job, run;
    bcj_occupant earlier; /* on keepers */
    bcj_staging staging;
    bcj_spool *spool; /* on the ranks that write files */
    int stream;       /* on the driver, if the place is one; else -1 */

    bcj_finished_part *resumed; /* info.n_resumed_parts of all nodes, in order of number */
    _Atomic uint64_t n_numbered;
    _Atomic uint64_t n_files, size_bytes; /* that this rank finished or, as keeper, took over */
    _Atomic uint64_t n_rows;              /* that this rank wrote */
};

#endif
