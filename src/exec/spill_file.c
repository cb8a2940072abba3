#include "exec/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

void bcj_spill_file_init(bcj_spill_file *file, const char *folder, bcj_budget *budget) {
    *file = (bcj_spill_file){.folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    for (size_t i = 0; i < BCJ_N_EXTENT_SIZES; i++) file->unused[i].budget = budget;
}

void bcj_spill_file_close(bcj_spill_file *file) {
    if (file->fd >= 0) close(file->fd);
    for (size_t i = 0; i < BCJ_N_EXTENT_SIZES; i++) bcj_buffer_free(&file->unused[i]);
}

static bcj_status claim(bcj_spill_file *file, unsigned size_bits, bcj_spill_extent *out, bcj_error *err) {
    if (file->fd < 0) {
        BCJ_TRY(bcj_open_unnamed(file->folder, &file->fd, err));
        file->is_in_memory = bcj_folder_is_in_memory(file->folder);
    }
    bcj_buffer *unused = &file->unused[size_bits];
    *out = (bcj_spill_extent){file->end, UINT64_C(1) << size_bits};
    if (unused->size) out->offset = bcj_load64(unused->data + (unused->size -= sizeof(uint64_t)));
    else file->end += out->size_bytes;
    return BCJ_OK;
}

bcj_status bcj_spill_file_claim(bcj_spill_file *file, uint32_t size_bytes, bcj_spill_extent *out, bcj_error *err) {
    assert(size_bytes > 0);
    pthread_mutex_lock(&file->lock);
    bcj_status st = claim(file, bcj_bit_width(size_bytes - 1), out, err);
    pthread_mutex_unlock(&file->lock);
    return st;
}

void bcj_spill_file_release(bcj_spill_file *file, bcj_spill_extent extent) {
    /* The hole spares the disk its pending writes. Where there can be none, or the list is full, only room is lost. */
    (void)fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent.offset,
                    (off_t)extent.size_bytes);
    pthread_mutex_lock(&file->lock);
    bcj_buffer_add_u64(&file->unused[bcj_bit_width(extent.size_bytes - 1)], extent.offset);
    pthread_mutex_unlock(&file->lock);
}
