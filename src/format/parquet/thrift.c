#include "format/parquet/thrift.h"

#define MAX_SKIP_DEPTH 32

static uint8_t read_byte(bcj_cursor *in) {
    if (in->failed || !in->left) {
        in->failed = true;
        return 0;
    }
    in->left--;
    return *in->at++;
}

static uint32_t checked_count(bcj_cursor *in, uint64_t n) {
    if (n > in->left || n > INT32_MAX) in->failed = true;
    return in->failed ? 0 : (uint32_t)n;
}

static uint32_t read_list_header(bcj_cursor *in, bcj_thrift_type *element) {
    uint8_t byte = read_byte(in);
    *element = (bcj_thrift_type)(byte & 15);
    return checked_count(in, byte >> 4 == 15 ? bcj_varint_read(in) : byte >> 4);
}

bool bcj_thrift_next(bcj_cursor *in, bcj_thrift_field *field) {
    uint8_t byte = read_byte(in);
    field->type = (bcj_thrift_type)(byte & 15);
    if (field->type == BCJ_THRIFT_STOP) return false;
    field->id = (int16_t)(byte >> 4 ? field->id + (byte >> 4) : bcj_unzigzag(bcj_varint_read(in)));
    return !in->failed;
}

static void skip_value(bcj_cursor *in, bcj_thrift_type type, unsigned depth);

/* A boolean is part of its field's header, but a byte of its own in a container. */
static void skip_element(bcj_cursor *in, bcj_thrift_type type, unsigned depth) {
    skip_value(in, type == BCJ_THRIFT_TRUE || type == BCJ_THRIFT_FALSE ? BCJ_THRIFT_BYTE : type, depth);
}

static void skip_map(bcj_cursor *in, unsigned depth) {
    uint32_t n = checked_count(in, bcj_varint_read(in));
    uint8_t types = n ? read_byte(in) : 0;
    for (; n && !in->failed; n--) {
        skip_element(in, (bcj_thrift_type)(types >> 4), depth);
        skip_element(in, (bcj_thrift_type)(types & 15), depth);
    }
}

static void skip_value(bcj_cursor *in, bcj_thrift_type type, unsigned depth) {
    bcj_thrift_type element;
    switch (depth > MAX_SKIP_DEPTH ? BCJ_THRIFT_STOP : type) {
    case BCJ_THRIFT_TRUE:
    case BCJ_THRIFT_FALSE: break;
    case BCJ_THRIFT_BYTE: read_byte(in); break;
    case BCJ_THRIFT_I16:
    case BCJ_THRIFT_I32:
    case BCJ_THRIFT_I64: bcj_varint_read(in); break;
    case BCJ_THRIFT_DOUBLE: bcj_cursor_take(in, 8); break;
    case BCJ_THRIFT_UUID: bcj_cursor_take(in, 16); break;
    case BCJ_THRIFT_BINARY: bcj_thrift_binary(in, type); break;
    case BCJ_THRIFT_LIST:
    case BCJ_THRIFT_SET:
        for (uint32_t n = read_list_header(in, &element); n && !in->failed; n--) skip_element(in, element, depth + 1);
        break;
    case BCJ_THRIFT_MAP: skip_map(in, depth + 1); break;
    case BCJ_THRIFT_STRUCT:
        for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) skip_value(in, f.type, depth + 1);
        break;
    default: in->failed = true;
    }
}

void bcj_thrift_skip(bcj_cursor *in, bcj_thrift_type type) { skip_value(in, type, 0); }

int64_t bcj_thrift_integer(bcj_cursor *in, bcj_thrift_type type) {
    if (type == BCJ_THRIFT_BYTE) return (int8_t)read_byte(in);
    if (type < BCJ_THRIFT_I16 || type > BCJ_THRIFT_I64) in->failed = true;
    return bcj_unzigzag(bcj_varint_read(in));
}

int32_t bcj_thrift_int32(bcj_cursor *in, bcj_thrift_type type) {
    int64_t value = bcj_thrift_integer(in, type);
    if (value != (int32_t)value) in->failed = true;
    return (int32_t)value;
}

bcj_bytes bcj_thrift_binary(bcj_cursor *in, bcj_thrift_type type) {
    if (type != BCJ_THRIFT_BINARY) in->failed = true;
    uint32_t size = checked_count(in, bcj_varint_read(in));
    return (bcj_bytes){bcj_cursor_take(in, size), size};
}

uint32_t bcj_thrift_list(bcj_cursor *in, bcj_thrift_type type) {
    if (type != BCJ_THRIFT_LIST) in->failed = true;
    return read_list_header(in, &type);
}

int32_t bcj_thrift_choice(bcj_cursor *in) {
    bcj_thrift_field f = {0};
    while (bcj_thrift_next(in, &f)) bcj_thrift_skip(in, f.type);
    return f.id;
}

static void put_varint(bcj_thrift_writer *writer, uint64_t value) {
    uint8_t bytes[10];
    bcj_buffer_add(writer->out, bytes, (size_t)(bcj_varint_write(bytes, value) - bytes));
}

static void put_header(bcj_thrift_writer *writer, int32_t id, bcj_thrift_type type) {
    if (id == BCJ_THRIFT_ELEMENT) return;
    int32_t step = id - writer->last_ids[writer->depth];
    assert(step > 0 && step < 16);
    bcj_buffer_add_byte(writer->out, (uint8_t)(step << 4 | (int32_t)type));
    writer->last_ids[writer->depth] = id;
}

void bcj_thrift_put_bool(bcj_thrift_writer *writer, int32_t id, bool value) {
    put_header(writer, id, value ? BCJ_THRIFT_TRUE : BCJ_THRIFT_FALSE);
}

void bcj_thrift_put_byte(bcj_thrift_writer *writer, int32_t id, uint8_t value) {
    put_header(writer, id, BCJ_THRIFT_BYTE);
    bcj_buffer_add_byte(writer->out, value);
}

void bcj_thrift_put_i32(bcj_thrift_writer *writer, int32_t id, int64_t value) {
    put_header(writer, id, BCJ_THRIFT_I32);
    put_varint(writer, bcj_zigzag(value));
}

void bcj_thrift_put_i64(bcj_thrift_writer *writer, int32_t id, uint64_t value) {
    put_header(writer, id, BCJ_THRIFT_I64);
    put_varint(writer, bcj_zigzag((int64_t)value));
}

void bcj_thrift_put_binary(bcj_thrift_writer *writer, int32_t id, const void *data, size_t size) {
    put_header(writer, id, BCJ_THRIFT_BINARY);
    put_varint(writer, size);
    bcj_buffer_add(writer->out, data, size);
}

void bcj_thrift_put_list(bcj_thrift_writer *writer, int32_t id, bcj_thrift_type element, size_t n) {
    put_header(writer, id, BCJ_THRIFT_LIST);
    bcj_buffer_add_byte(writer->out, (uint8_t)(BCJ_MIN(n, (size_t)15) << 4 | element));
    if (n >= 15) put_varint(writer, n);
}

void bcj_thrift_begin(bcj_thrift_writer *writer, int32_t id) {
    put_header(writer, id, BCJ_THRIFT_STRUCT);
    assert(writer->depth + 1 < BCJ_COUNT(writer->last_ids));
    writer->last_ids[++writer->depth] = 0;
}

void bcj_thrift_end(bcj_thrift_writer *writer) {
    bcj_buffer_add_byte(writer->out, BCJ_THRIFT_STOP);
    if (writer->depth) writer->depth--;
}

void bcj_thrift_put_choice(bcj_thrift_writer *writer, int32_t id, int32_t choice) {
    bcj_thrift_begin(writer, id);
    bcj_thrift_begin(writer, choice);
    bcj_thrift_end(writer);
    bcj_thrift_end(writer);
}
