/* A result as an aligned table. */
#ifndef BCJ_CLI_TABLE_H
#define BCJ_CLI_TABLE_H

#include <bcjoin/bcjoin.h>
#include <stdio.h>

/* Cuts cells, and then leaves out columns, to fit `max_width`; a last line says what is not shown. False, with errno
 * set, if there is no memory. */
bool bcj_print_table(FILE *out, const bcj_preview *preview, size_t max_width);

#endif
