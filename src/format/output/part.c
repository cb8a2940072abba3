/* One file of an output: its header, its pieces and its footer. */
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "format/output/state.h"
#include "format/parquet/write.h"
#include "format/text/lines.h"

#define STREAM_COPY_BYTES (64 * BCJ_KIB)

struct bcj_part {
    bcj_output *output;
    pthread_mutex_t mutex; /* guards the rest */
    bcj_finished_part tally;
    bool is_begun; /* not before the first row, so that a query that fails early has printed nothing */
    bcj_error failure;
    bcj_spool_file *file;
    bcj_buffer placed; /* of bcj_parquet_placed */
    bcj_arena summaries;
    bcj_buffer spare;
};

bcj_status bcj_part_open(bcj_output *output, uint64_t number, bcj_part **out, bcj_error *err) {
    assert(output->spool || output->stream >= 0);
    bcj_budget *budget = output->team->budget;
    if (!(*out = bcj_alloc(budget, sizeof **out))) return bcj_fail_memory(err);
    **out = (bcj_part){.output = output,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .tally.number = number,
                       .placed.budget = budget,
                       .summaries.budget = budget,
                       .spare.budget = budget};
    return BCJ_OK;
}

static bcj_status put(bcj_part *part, bcj_extent extent, bcj_error *err) {
    part->tally.size_bytes += extent.size;
    if (part->file) return bcj_spool_append(part->file, extent, err);
    int stream = part->output->stream;
    const char *name = part->output->place.shown.text;
    if (extent.data) return bcj_write(stream, name, extent.data, extent.size, err);
    uint8_t *bytes = bcj_buffer_reserve(&part->spare, STREAM_COPY_BYTES);
    if (!bytes) return bcj_fail_memory(err);
    for (uint64_t done = 0; done < extent.size; done += STREAM_COPY_BYTES) {
        size_t n = BCJ_MIN(extent.size - done, STREAM_COPY_BYTES);
        BCJ_TRY(bcj_extent_read(&extent, done, n, bytes, err));
        BCJ_TRY(bcj_write(stream, name, bytes, n, err));
    }
    return BCJ_OK;
}

static bcj_status put_spare(bcj_part *part, bcj_error *err) {
    BCJ_TRY(bcj_buffer_check(&part->spare, err));
    bcj_extent extent = {.data = part->spare.data, .size = part->spare.size};
    part->spare.size = 0;
    return extent.size ? put(part, extent, err) : BCJ_OK;
}

static bcj_status begin(bcj_part *part, bcj_error *err) {
    const bcj_output *output = part->output;
    if (part->is_begun) return BCJ_OK;
    part->is_begun = true;
    if (output->spool)
        BCJ_TRY(bcj_spool_create(output->spool, bcj_staging_part(&output->staging, part->tally.number).text,
                                 &part->file, err));
    if (output->info.format == BCJ_FORMAT_PARQUET) bcj_buffer_add_text(&part->spare, BCJ_PARQUET_MAGIC);
    if (output->info.format == BCJ_FORMAT_CSV) bcj_csv_add_header(output->spec.schema, &part->spare);
    return put_spare(part, err);
}

static bcj_status add(bcj_part *part, const bcj_piece *piece, bcj_error *err) {
    BCJ_TRY(begin(part, err));
    if (part->output->info.format == BCJ_FORMAT_PARQUET) {
        const char *summary = bcj_arena_copy(&part->summaries, piece->summary.data, piece->summary.size);
        bcj_parquet_placed placed = {part->tally.size_bytes, {(const uint8_t *)summary, piece->summary.size}};
        bcj_buffer_add(&part->placed, &placed, sizeof placed);
        if (!summary || part->placed.failed) return bcj_fail_memory(err);
    }
    for (uint32_t i = 0; i < piece->n_extents; i++) BCJ_TRY(put(part, piece->extents[i], err));
    part->tally.n_rows += piece->n_rows;
    return BCJ_OK;
}

bcj_status bcj_part_add(bcj_part *part, const bcj_piece *piece, bcj_error *err) {
    if (!piece->n_rows) return BCJ_OK;
    pthread_mutex_lock(&part->mutex);
    bcj_status st = part->failure.status; /* nothing may follow half a piece */
    if (st == BCJ_OK) st = add(part, piece, &part->failure);
    if (st != BCJ_OK) *err = part->failure;
    pthread_mutex_unlock(&part->mutex);
    return st;
}

bcj_status bcj_part_finish(bcj_part *part, bcj_error *err) {
    bcj_output *output = part->output;
    if (part->failure.status != BCJ_OK) return (*err = part->failure).status;
    bool has_marker = output->is_resumable && part->tally.number < BCJ_PART_TRANSIENT;
    if (!part->is_begun && output->info.is_folder && part->tally.number != BCJ_EMPTY_PART) {
        int number = has_marker ? bcj_path_touch(bcj_staging_marker(&output->staging, part->tally).text) : 0;
        return number ? bcj_fail_errno(err, number, "cannot write \"%s\"", output->place.shown.text) : BCJ_OK;
    }
    BCJ_TRY(begin(part, err));
    if (output->info.format == BCJ_FORMAT_PARQUET) {
        BCJ_TRY(bcj_parquet_write_footer(output->spec.schema, (const bcj_parquet_placed *)part->placed.data,
                                         part->placed.size / sizeof(bcj_parquet_placed), &part->spare, err));
        BCJ_TRY(put_spare(part, err));
    }
    if (part->file)
        bcj_spool_finish(part->file, has_marker ? bcj_staging_marker(&output->staging, part->tally).text : "");
    part->file = NULL;
    output->n_files++;
    output->n_rows += part->tally.n_rows;
    return BCJ_OK;
}

void bcj_part_free(bcj_part *part) {
    if (!part) return;
    if (part->file) {
        unlink(bcj_staging_part(&part->output->staging, part->tally.number).text);
        bcj_spool_drop(part->file);
    }
    bcj_buffer_free(&part->placed);
    bcj_arena_free(&part->summaries);
    bcj_buffer_free(&part->spare);
    bcj_free(part);
}
