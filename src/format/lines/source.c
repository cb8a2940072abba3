#include "format/lines/source.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "base/file.h"
#include "base/units.h"

#define STAGE_BYTES ((size_t)32 << 10)

/* Bytes between two steps. */
typedef struct {
    char data[STAGE_BYTES];
    size_t at, size;
} stage;

struct bcj_text_stream {
    stage packed, encoded, decoded;
    struct inflate_state gzip;
    ZSTD_DCtx *zstd;
    size_t zstd_bytes; /* charged to the budget */
    bool is_mid_frame;
    iconv_t decoder; /* NULL for UTF-8 */
};

bcj_status bcj_text_find_packing(bcj_text_file *file, bcj_error *err) {
    uint8_t magic[4] = {0};
    BCJ_TRY(bcj_read_at(file->fd, file->input->path, magic, BCJ_MIN(sizeof magic, file->input->size_bytes), 0, err));
    uint32_t word = bcj_load32(magic);
    bool is_zstd = word == ZSTD_MAGICNUMBER || (word & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    file->packing = is_zstd ? BCJ_ZSTD : magic[0] == 0x1f && magic[1] == 0x8b ? BCJ_GZIP : BCJ_UNPACKED;
    return BCJ_OK;
}

static bcj_status read_disk(bcj_text_source *source, char *out, size_t wanted, size_t *n, bcj_error *err) {
    *n = BCJ_MIN(wanted, source->end - source->position);
    source->position += *n;
    return bcj_read_at(source->file.fd, source->file.input->path, out, *n, source->position - *n, err);
}

static bcj_status fail_damaged(const bcj_text_source *source, const char *reason, bcj_error *err) {
    BCJ_TRY(bcj_input_check(source->file.input, source->file.fd, err)); /* a change is the better explanation */
    return bcj_fail(err, "cannot unpack \"%s\": %s", source->file.input->path, reason);
}

static bcj_status step_gzip(bcj_text_source *source, ZSTD_inBuffer *in, ZSTD_outBuffer *out, bcj_error *err) {
    struct bcj_text_stream *stream = source->stream;
    struct inflate_state *gzip = &stream->gzip;
    if (!stream->is_mid_frame) { /* a file may have many members */
        isal_inflate_reset(gzip);
        gzip->crc_flag = ISAL_GZIP;
    }
    gzip->next_in = (uint8_t *)in->src + in->pos;
    gzip->avail_in = (uint32_t)(in->size - in->pos);
    gzip->next_out = (uint8_t *)out->dst + out->pos;
    gzip->avail_out = (uint32_t)(out->size - out->pos);
    int result = isal_inflate(gzip);
    in->pos = in->size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    stream->is_mid_frame = gzip->block_state != ISAL_BLOCK_FINISH;
    if (result == ISAL_DECOMP_OK) return BCJ_OK;
    return fail_damaged(source, result == ISAL_INCORRECT_CHECKSUM ? "its checksum does not match" : "it is damaged",
                        err);
}

static bcj_status step_zstd(bcj_text_source *source, ZSTD_inBuffer *in, ZSTD_outBuffer *out, bcj_error *err) {
    struct bcj_text_stream *stream = source->stream;
    size_t result = ZSTD_decompressStream(stream->zstd, out, in);
    if (ZSTD_isError(result)) return fail_damaged(source, ZSTD_getErrorName(result), err);
    stream->is_mid_frame = result != 0;
    size_t held = BCJ_MAX(ZSTD_sizeof_DCtx(stream->zstd), stream->zstd_bytes);
    if (bcj_budget_charge(source->budget, held - stream->zstd_bytes)) {
        stream->zstd_bytes = held;
        return BCJ_OK;
    }
    bcj_error_set_memory(err);
    bcj_error_prefix(err, "unpacking \"%s\" takes %s: ", source->file.input->path, bcj_size_text(held).text);
    bcj_error_hint(err, "Allow more memory or fewer threads, or pack the file without zstd's --long.");
    return BCJ_NO_MEMORY;
}

static bcj_status read_unpacked(bcj_text_source *source, char *text, size_t wanted, size_t *n, bcj_error *err) {
    if (source->file.packing == BCJ_UNPACKED) return read_disk(source, text, wanted, n, err);
    assert(source->stream);
    stage *packed = &source->stream->packed;
    ZSTD_outBuffer out = {text, wanted, 0};
    while (out.pos < wanted) {
        /* ISA-L misreads a member's header that comes in pieces, so a member starts with plenty of input. */
        size_t left = packed->size - packed->at;
        if (!left || (!source->stream->is_mid_frame && left < STAGE_BYTES / 2)) {
            memmove(packed->data, packed->data + packed->at, left);
            BCJ_TRY(read_disk(source, packed->data + left, STAGE_BYTES - left, &packed->size, err));
            packed->at = 0;
            packed->size += left;
        }
        if (!packed->size && !source->stream->is_mid_frame) break;
        if (!source->stream->is_mid_frame && !packed->data[packed->at]) { /* tapes and some archivers pad with zeros */
            packed->at++;
            continue;
        }
        ZSTD_inBuffer in = {packed->data, packed->size, packed->at};
        size_t before = out.pos;
        BCJ_TRY((source->stream->zstd ? step_zstd : step_gzip)(source, &in, &out, err));
        packed->at = in.pos;
        if (!packed->size && out.pos == before && source->stream->is_mid_frame)
            return fail_damaged(source, "it is cut short", err);
    }
    *n = out.pos;
    return BCJ_OK;
}

/* Refills `decoded`, which stays empty at the end. A byte that the encoding lacks becomes 0xFF: that is no UTF-8, so
 * it is reported with its line like any other bad text. */
static bcj_status decode_more(bcj_text_source *source, bcj_error *err) {
    stage *encoded = &source->stream->encoded, *decoded = &source->stream->decoded;
    size_t kept = encoded->size - encoded->at, n = 0;
    memmove(encoded->data, encoded->data + encoded->at, kept);
    BCJ_TRY(read_unpacked(source, encoded->data + kept, STAGE_BYTES - kept, &n, err));
    encoded->size = kept + n;
    char *in = encoded->data, *out = decoded->data;
    size_t in_left = encoded->size, out_left = STAGE_BYTES - 1;
    size_t result = iconv(source->stream->decoder, in_left ? &in : NULL, &in_left, &out, &out_left);
    if (result == (size_t)-1 && out == decoded->data) {
        *out++ = (char)0xFF;
        in_left--;
    }
    encoded->at = encoded->size - in_left;
    decoded->at = 0;
    decoded->size = (size_t)(out - decoded->data);
    return BCJ_OK;
}

bcj_status bcj_text_source_read(bcj_text_source *source, char *out, size_t wanted, size_t *n, bcj_error *err) {
    if (!source->file.encoding) return read_unpacked(source, out, wanted, n, err);
    assert(source->stream);
    stage *decoded = &source->stream->decoded;
    for (*n = 0; *n < wanted;) {
        if (decoded->at == decoded->size) BCJ_TRY(decode_more(source, err));
        if (!decoded->size && !source->stream->encoded.size) break;
        size_t taken = BCJ_MIN(wanted - *n, decoded->size - decoded->at);
        memcpy(out + *n, decoded->data + decoded->at, taken);
        decoded->at += taken;
        *n += taken;
    }
    return BCJ_OK;
}

static bcj_status open_stream(bcj_text_source *source, bcj_error *err) {
    struct bcj_text_stream *stream = source->stream = BCJ_NEW(source->budget, struct bcj_text_stream, 1);
    if (!stream) return bcj_fail_memory(err);

    bcj_packing packing = source->file.packing;
    if (packing == BCJ_GZIP) isal_inflate_init(&stream->gzip);
    if (packing == BCJ_ZSTD && !(stream->zstd = ZSTD_createDCtx())) return bcj_fail_memory(err);
    if (stream->zstd) /* as by zstd --long=31; the budget is the limit */
        ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    const char *encoding = source->file.encoding;
    if (!encoding) return BCJ_OK;
    iconv_t decoder = iconv_open("UTF-8", encoding);
    if ((intptr_t)decoder != -1) stream->decoder = decoder;
    else if (errno == EINVAL) return bcj_fail(err, "encoding \"%s\" is unknown: `iconv -l` lists them all", encoding);
    return stream->decoder ? BCJ_OK : bcj_fail_errno(err, errno, "cannot load encoding \"%s\"", encoding);
}

bcj_status bcj_text_source_start(bcj_text_source *source, const bcj_text_file *file, uint64_t from, uint64_t to,
                                 bcj_error *err) {
    bcj_text_source_close(source);
    source->file = *file;
    source->end = BCJ_MIN(to, file->input->size_bytes);
    source->position = bcj_text_is_stream(file) ? 0 : BCJ_MIN(from, source->end);
    if (!bcj_text_is_stream(file)) return BCJ_OK;
    BCJ_TRY(open_stream(source, err));
    char skipped[4096];
    for (size_t n = 1; from && n; from -= n)
        BCJ_TRY(bcj_text_source_read(source, skipped, BCJ_MIN(from, sizeof skipped), &n, err));
    return BCJ_OK;
}

void bcj_text_source_close(bcj_text_source *source) {
    struct bcj_text_stream *stream = source->stream;
    if (!stream) return;

    ZSTD_freeDCtx(stream->zstd);
    bcj_budget_refund(source->budget, stream->zstd_bytes);
    if (stream->decoder) iconv_close(stream->decoder);
    bcj_free(stream);
    source->stream = NULL;
}

bcj_status bcj_text_read_start(const bcj_text_file *file, bcj_budget *budget, char *out, size_t size, bcj_error *err) {
    bcj_text_source source = {.budget = budget};
    bcj_status st = bcj_text_source_start(&source, file, 0, BCJ_TEXT_END, err);
    if (st == BCJ_OK) st = bcj_text_source_read(&source, out, size, &size, err);
    bcj_text_source_close(&source);
    return st;
}

uint64_t bcj_text_line_at(const bcj_text_file *file, uint64_t offset, bcj_budget *budget) {
    bcj_text_source source = {.budget = budget};
    bcj_error ignored;
    char text[1 + STAGE_BYTES] = ""; /* after the last byte of the piece before */
    uint64_t line = bcj_text_source_start(&source, file, 0, BCJ_TEXT_END, &ignored) == BCJ_OK;
    for (size_t n = 1; line && offset && n; offset -= n) {
        if (bcj_text_source_read(&source, text + 1, BCJ_MIN(offset, STAGE_BYTES), &n, &ignored) != BCJ_OK) line = n = 0;
        uint16_t n_ends = 0;
        for (size_t i = 1; i <= n; i++) n_ends += (text[i] == '\r') | ((text[i] == '\n') & (text[i - 1] != '\r'));
        line += n_ends;
        text[0] = text[n];
    }
    bcj_text_source_close(&source);
    return line;
}

bcj_status bcj_text_locate(const bcj_text_file *file, uint64_t offset, bcj_budget *budget, bcj_error *err) {
    uint64_t line = bcj_text_line_at(file, offset, budget);
    return bcj_error_prefix(err, "\"%s\", %s %" PRIu64 ": ", file->input->path, line ? "line" : "byte",
                            line ? line : offset);
}

void bcj_text_fail_encoding(const bcj_text_file *file, bcj_error *err) {
    (void)bcj_fail(err, "the text is not in the encoding %s", file->encoding ? file->encoding : "UTF-8");
    bcj_error_hint(err, "Name the file's own with the option encoding, such as encoding=windows-1252 or UTF-16.");
}
