/* The checksummed lz4 frame in which blocks cross the network or go to a spill file. */
#ifndef BCJ_BASE_FRAME_H
#define BCJ_BASE_FRAME_H

#include "base/error.h"

#define BCJ_FRAME_HEADER_BYTES 16
#define BCJ_FRAME_MAX_BYTES ((size_t)0x7E000000) /* of contents: lz4's limit */

/* Writes at most BCJ_FRAME_HEADER_BYTES + raw.size bytes and returns their number: what lz4 does not shrink by an
 * eighth is stored as it is. */
size_t bcj_frame_pack(bcj_bytes raw, bool compress, uint8_t *out);
/* `what` names the block in the error, such as "broadcast". */
BCJ_NODISCARD bcj_status bcj_frame_unpack(bcj_bytes frame, uint8_t *out, size_t raw_size, const char *what,
                                          bcj_error *err);

/* The contents in place, if they were stored as they are and are sound. Else NULL. */
const uint8_t *bcj_frame_view(bcj_bytes frame, size_t raw_size);

#endif
