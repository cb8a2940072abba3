/* The Parquet kernels, and the reader and writer together: seeking, corrupt files and a short budget. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "column/nested.h"
#include "format/parquet/bits.h"
#include "format/parquet/parquet.h"
#include "format/parquet/transcode.h"
#include "format/parquet/write.h"
#include "harness.h"

#define N_VALUES 3001

TEST(parquet, runs_read_back_whole_and_picked) {
    static uint32_t values[N_VALUES + BCJ_PADDING], found[N_VALUES + BCJ_PADDING], picks[N_VALUES];
    bcj_budget budget = {0};
    uint64_t seed = 1;
    for (unsigned width = 1; width <= 32; width++) {
        for (uint32_t i = 0; i < N_VALUES; i++) {
            bool repeats = i && test_random(&seed) % 40 < i / 500 * 8;
            values[i] = repeats ? values[i - 1] : (uint32_t)(test_random(&seed) >> (64 - width));
        }
        bcj_buffer bytes = {.budget = &budget};
        bcj_runs_write(values, N_VALUES, width, &bytes);
        bcj_runs whole = {.in = bcj_cursor_over(bcj_buffer_bytes(&bytes)), .width = width}, picked = whole;
        for (uint32_t from = 0, n; from < N_VALUES; from += n) {
            uint32_t n_picks = 0;
            n = 1 + (uint32_t)(test_random(&seed) % 300);
            n = BCJ_MIN(n, N_VALUES - from);
            CU_ASSERT_FATAL(bcj_runs_read(&whole, n, found) && memcmp(found, values + from, n * sizeof *found) == 0);
            for (uint32_t i = 0; i < n; i++)
                if (test_random(&seed) % 20 == 0) picks[n_picks++] = i;
            CU_ASSERT_FATAL(bcj_runs_pick(&picked, n, picks, n_picks, found));
            for (uint32_t i = 0; i < n_picks; i++) CU_ASSERT_FATAL(found[i] == values[from + picks[i]]);
        }
        CU_ASSERT(!bcj_runs_read(&whole, 8, found));
        bcj_buffer_free(&bytes);
    }
}

/* Other writers cut packed values into runs of one length, and may leave out the end of the last. */
TEST(parquet, picks_cross_runs_of_equal_length) {
    static uint8_t bytes[N_VALUES * 5 + BCJ_PADDING];
    static uint32_t values[N_VALUES + BCJ_PADDING], found[N_VALUES], picks[N_VALUES];
    uint64_t seed = 4;
    for (unsigned round = 0; round < 330; round++) {
        unsigned width = round % 33, n_groups = (unsigned[]){1, 2, 32, 63}[round % 4];
        size_t size = 0;
        for (uint32_t n = 0, n_here; n < N_VALUES; n += 8 * n_here) {
            n_here = test_random(&seed) % 16 ? n_groups : 3;
            bytes[size++] = (uint8_t)(2 * n_here + 1);
            for (size_t i = 0; i < (size_t)BCJ_MIN(n_here, (N_VALUES - n + 7) / 8) * width; i++)
                bytes[size++] = (uint8_t)test_random(&seed);
        }
        bcj_runs whole = {.in = bcj_cursor_over((bcj_bytes){bytes, size}), .width = width}, picked = whole;
        CU_ASSERT_FATAL(bcj_runs_read(&whole, N_VALUES, values));
        for (uint32_t from = 0, n; from < N_VALUES; from += n) {
            uint32_t n_picks = 0;
            n = 1 + (uint32_t)(test_random(&seed) % (N_VALUES - from));
            for (uint32_t i = 0; i < n; i++)
                if (test_random(&seed) % (1 + round % 50) == 0) picks[n_picks++] = i;
            CU_ASSERT_FATAL(bcj_runs_pick(&picked, n, picks, n_picks, found));
            for (uint32_t i = 0; i < n_picks; i++) CU_ASSERT_FATAL(found[i] == values[from + picks[i]]);
        }
    }
}

TEST(parquet, bits_are_packed_as_in_the_specification) {
    const uint8_t zero_to_seven[3 + BCJ_PADDING] = {0x88, 0xc6, 0xfa};
    uint32_t found[8 + BCJ_PADDING];
    bcj_bits_unpack(zero_to_seven, 3, 8, found);
    CU_ASSERT(memcmp(found, bcj_rows_ascending(), 8 * sizeof *found) == 0);
}

TEST(parquet, deltas_read_back_at_every_width) {
    static int64_t values[N_VALUES];
    const bcj_parquet_leaf leaf = {.physical = BCJ_PHYSICAL_INT64, .width = 8};
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_buffer bytes = {.budget = &budget};
    bcj_error err;
    uint64_t seed = 2;
    for (unsigned n_bits = 0; bcj_delta_suits((UINT64_C(1) << n_bits) - 1, 8); n_bits++) {
        uint32_t n = n_bits % 3 ? N_VALUES : 1 + n_bits / 3 % 3 * 1024;
        for (size_t i = 0; i < n; i++) values[i] = INT64_MIN + (int64_t)(test_random(&seed) % (UINT64_C(1) << n_bits));
        bytes.size = 0;
        bcj_delta_write(values, 8, n, &bytes);
        bcj_cursor plain = bcj_cursor_over(bcj_buffer_bytes(&bytes));
        ASSERT_OK(bcj_parquet_to_plain(&leaf, BCJ_ENCODING_DELTA_BINARY_PACKED, n, &arena, &plain, &err), &err);
        CU_ASSERT(plain.left == n * sizeof *values && memcmp(plain.at, values, plain.left) == 0);
    }
    bcj_buffer_free(&bytes);
    bcj_arena_free(&arena);
}

enum { ID, SMALL, TEXT, LIST, N_COLUMNS };

static const bcj_field list_element = {"element", {.kind = BCJ_INT}};
static const bcj_field sample_fields[N_COLUMNS] = {
    {"id", {.kind = BCJ_BIGINT}},
    {"small", {.kind = BCJ_INT}},
    {"text", {.kind = BCJ_STRING}},
    {"list", {.kind = BCJ_LIST, .n_fields = 1, .fields = &list_element}}};
static const bcj_schema sample_schema = {N_COLUMNS, sample_fields};

/* The text repeats at first and later does not, so its chunk leaves its dictionary midway. */
static bcj_value sample_value(uint32_t column, uint64_t row, bcj_buffer *bytes) {
    if (column == ID) return (bcj_value){.integer = row};
    if (bcj_hash_word(row + column) % 5 == 0) return (bcj_value){.is_null = true};
    if (column == SMALL) return (bcj_value){.integer = row / 3 % 50};
    bytes->size = 0;
    if (column == TEXT) bcj_buffer_printf(bytes, "text %u", (unsigned)(row < 20000 ? row % 9 : row));
    for (uint64_t i = 0; column == LIST && i < row % 4; i++)
        bcj_nested_add(bytes, BCJ_LAYOUT_I32, (bcj_value){.is_null = i == 1, .integer = row % 100});
    return (bcj_value){.string = {(const char *)bytes->data, bytes->size}};
}

static bcj_status add_sample_rows(bcj_parquet_encoder *encoder, uint64_t first_row, uint32_t n, bcj_error *err) {
    bcj_budget budget = {0};
    bcj_arena scratch = {.budget = &budget};
    bcj_buffer bytes = {.budget = &budget};
    bcj_vector columns[N_COLUMNS];
    for (uint32_t c = 0; c < N_COLUMNS; c++) {
        uint8_t *nulls = bcj_arena_vector(&scratch, n, 1);
        void *values = bcj_arena_vector(&scratch, n, sizeof(bcj_string));
        columns[c] = (bcj_vector){.layout = bcj_type_layout(sample_fields[c].type), .nulls = nulls, .values = values};
        for (uint32_t i = 0; i < n; i++) {
            bcj_value value = sample_value(c, first_row + i, &bytes);
            if (c >= TEXT) value.string.data = bcj_arena_copy(&scratch, value.string.data, value.string.size);
            nulls[i] = value.is_null;
            bcj_value_store(columns[c].layout, value, values, i);
        }
    }
    bcj_status st = bcj_parquet_encoder_add(encoder, &(bcj_batch){n, N_COLUMNS, columns}, &scratch, err);
    bcj_buffer_free(&bytes);
    bcj_arena_free(&scratch);
    return st;
}

static bcj_status write_sample(uint64_t n_rows, bcj_buffer *file, bcj_error *err) {
    bcj_parquet_encoder *encoder;
    bcj_piece piece = {0};
    bcj_status st = bcj_parquet_encoder_new(sample_schema, BCJ_GIB, file->budget, &encoder, err);
    for (uint64_t row = 0; st == BCJ_OK && row < n_rows; row += 1000)
        st = add_sample_rows(encoder, row, (uint32_t)BCJ_MIN(n_rows - row, 1000), err);
    if (st == BCJ_OK) st = bcj_parquet_encoder_take(encoder, &piece, err);
    bcj_buffer_add_text(file, BCJ_PARQUET_MAGIC);
    bcj_parquet_placed placed = {file->size, piece.summary};
    for (uint32_t i = 0; i < piece.n_extents; i++) bcj_buffer_add(file, piece.extents[i].data, piece.extents[i].size);
    if (st == BCJ_OK) st = bcj_parquet_write_footer(sample_schema, &placed, 1, file, err);
    bcj_parquet_encoder_free(encoder);
    return st;
}

typedef struct {
    bcj_budget budget;
    uint64_t seed, n_checked, n_wrong;
    bcj_arena scratch;
    bcj_buffer expected;
} checker;

static bcj_status check_column(checker *c, bcj_parquet_reader *reader, uint32_t column, uint64_t first_row,
                               uint32_t n_rows, bcj_type type, bcj_error *err) {
    static const uint32_t steps[] = {1, 1, 2, 100, 5000};
    uint32_t step = steps[test_random(&c->seed) % BCJ_COUNT(steps)], rows[BCJ_BATCH_ROWS + BCJ_PADDING], n = 0;
    for (uint32_t i = (uint32_t)(test_random(&c->seed) % step); i < n_rows; i += step) rows[n++] = i;
    bcj_vector vector;
    if (n) BCJ_TRY(bcj_parquet_reader_column(reader, column, step == 1 ? NULL : rows, n, &c->scratch, &vector, err));
    for (uint32_t i = 0; i < n && bcj_type_equal(type, sample_fields[column].type); i++, c->n_checked++) {
        bcj_value found = bcj_vector_value(&vector, i),
                  expected = sample_value(column, first_row + rows[i], &c->expected);
        c->n_wrong +=
            found.is_null != expected.is_null || (!found.is_null && bcj_value_compare(vector.layout, found, expected));
    }
    return BCJ_OK;
}

/* Reads stretches of the first slice in no order, each column for rows of its own. */
static bcj_status check_stretches(checker *c, bcj_parquet_reader *reader, bcj_parquet_request request, bcj_error *err) {
    bcj_schema schema = bcj_parquet_schema(request.footer);
    uint64_t n_rows = request.slice.n_rows;
    request.scan = (bcj_scan){.n_columns = BCJ_MIN(schema.n_fields, N_COLUMNS), .columns = bcj_rows_ascending()};
    for (int round = 0; round < 8; round++) {
        uint64_t row = test_random(&c->seed) % n_rows;
        request.slice = (bcj_parquet_slice){0, row, BCJ_MIN(n_rows - row, 50000)};
        BCJ_TRY(bcj_parquet_reader_start(reader, &request, err));
        for (uint32_t n = 1; n; row += n) {
            BCJ_TRY(bcj_parquet_reader_next(reader, &n, err));
            for (uint32_t i = 0; i < request.scan.n_columns; i++)
                BCJ_TRY(check_column(c, reader, i, row, n, schema.fields[i].type, err));
            bcj_arena_reset(&c->scratch);
        }
    }
    return BCJ_OK;
}

static bcj_status check_file(checker *c, const bcj_buffer *file, bcj_error *err) {
    bcj_budget unlimited = {0};
    bcj_arena arena = c->scratch = (bcj_arena){.budget = &c->budget};
    c->expected = (bcj_buffer){.budget = &unlimited};
    bcj_parquet_request request = {.fd = memfd_create("sample", 0), .path = "sample.parquet"};
    bcj_parquet_reader *reader = NULL;
    size_t n_slices = 0;
    bcj_status st = bcj_buffer_reserve(&c->expected, 1) ? BCJ_OK : bcj_fail_memory(err);
    if (st == BCJ_OK) st = bcj_write(request.fd, request.path, file->data, file->size, err);
    if (st == BCJ_OK) st = bcj_parquet_footer_read(request.fd, request.path, file->size, &arena, &request.footer, err);
    const bcj_parquet_slice *slices = st == BCJ_OK ? bcj_parquet_slices(request.footer, &n_slices) : NULL;
    if (n_slices) request.slice = *slices;
    if (st == BCJ_OK) st = bcj_parquet_reader_new(N_COLUMNS, &c->budget, &reader, err);
    if (st == BCJ_OK && n_slices) st = check_stretches(c, reader, request, err);
    bcj_parquet_reader_free(reader);
    bcj_buffer_free(&c->expected);
    bcj_arena_free(&c->scratch);
    bcj_arena_free(&arena);
    close(request.fd);
    CU_ASSERT_EQUAL(c->budget.used_bytes, 0);
    return st;
}

TEST(parquet, any_rows_read_back_in_any_order) {
    bcj_budget budget = {0};
    bcj_buffer file = {.budget = &budget};
    bcj_error err;
    ASSERT_OK(write_sample(200000, &file, &err), &err);
    for (uint64_t seed = 0; seed < 4; seed++) {
        checker c = {.seed = seed};
        ASSERT_OK(check_file(&c, &file, &err), &err);
        CU_ASSERT(c.n_checked > 100000 && c.n_wrong == 0);
    }
    bcj_buffer_free(&file);
}

TEST(parquet, a_corrupt_file_is_named_and_harms_nothing) {
    bcj_budget budget = {0};
    bcj_buffer file = {.budget = &budget};
    bcj_error err;
    ASSERT_OK(write_sample(120, &file, &err), &err);
    uint64_t seed = 3, n_refused = 0;
    for (size_t at = 0; at < file.size; at++) {
        checker c = {.seed = at};
        uint8_t flip = (uint8_t)(1 << test_random(&seed) % 8);
        file.data[at] ^= flip;
        if (check_file(&c, &file, &err) != BCJ_OK) {
            CU_ASSERT(strstr(err.message, "sample.parquet") != NULL);
            n_refused++;
        }
        file.data[at] ^= flip;
    }
    CU_ASSERT(n_refused > file.size / 8);
    bcj_buffer_free(&file);
}

TEST(parquet, a_short_budget_gives_an_error_and_no_leak) {
    bcj_status written = BCJ_NO_MEMORY, read = BCJ_NO_MEMORY;
    bcj_budget budget = {0};
    bcj_buffer file = {.budget = &budget};
    bcj_error err;
    while (written == BCJ_NO_MEMORY) {
        bcj_buffer_free(&file);
        CU_ASSERT_FATAL(budget.used_bytes == 0);
        budget.limit_bytes += 300;
        written = write_sample(500, &file, &err);
    }
    ASSERT_OK(written, &err);
    for (size_t limit = 300; read == BCJ_NO_MEMORY; limit += 300) {
        checker c = {.budget.limit_bytes = limit};
        read = check_file(&c, &file, &err);
        CU_ASSERT_EQUAL(c.n_wrong, 0);
    }
    ASSERT_OK(read, &err);
    bcj_buffer_free(&file);
}
