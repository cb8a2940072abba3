#include "base/slab.h"

#define MIN_SLAB_BYTES (4 * BCJ_KIB)
#define USEFUL_SLAB_BYTES (128 * BCJ_KIB)
#define MAX_SLAB_BYTES (8 * BCJ_MIB)
#define HEADROOM_BYTES 256 /* keeps a slab with the allocator's header within whole pages */

struct bcj_slab {
    _Atomic size_t n_users; /* its pieces, and the carver while it carves more */
    _Alignas(16) uint8_t bytes[];
};

/* Lies just before its piece. */
typedef struct {
    _Alignas(16) struct bcj_slab *slab;
} label;

static size_t labelled(size_t size_bytes) { return sizeof(label) + bcj_align_up(size_bytes, sizeof(label)); }

static void leave(struct bcj_slab *slab) {
    if (slab && atomic_fetch_sub(&slab->n_users, 1) == 1) bcj_free(slab);
}

size_t bcj_carver_growth(const bcj_carver *carver, size_t size_bytes) {
    if (carver->slab && labelled(size_bytes) <= carver->slab_bytes - carver->used_bytes) return 0;
    size_t limit = carver->budget->limit_bytes, most = limit ? BCJ_MIN(limit / 64, MAX_SLAB_BYTES) : MAX_SLAB_BYTES;
    /* Room for a few such pieces, or the last one to miss would waste too much. */
    size_t useful_bytes = BCJ_MIN(BCJ_MAX(16 * size_bytes, USEFUL_SLAB_BYTES), carver->carved_bytes);
    size_t wanted = BCJ_MAX(BCJ_MIN(BCJ_MAX(carver->carved_bytes / 16, useful_bytes), most), MIN_SLAB_BYTES);
    return BCJ_MAX(((size_t)1 << (bcj_bit_width(wanted) - 1)) - HEADROOM_BYTES, labelled(size_bytes));
}

void *bcj_carve(bcj_carver *carver, size_t size_bytes) {
    size_t slab_bytes = bcj_carver_growth(carver, size_bytes);
    if (slab_bytes || !carver->slab) {
        bcj_carver_close(carver);
        if (!(carver->slab = bcj_alloc(carver->budget, sizeof *carver->slab + slab_bytes))) return NULL;
        atomic_init(&carver->slab->n_users, 1);
        carver->slab_bytes = slab_bytes;
        carver->used_bytes = 0;
    }
    label *start = (label *)(carver->slab->bytes + carver->used_bytes);
    start->slab = carver->slab;
    carver->slab->n_users++;
    carver->used_bytes += labelled(size_bytes);
    carver->carved_bytes += labelled(size_bytes);
    return start + 1;
}

void bcj_carver_close(bcj_carver *carver) {
    leave(carver->slab);
    carver->slab = NULL;
}

void bcj_carved_free(void *piece) {
    if (piece) leave(((label *)piece)[-1].slab);
}
