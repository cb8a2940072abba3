/* A run's folder in the output's home (home.h), in which the output is made:
 *
 *   v2-JOB-RUN/data                  the file, or the folder of parts
 *             /done/PART-ROWS-BYTES  empty; made once that part has been synced
 *             /ready                 what is published; afterwards, what that replaced
 *
 * A run that continues another renames its folder, and ranks use paths, not open folders. So a straggler of the earlier
 * run, or a rival where locks do not work, can add nothing more, and fails. */
#ifndef BCJ_FORMAT_OUTPUT_STAGING_H
#define BCJ_FORMAT_OUTPUT_STAGING_H

#include "format/output/assembly.h"
#include "format/output/home.h"
#include "format/output/receipt.h"

typedef struct {
    uint64_t number, n_rows, size_bytes; /* a part without rows has no file */
} bcj_finished_part;

/* Start one as `(bcj_staging){.place = place, .spec = spec, .home.lock = -1}`. */
typedef struct {
    const bcj_place *place;
    const bcj_output_spec *spec;
    uint64_t job;
    bcj_home home;
    bcj_path run, data, ready;
    bcj_assembly assembly;
    bool is_begun;
    enum { BCJ_STAGED, BCJ_MOVED, BCJ_SWAPPED, BCJ_REPLACED } state;
} bcj_staging;

/* Every rank that writes calls these, which touch no file. */
void bcj_staging_name(bcj_staging *staging, uint64_t job, uint64_t run);
/* `partition` is "", or a folder such as "a=1/b=2". */
bcj_path bcj_staging_part(const bcj_staging *staging, const char *partition, uint64_t number);
bcj_path bcj_staging_marker(const bcj_staging *staging, bcj_finished_part part);

/* The rest is for the one rank that looks after the place. Locking also mends a swap that was cut short. */
BCJ_NODISCARD bcj_status bcj_staging_lock(bcj_staging *staging, bcj_error *err);
/* Makes the run's folder and removes those of earlier runs, saying whether there were any. With `kept`, takes over one
 * of the same job and appends its sound parts, as bcj_finished_part in order of number. */
BCJ_NODISCARD bcj_status bcj_staging_begin(bcj_staging *staging, bcj_buffer *kept, bool *found_other, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_staging_drop(const bcj_staging *staging, bcj_finished_part part, bcj_error *err);
/* Checks that receipt->n_files are there, and makes them, what stays of `earlier` and the receipt durable. With
 * `keeps_parts`, a run can still be resumed afterwards. */
BCJ_NODISCARD bcj_status bcj_staging_seal(bcj_staging *staging, const bcj_receipt *receipt, const bcj_occupant *earlier,
                                          bool keeps_parts, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_staging_publish(bcj_staging *staging, bcj_error *err);
/* Takes the output out of its place in one step, and removes it. */
BCJ_NODISCARD bcj_status bcj_staging_remove_target(bcj_staging *staging, bcj_error *err);
/* Puts back what was there, when publishing failed late or elsewhere. */
void bcj_staging_retract(bcj_staging *staging);
/* Unlocks. Removes the run, unless it is to be kept and has finished parts: then returns true. */
bool bcj_staging_release(bcj_staging *staging, bool keep);

int bcj_finished_part_compare(const void *a, const void *b);

#endif
