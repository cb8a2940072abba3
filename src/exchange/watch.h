/* Signs of life, between the driver and each other rank. A peer that stays silent breaks the wire. */
#ifndef BCJ_EXCHANGE_WATCH_H
#define BCJ_EXCHANGE_WATCH_H

#include "exchange/wire.h"

typedef struct bcj_watch bcj_watch;

/* Either every rank has a watch or none has. It is idle until it is given a timeout. */
BCJ_NODISCARD bcj_status bcj_watch_new(bcj_wire *wire, bcj_watch **out, bcj_error *err);
/* 0: for ever. */
void bcj_watch_set_timeout(bcj_watch *watch, double seconds);
/* Collective if a timeout was ever set, unless the wire is broken. */
void bcj_watch_free(bcj_watch *watch);

#endif
