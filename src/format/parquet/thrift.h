/* Thrift's compact protocol, in which footers, page headers and page indexes are written. */
#ifndef BCJ_FORMAT_PARQUET_THRIFT_H
#define BCJ_FORMAT_PARQUET_THRIFT_H

#include "base/buffer.h"

typedef enum {
    BCJ_THRIFT_STOP,
    BCJ_THRIFT_TRUE,
    BCJ_THRIFT_FALSE,
    BCJ_THRIFT_BYTE,
    BCJ_THRIFT_I16,
    BCJ_THRIFT_I32,
    BCJ_THRIFT_I64,
    BCJ_THRIFT_DOUBLE,
    BCJ_THRIFT_BINARY,
    BCJ_THRIFT_LIST,
    BCJ_THRIFT_SET,
    BCJ_THRIFT_MAP,
    BCJ_THRIFT_STRUCT,
    BCJ_THRIFT_UUID,
} bcj_thrift_type;

/* Varints are also those of Parquet's own encodings. */
BCJ_INLINE uint64_t bcj_varint_read(bcj_cursor *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->left; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    in->failed = true;
    return 0;
}

/* Writes at most 10 bytes and returns the end. */
BCJ_INLINE uint8_t *bcj_varint_write(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

BCJ_INLINE size_t bcj_varint_size(uint64_t value) { return (bcj_bit_width(value | 1) + 6) / 7; }
BCJ_INLINE uint64_t bcj_zigzag(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }
BCJ_INLINE int64_t bcj_unzigzag(uint64_t value) { return (int64_t)(value >> 1 ^ -(value & 1)); }

/* Reading. A struct is read as `for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);)`, taking or skipping each
 * field's value. Malformed bytes, or a value of another type than the one asked for, set `in->failed`. */
typedef struct {
    int32_t id;
    bcj_thrift_type type;
} bcj_thrift_field;

bool bcj_thrift_next(bcj_cursor *in, bcj_thrift_field *field);
void bcj_thrift_skip(bcj_cursor *in, bcj_thrift_type type);
int64_t bcj_thrift_integer(bcj_cursor *in, bcj_thrift_type type);
int32_t bcj_thrift_int32(bcj_cursor *in, bcj_thrift_type type);
bcj_bytes bcj_thrift_binary(bcj_cursor *in, bcj_thrift_type type);
/* The number of elements that follow, which is at most the number of bytes left. */
uint32_t bcj_thrift_list(bcj_cursor *in, bcj_thrift_type type);
/* The id of a union's member, whose contents are skipped. */
int32_t bcj_thrift_choice(bcj_cursor *in);

/* Writing. Start one as `(bcj_thrift_writer){.out = buffer}`, which opens the outermost struct. Fields go in order of
 * their ids; a list's elements have the id BCJ_THRIFT_ELEMENT. */
typedef struct {
    bcj_buffer *out;
    unsigned depth;
    int32_t last_ids[8];
} bcj_thrift_writer;

#define BCJ_THRIFT_ELEMENT 0

void bcj_thrift_put_bool(bcj_thrift_writer *writer, int32_t id, bool value);
void bcj_thrift_put_byte(bcj_thrift_writer *writer, int32_t id, uint8_t value);
void bcj_thrift_put_i32(bcj_thrift_writer *writer, int32_t id, int64_t value);
void bcj_thrift_put_i64(bcj_thrift_writer *writer, int32_t id, uint64_t value);
void bcj_thrift_put_binary(bcj_thrift_writer *writer, int32_t id, const void *data, size_t size);
void bcj_thrift_put_list(bcj_thrift_writer *writer, int32_t id, bcj_thrift_type element, size_t n);
void bcj_thrift_begin(bcj_thrift_writer *writer, int32_t id);
void bcj_thrift_end(bcj_thrift_writer *writer);
/* A union whose member `choice` is an empty struct. */
void bcj_thrift_put_choice(bcj_thrift_writer *writer, int32_t id, int32_t choice);

#endif
