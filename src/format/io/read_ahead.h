/* Fetches a scan's morsels ahead of its decoders, on threads that do nothing but wait for the file system.
 *
 * The bytes go into the file system's cache on this node. So decoders read as they always do, a node's ranks share
 * what any of them fetched, and a fetch that fails or comes late does no harm. Nothing is started until a read has had
 * to wait, and it all pauses when fetches no longer do. */
#ifndef BCJ_FORMAT_IO_READ_AHEAD_H
#define BCJ_FORMAT_IO_READ_AHEAD_H

#include "format/reader.h"

/* Places in a scan's list of morsels. */
typedef struct {
    uint64_t first, end;
} bcj_stretch;

typedef struct {
    const bcj_table *table;
    const bcj_scan *scan;
    const uint64_t *morsels; /* in the order in which they are handed out */
    uint64_t n_morsels;
    unsigned n_workers;
    bool is_divided;       /* among the node's ranks, which then each fetch a part */
    bool uses_all_columns; /* even those that no one asks a reader for */
} bcj_read_ahead_spec;

/* Borrows what `spec` points to. NULL if there is no memory. */
bcj_read_ahead *bcj_read_ahead_new(const bcj_read_ahead_spec *spec, const bcj_team *team);
void bcj_read_ahead_free(bcj_read_ahead *ahead);

bool bcj_read_ahead_is_active(const bcj_read_ahead *ahead);
/* A worker is done with its last morsel, and starts the first of `own`, all of which it will read. `foreseen` is what
 * this node is likely to be handed next. */
void bcj_read_ahead_start_morsel(bcj_read_ahead *ahead, unsigned worker, bcj_stretch own,
                                 const bcj_stretch foreseen[2]);

/* For readers: a read had to wait; and in how many of a morsel's batches each column was asked for. */
void bcj_read_ahead_wake(bcj_read_ahead *ahead);
void bcj_read_ahead_count_uses(bcj_read_ahead *ahead, uint32_t n_batches, const uint32_t *n_uses);

#endif
