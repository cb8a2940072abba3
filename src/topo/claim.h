/* What the system, the launcher and Slurm let this process use. */
#ifndef BCJ_TOPO_CLAIM_H
#define BCJ_TOPO_CLAIM_H

#include "topo/placement.h"

/* With `may_widen`, Open MPI's default binding is traded for the launcher's own mask. No other binding ever is. */
BCJ_NODISCARD bcj_status bcj_claim_find(bcj_machine *machine, bool may_widen, bcj_claim *out, bcj_error *err);

/* How many CPUs the launcher or Slurm holds for this job on the node; 0 without either. */
unsigned bcj_claim_allocated_cpus(void);

/* $TMPDIR or /tmp, or a disk if that is memory. */
const char *bcj_claim_temp_dir(void);

/* 0 unless the variable begins with a number. */
uint64_t bcj_environment_number(const char *name);

#endif
