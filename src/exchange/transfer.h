/* One leader's part in sending an image between islands. Its calling thread relays frames while its workers pack them
 * at the root, or elsewhere check and unpack them, and copy them to the other NUMA nodes. */
#ifndef BCJ_EXCHANGE_TRANSFER_H
#define BCJ_EXCHANGE_TRANSFER_H

#include "exchange/alarm.h"
#include "exchange/image.h"

typedef struct bcj_transfer bcj_transfer;

/* Does all that can fail before blocks flow. */
BCJ_NODISCARD bcj_status bcj_transfer_new(bcj_cluster *cluster, const bcj_broadcast_options *options,
                                          const bcj_schedule *schedule, const bcj_image *image, bcj_transfer **out,
                                          bcj_error *err);
/* Collective over the leaders. One that fails still plays its part to the end, so none is left waiting. The root adds
 * the frames' sizes to *wire_bytes. */
BCJ_NODISCARD bcj_status bcj_transfer_run(bcj_transfer *transfer, bcj_alarm *alarm, uint64_t *wire_bytes,
                                          bcj_error *err);
void bcj_transfer_free(bcj_transfer *transfer);

#endif
