/* After its length, a stream is a series of elements: literals, and copies of earlier output. The low two bits of an
 * element's first byte, its tag, say which kind it is (format_description.txt in Snappy's source). */
#include "format/parquet/snappy.h"

#include "format/parquet/thrift.h"

enum { LITERAL, NEAR_COPY, COPY, FAR_COPY };

#define SHORT_BYTES 16
#define MAX_TAG_LENGTH 60 /* a longer literal's length follows its tag */
#define MAX_COPY_BYTES 64
/* The quick loop stays this far from both ends, so that it can move more bytes than an element has. */
#define MARGIN_BYTES (2 * SHORT_BYTES + MAX_COPY_BYTES)

typedef struct {
    const uint8_t *in, *in_end;
    uint8_t *start, *out, *out_end;
} stream;

/* What a tag says of a copy. Other tags have the length 0 and the distance 0, which no copy may have. */
typedef struct {
    uint16_t distance_mask, distance_base;
    uint32_t length;
} copy_tag;

static copy_tag copy_tags[256];

__attribute__((constructor)) static void fill_copy_tags(void) {
    for (unsigned tag = 0; tag < BCJ_COUNT(copy_tags); tag++) {
        if (tag % 4 == NEAR_COPY) copy_tags[tag] = (copy_tag){0xff, (uint16_t)(tag >> 5 << 8), (tag >> 2 & 7) + 4};
        if (tag % 4 == COPY) copy_tags[tag] = (copy_tag){0xffff, 0, (tag >> 2) + 1};
    }
}

/* The two may overlap. */
BCJ_INLINE void move_short(uint8_t *to, const uint8_t *from) {
    uint8_t bytes[SHORT_BYTES];
    memcpy(bytes, from, sizeof bytes);
    memcpy(to, bytes, sizeof bytes);
}

/* A copy that is long, or overlaps its source and so repeats it. Writes up to MAX_COPY_BYTES + 8. */
BCJ_INLINE void repeat(uint8_t *out, size_t distance, size_t length) {
    const uint8_t *from = out - distance;
    if (distance >= SHORT_BYTES) {
        for (size_t at = 0; at < length; at += SHORT_BYTES) move_short(out + at, from + at);
    } else if (distance > 8) {
        for (size_t at = 0; at < length; at += 8) memcpy(out + at, from + at, 8);
    } else {
        uint64_t pattern = bcj_load64(from) & UINT64_MAX >> (64 - 8 * distance);
        for (size_t n_bits = 8 * distance; n_bits < 64; n_bits *= 2) pattern |= pattern << n_bits;
        static const uint8_t whole_repeats[] = {0, 8, 8, 6, 8, 5, 6, 7, 8}; /* their bytes in a word */
        if (whole_repeats[distance] == 8) /* equal numbers, in runs whose lengths no branch could predict */
            for (size_t at = 0; at < MAX_COPY_BYTES; at += 8) memcpy(out + at, &pattern, 8);
        else
            for (size_t at = 0; at < length; at += whole_repeats[distance]) memcpy(out + at, &pattern, 8);
    }
}

/* Takes a short literal, if there is one, and a copy in each round, and stops at anything else. The time goes into
 * finding each next tag, so that is taken from the word that has been loaded anyway. */
static void decode_quickly(stream *s) {
    if (s->in_end - s->in <= MARGIN_BYTES || s->out_end - s->out <= MARGIN_BYTES) return;
    const uint8_t *in = s->in, *in_limit = s->in_end - MARGIN_BYTES;
    uint8_t *out = s->out, *start = s->start, *out_limit = s->out_end - MARGIN_BYTES;
    for (size_t tag = *in; in < in_limit && out < out_limit;) {
        if (tag % 4 == LITERAL) {
            if (BCJ_UNLIKELY(tag / 4 >= SHORT_BYTES)) break;
            move_short(out, in + 1);
            out += tag / 4 + 1;
            in += tag / 4 + 2;
        }
        uint32_t word = bcj_load32(in);
        copy_tag copy = copy_tags[word & 0xff];
        size_t distance = (word >> 8 & copy.distance_mask) + copy.distance_base;
        if (BCJ_UNLIKELY(distance - 1 >= (size_t)(out - start))) break;
        if (BCJ_LIKELY(copy.length <= SHORT_BYTES && copy.length <= distance)) move_short(out, out - distance);
        else repeat(out, distance, copy.length);
        out += copy.length;
        in += word % 4 + 1;
        tag = (uint8_t)(word >> (word % 4 * 8 + 8));
    }
    s->in = in;
    s->out = out;
}

static bool take_number(stream *s, size_t n_bytes, size_t *out) {
    if (n_bytes > (size_t)(s->in_end - s->in)) return false;
    *out = 0;
    for (size_t i = 0; i < n_bytes; i++) *out |= (size_t)*s->in++ << 8 * i;
    return true;
}

static bool decode_literal(stream *s, size_t last) {
    if (last >= MAX_TAG_LENGTH && !take_number(s, last - MAX_TAG_LENGTH + 1, &last)) return false;
    if (last >= (size_t)(s->in_end - s->in) || last >= (size_t)(s->out_end - s->out)) return false;
    memcpy(s->out, s->in, last + 1);
    s->in += last + 1;
    s->out += last + 1;
    return true;
}

static bool decode_element(stream *s) {
    size_t tag = *s->in++, kind = tag % 4, distance;
    if (kind == LITERAL) return decode_literal(s, tag / 4);
    if (!take_number(s, kind == FAR_COPY ? 4 : kind, &distance)) return false;
    distance += copy_tags[tag].distance_base;
    size_t length = kind == FAR_COPY ? tag / 4 + 1 : copy_tags[tag].length;
    if (distance - 1 >= (size_t)(s->out - s->start) || length > (size_t)(s->out_end - s->out)) return false;
    for (uint8_t *end = s->out + length; s->out < end; s->out++) *s->out = *(s->out - distance);
    return true;
}

bool bcj_snappy_decompress(bcj_bytes stored, uint8_t *out, size_t size) {
    bcj_cursor head = bcj_cursor_over(stored);
    if (bcj_varint_read(&head) != size || head.failed) return false;
    stream s = {head.at, head.at + head.left, out, out, out + size};
    while (s.in < s.in_end) {
        decode_quickly(&s);
        if (!decode_element(&s)) return false;
    }
    return s.out == s.out_end;
}
