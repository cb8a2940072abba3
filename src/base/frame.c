#include "base/frame.h"

#include <lz4.h>

#include "base/hash.h"

typedef struct {
    uint64_t checksum; /* of what follows the header, seeded with the two sizes */
    uint32_t raw_size, stored_size;
} header;

_Static_assert(sizeof(header) == BCJ_FRAME_HEADER_BYTES, "the header's size is part of the interface");

static uint64_t checksum(header head, const uint8_t *stored) {
    return bcj_hash_combine(bcj_hash_bytes(stored, head.stored_size), (uint64_t)head.raw_size << 32 | head.stored_size);
}

size_t bcj_frame_pack(bcj_bytes raw, bool compress, uint8_t *out) {
    assert(raw.size <= BCJ_FRAME_MAX_BYTES);
    uint8_t *stored = out + sizeof(header);
    int size = (int)raw.size, packed = 0;
    if (compress && size >= 64)
        packed = LZ4_compress_default((const char *)raw.data, (char *)stored, size, size - size / 8);
    if (!packed && size) memcpy(stored, raw.data, raw.size);
    header head = {0, (uint32_t)size, (uint32_t)(packed ? packed : size)};
    head.checksum = checksum(head, stored);
    memcpy(out, &head, sizeof head);
    return sizeof head + head.stored_size;
}

static bool is_sound(bcj_bytes frame, size_t raw_size) {
    header head;
    if (frame.size < sizeof head) return false;
    memcpy(&head, frame.data, sizeof head);
    return head.raw_size == raw_size && head.stored_size == frame.size - sizeof head &&
           head.checksum == checksum(head, frame.data + sizeof head);
}

const uint8_t *bcj_frame_view(bcj_bytes frame, size_t raw_size) {
    return frame.size == sizeof(header) + raw_size && is_sound(frame, raw_size) ? frame.data + sizeof(header) : NULL;
}

static bool unpack(bcj_bytes frame, uint8_t *out, size_t raw_size) {
    if (!is_sound(frame, raw_size)) return false;
    const uint8_t *stored = frame.data + sizeof(header);
    size_t stored_size = frame.size - sizeof(header);
    if (stored_size != raw_size)
        return LZ4_decompress_safe((const char *)stored, (char *)out, (int)stored_size, (int)raw_size) == (int)raw_size;
    if (raw_size) memcpy(out, stored, raw_size);
    return true;
}

bcj_status bcj_frame_unpack(bcj_bytes frame, uint8_t *out, size_t raw_size, const char *what, bcj_error *err) {
    return unpack(frame, out, raw_size) ? BCJ_OK : bcj_fail(err, "a %s block is corrupt: its checksum is wrong", what);
}
