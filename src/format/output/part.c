/* One file of an output: its header, its pieces and its footer. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "column/text.h"
#include "format/output/state.h"
#include "format/parquet/write.h"

#define COPY_BYTES (64 * BCJ_KIB)
#define PARTS_PER_RANK_BITS 28
#define MAX_PART_NAME_BYTES 64

struct bcj_part {
    bcj_output *output;
    pthread_mutex_t mutex; /* guards the rest */
    bcj_finished_part tally;
    bcj_buffer partition; /* its folder, or empty */
    bool is_begun;        /* not before the first row, so that a query that fails early has printed nothing */
    bcj_error failure;
    bcj_spool_file *file;
    bcj_buffer placed; /* of bcj_parquet_placed */
    bcj_arena summaries;
    bcj_buffer spare;
};

uint64_t bcj_output_next_part(bcj_output *output) {
    return BCJ_PART_TRANSIENT | (uint64_t)output->team->rank << PARTS_PER_RANK_BITS | output->n_numbered++;
}

bcj_status bcj_part_open(bcj_output *output, uint64_t number, bcj_part **out, bcj_error *err) {
    assert(output->spool || output->stream >= 0);
    bcj_budget *budget = output->team->budget;
    if (!(*out = bcj_alloc(budget, sizeof **out))) return bcj_fail_memory(err);
    **out = (bcj_part){.output = output,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .tally.number = number,
                       .partition.budget = budget,
                       .placed.budget = budget,
                       .summaries.budget = budget,
                       .spare.budget = budget};
    return BCJ_OK;
}

static const char *partition_of(const bcj_part *part) {
    return part->partition.size ? (const char *)part->partition.data : "";
}

static bcj_status name_partition(bcj_part *part, const bcj_value *values, bcj_error *err) {
    const bcj_output *output = part->output;
    const bcj_field *keys = output->spec.schema.fields + output->info.file_schema.n_fields;
    for (uint32_t i = 0; i < output->spec.n_partition_columns; i++) {
        if (i) bcj_buffer_add_byte(&part->partition, '/');
        size_t start = part->partition.size;
        if (!values[i].is_null) bcj_value_print(keys[i].type, values[i], &part->spare);
        bcj_add_partition_name(keys[i].name, (bcj_string){(const char *)part->spare.data, part->spare.size},
                               &part->partition);
        part->spare.size = 0;
        if (part->partition.size - start > NAME_MAX)
            return bcj_fail(err, "cannot write \"%s\": a value of the column \"%s\" is too long for a folder's name",
                            output->place.shown.text, keys[i].name);
    }
    bcj_buffer_text(&part->partition);
    if (part->partition.failed || part->spare.failed) return bcj_fail_memory(err);
    bool is_too_long = strlen(output->staging.ready.text) + part->partition.size + MAX_PART_NAME_BYTES >= PATH_MAX;
    int number = is_too_long ? ENAMETOOLONG : bcj_folders_make(output->staging.data.text, partition_of(part));
    return number ? bcj_fail_errno(err, number, "cannot write \"%s\"", output->place.shown.text) : BCJ_OK;
}

bcj_status bcj_part_open_in(bcj_output *output, const bcj_value *values, bcj_part **out, bcj_error *err) {
    BCJ_TRY(bcj_part_open(output, 0, out, err));
    bcj_status st = name_partition(*out, values, err);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_part_free(*out);
    *out = NULL;
    return st;
}

/* The part of an empty result lies in no partition, and so has all the columns. */
static bcj_schema schema_of(const bcj_part *part) {
    return part->partition.size ? part->output->info.file_schema : part->output->spec.schema;
}

static bcj_path path_of(const bcj_part *part) {
    return bcj_staging_part(&part->output->staging, partition_of(part), part->tally.number);
}

static bcj_status put(bcj_part *part, bcj_extent extent, bcj_error *err) {
    part->tally.size_bytes += extent.size;
    if (part->file) return bcj_spool_append(part->file, extent, err);
    int stream = part->output->stream;
    const char *name = part->output->place.shown.text;
    if (extent.data) return bcj_write(stream, name, extent.data, extent.size, err);
    uint8_t *bytes = bcj_buffer_reserve(&part->spare, COPY_BYTES);
    if (!bytes) return bcj_fail_memory(err);
    for (uint64_t done = 0; done < extent.size; done += COPY_BYTES) {
        size_t n = BCJ_MIN(extent.size - done, COPY_BYTES);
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

/* Whoever comes first to a partition gets its part 0. */
static bcj_status create_file(bcj_part *part, bcj_error *err) {
    bcj_output *output = part->output;
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, fd = open(path_of(part).text, flags, 0666);
    if (fd < 0 && errno == EEXIST && part->partition.size) {
        part->tally.number = bcj_output_next_part(output);
        fd = open(path_of(part).text, flags, 0666);
    }
    if (fd < 0) return bcj_fail_errno(err, errno, "cannot write \"%s\"", output->place.shown.text);
    return bcj_spool_adopt(output->spool, fd, &part->file, err);
}

static bcj_status put_earlier_bytes(bcj_part *part, int fd, bcj_error *err) {
    const bcj_output *output = part->output;
    uint64_t size = output->earlier.size_bytes;
    for (uint64_t done = 0; done < size; done += COPY_BYTES) {
        size_t n = BCJ_MIN(size - done, COPY_BYTES);
        uint8_t *bytes = bcj_buffer_extend(&part->spare, n);
        if (!bytes) return bcj_fail_memory(err);
        BCJ_TRY(bcj_read_at(fd, output->place.shown.text, bytes, n, done, err));
        const char *line_end = output->spec.options.text.line_end;
        if (done + n == size && output->spec.options.codec == BCJ_WRITE_PLAIN && bytes[n - 1] != '\n' &&
            bytes[n - 1] != (uint8_t)line_end[strlen(line_end) - 1])
            bcj_buffer_add_text(&part->spare, line_end);
        BCJ_TRY(put_spare(part, err));
    }
    return BCJ_OK;
}

/* Appending to one file makes a longer copy of it, which then takes its place. */
static bcj_status put_earlier_file(bcj_part *part, bcj_error *err) {
    const bcj_place *place = &part->output->place;
    int fd = open(place->target.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return bcj_fail_errno(err, errno, "cannot read \"%s\"", place->shown.text);
    bcj_status st = put_earlier_bytes(part, fd, err);
    close(fd);
    return st;
}

static bcj_status begin(bcj_part *part, bcj_error *err) {
    const bcj_output *output = part->output;
    if (part->is_begun) return BCJ_OK;
    part->is_begun = true;
    if (output->spool) BCJ_TRY(create_file(part, err));
    if (!output->info.is_folder && output->info.earlier_file) return put_earlier_file(part, err);
    BCJ_TRY(bcj_encode_file_start(&output->spec.options, schema_of(part), &part->spare, err));
    return put_spare(part, err);
}

static bcj_status add(bcj_part *part, const bcj_piece *piece, bcj_error *err) {
    BCJ_TRY(begin(part, err));
    if (part->output->spec.options.format == BCJ_FORMAT_PARQUET) {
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
    bool has_marker =
        output->info.is_resumable && (part->tally.number < BCJ_PART_TRANSIENT ||
                                      (part->tally.number >= BCJ_PART_RANGE && part->tally.number != BCJ_EMPTY_PART));
    if (!part->is_begun && output->info.is_folder && part->tally.number != BCJ_EMPTY_PART) {
        int number = has_marker ? bcj_path_touch(bcj_staging_marker(&output->staging, part->tally).text) : 0;
        return number ? bcj_fail_errno(err, number, "cannot write \"%s\"", output->place.shown.text) : BCJ_OK;
    }
    BCJ_TRY(begin(part, err));
    if (output->spec.options.format == BCJ_FORMAT_PARQUET) {
        BCJ_TRY(bcj_parquet_write_footer(schema_of(part), (const bcj_parquet_placed *)part->placed.data,
                                         part->placed.size / sizeof(bcj_parquet_placed), &part->spare, err));
        BCJ_TRY(put_spare(part, err));
    }
    if (part->file)
        bcj_spool_finish(part->file, has_marker ? bcj_staging_marker(&output->staging, part->tally).text : "");
    part->file = NULL;
    output->n_files++;
    output->size_bytes += part->tally.size_bytes;
    output->n_rows += part->tally.n_rows;
    return BCJ_OK;
}

void bcj_part_free(bcj_part *part) {
    if (!part) return;
    if (part->file) {
        unlink(path_of(part).text);
        bcj_spool_drop(part->file);
    }
    bcj_buffer_free(&part->partition);
    bcj_buffer_free(&part->placed);
    bcj_arena_free(&part->summaries);
    bcj_buffer_free(&part->spare);
    bcj_free(part);
}
