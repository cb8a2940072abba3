/* From what a survey has seen of a column to its type.
 *
 * Each file speaks for itself: its own values, its other columns and its separator say which mark is the decimal one,
 * and its own dates whether the day comes first. Where they do not agree the column stays text, and its type carries a
 * doubt, so that the uses in which text would mislead are refused. */
#ifndef BCJ_FORMAT_CSV_GUESS_H
#define BCJ_FORMAT_CSV_GUESS_H

#include "format/csv/spelling.h"
#include "format/lines/kernels.h"

/* What the values of one file's column have in common. "2" and "2.0" both count as of scale 1, and zeros not at all. */
typedef struct {
    bcj_traits traits;
    uint8_t shortest, longest; /* in bytes */
    uint8_t n_whole;           /* the most digits before a mark */
    uint8_t least_scale, most_scale;
    uint8_t padded_scale; /* the greatest of a fraction that ends in 0 */
} bcj_spellings;

#define BCJ_NO_SPELLINGS ((bcj_spellings){BCJ_ALL_TRAITS, .shortest = UINT8_MAX, .least_scale = UINT8_MAX})

void bcj_spellings_merge(bcj_spellings *into, bcj_spellings other);

/* Programs write all fractions with one scale, or none with a closing 0. Either way each number has one spelling. */
BCJ_INLINE bool bcj_spellings_are_uneven(bcj_spellings seen) { return seen.padded_scale > seen.least_scale; }

BCJ_INLINE bool bcj_traits_mean_text(bcj_traits traits) {
    bcj_traits readings = traits & BCJ_READS_ANY & ~(traits & BCJ_IS_BARE ? 0 : BCJ_READS_NUMBER);
    return !readings || !(traits & BCJ_HAS_NO_WORD);
}

/* The value that best explains a column's type: the first of the weightiest. */
typedef struct {
    enum {
        BCJ_WITNESS_NONE,
        BCJ_WITNESS_FIRST,
        BCJ_WITNESS_MARKED,
        BCJ_WITNESS_UNEVEN,
        BCJ_WITNESS_AMBIGUOUS,
        BCJ_WITNESS_TWIN,
        BCJ_WITNESS_MISFIT,
        BCJ_WITNESS_WORD,
    } weight;
    char text[44];
    uint64_t file, offset;
} bcj_witness;

/* Of a column in all files. The counts are estimates. */
typedef struct {
    uint64_t n_quantities, n_words;
    bcj_witness witness;
} bcj_tally;

void bcj_tally_merge(bcj_tally *into, const bcj_tally *other);

/* What the rest of a file says about the marks in a column. */
typedef struct {
    char separator;
    bcj_traits shown_marks; /* BCJ_READS_POINT, BCJ_READS_COMMA, both or neither */
} bcj_conventions;

bcj_traits bcj_spellings_shown_mark(bcj_spellings seen);

/* Start one as BCJ_NO_GUESS, and add each file's column. */
typedef struct {
    bcj_spellings all, fractions; /* the latter of the files that have any */
    bcj_traits readings;          /* that suit every file, as if all had decimal points and either order of dates */
    bool has_unclear_marks, may_be_lists, may_be_codes, may_have_twins, misleads_casts;
} bcj_guess;

#define BCJ_NO_GUESS ((bcj_guess){.all = BCJ_NO_SPELLINGS, .fractions = BCJ_NO_SPELLINGS, .readings = BCJ_ALL_TRAITS})

void bcj_guess_add(bcj_guess *guess, bcj_spellings seen, bcj_conventions conventions);
bcj_type bcj_guess_type(const bcj_read_options *options, const bcj_guess *guess);
/* Gives *type its doubt, if it deserves one. `cause` is from bcj_guess_cause. `arena` is guarded. */
void bcj_guess_doubt(const bcj_read_options *options, const bcj_guess *guess, const bcj_tally *tally, const char *name,
                     const char *cause, bcj_arena *arena, bcj_type *type);
/* Such as `column "k" is text because of "12b" in "a.csv"`; NULL if there is nothing to explain. */
const char *bcj_guess_cause(const bcj_guess *guess, const bcj_tally *tally, bcj_field column, const char *path,
                            bcj_arena *arena);

/* How one file spells a column. While the type rests on samples, a value that departs from this belies it. */
typedef struct {
    bcj_traits needed; /* as for bcj_spelling_read; of a declared type, those preferred */
    bcj_scales scales;
    uint8_t size; /* if not 0, of every value of a text that sorts rightly only for that reason */
} bcj_csv_form;

bcj_csv_form bcj_guess_form(bcj_type type, bool is_declared, bcj_spellings seen, bcj_conventions conventions);

#endif
