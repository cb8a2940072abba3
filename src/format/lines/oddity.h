#ifndef BCJ_FORMAT_LINES_ODDITY_H
#define BCJ_FORMAT_LINES_ODDITY_H

/* Rows that a warning counts. A blank one has all of its fields, and nothing in them. */
typedef enum { BCJ_ROW_MALFORMED, BCJ_ROW_BLANK, BCJ_ROW_HEADER, BCJ_ROW_MATCHING, BCJ_N_ODDITIES } bcj_oddity;

#endif
