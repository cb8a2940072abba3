#include "format/csv/guess.h"

#include <float.h>

#define NUMBER_KINDS(traits, mark) (((traits) & (mark)) >> ((mark) == BCJ_READS_COMMA ? BCJ_COMMA_SHIFT : 0))

static bool has_all(bcj_traits traits, bcj_traits wanted) { return (traits & wanted) == wanted; }

void bcj_spellings_merge(bcj_spellings *into, bcj_spellings other) {
    *into = (bcj_spellings){into->traits & other.traits,
                            BCJ_MIN(into->shortest, other.shortest),
                            BCJ_MAX(into->longest, other.longest),
                            BCJ_MAX(into->n_whole, other.n_whole),
                            BCJ_MIN(into->least_scale, other.least_scale),
                            BCJ_MAX(into->most_scale, other.most_scale),
                            BCJ_MAX(into->padded_scale, other.padded_scale)};
}

void bcj_tally_merge(bcj_tally *into, const bcj_tally *other) {
    const bcj_witness *known = &into->witness, *found = &other->witness;
    bool is_earlier = found->file != known->file ? found->file < known->file : found->offset < known->offset;
    if (found->weight != known->weight ? found->weight > known->weight : is_earlier) into->witness = *found;
    into->n_quantities += other->n_quantities;
    into->n_words += other->n_words;
}

static bool reads_both_ways(bcj_traits traits) { return (traits & BCJ_READS_POINT) && (traits & BCJ_READS_COMMA); }

/* "1.234.567" shows nothing, as it may be an address or a version. */
bcj_traits bcj_spellings_shown_mark(bcj_spellings seen) {
    if (!(seen.traits & BCJ_HAS_NO_WORD) || reads_both_ways(seen.traits)) return 0;
    if (seen.traits & BCJ_READS_POINT) return BCJ_READS_POINT;
    return (seen.traits & BCJ_READS_COMMA) && !(seen.traits & BCJ_HAS_NO_FRACTION) ? BCJ_READS_COMMA : 0;
}

/* BCJ_READS_POINT or BCJ_READS_COMMA, or 0 if the evidence is lacking or disagrees. */
static bcj_traits choose_decimal_mark(bcj_spellings seen, bcj_conventions conventions) {
    bcj_traits traits = seen.traits, shown = conventions.shown_marks;
    if ((traits & BCJ_READS_NUMBER) && !reads_both_ways(traits)) {
        if (traits & BCJ_READS_POINT) return BCJ_READS_POINT;
        bool is_only_grouped = (traits & BCJ_HAS_NO_FRACTION) && conventions.separator != ';';
        return is_only_grouped && !(shown & BCJ_READS_COMMA) ? 0 : BCJ_READS_COMMA;
    }
    /* Semicolons are used where commas may be decimal marks, and commas where they are not. Tabs say nothing. */
    bool has_commas = (traits & (BCJ_READS_BIGINT | BCJ_HAS_NO_MARK)) == BCJ_READS_BIGINT;
    bool takes_points = conventions.separator == ',' || (conventions.separator != ';' && !has_commas);
    bcj_traits mark = shown == BCJ_READS_NUMBER ? 0 : shown ? shown : takes_points ? BCJ_READS_POINT : 0;
    /* Whoever writes 950 does not write one and a fifth as 1.200; and "1.200" alone proves nothing. */
    bool has_fractions = reads_both_ways(traits) && !(NUMBER_KINDS(traits, mark) & BCJ_READS_BIGINT);
    return has_fractions && (bcj_spellings_are_uneven(seen) ||
                             (!shown && (traits & BCJ_IS_ROUND) && !(traits & BCJ_HAS_NO_MARK)))
               ? 0
               : mark;
}

void bcj_guess_add(bcj_guess *guess, bcj_spellings seen, bcj_conventions conventions) {
    bcj_traits traits = seen.traits, mark = choose_decimal_mark(seen, conventions);
    bool is_marked = (traits & BCJ_READS_NUMBER) && !(traits & BCJ_HAS_NO_MARK);
    bcj_traits kinds = NUMBER_KINDS(traits, mark ? mark : traits & BCJ_READS_POINT ? BCJ_READS_POINT : BCJ_READS_COMMA);
    bool is_whole = kinds & BCJ_READS_BIGINT;
    if (!(guess->all.traits & BCJ_IS_MISSING)) /* what one file has shown does not hold across files */
        seen.traits &= ~(BCJ_IS_FOUND_TO_SORT | BCJ_IS_SEARCHED_FOR_TWINS);
    if (!is_whole) bcj_spellings_merge(&guess->fractions, seen);
    bcj_spellings_merge(&guess->all, seen);
    guess->readings &=
        kinds | (traits & (BCJ_READS_BOOLEAN | BCJ_HAS_NO_TIME)) | (traits & BCJ_READS_DATE ? BCJ_READS_DATE : 0);
    guess->has_unclear_marks |= is_marked && !mark;
    guess->misleads_casts |= is_marked && mark != BCJ_READS_POINT && (traits & BCJ_READS_POINT);
    guess->may_be_lists |= is_marked && is_whole && (traits & BCJ_MAY_BE_LIST) && seen.shortest >= 3;
    guess->may_be_codes |= has_all(traits, BCJ_LIKE_NUMBER | BCJ_HAS_NO_FRACTION) && !(traits & BCJ_IS_NO_CODE);
    bcj_spellings all = guess->all;
    bool is_padded = has_all(all.traits, BCJ_LIKE_NUMBER | BCJ_SORTS_AS_TEXT) &&
                     !(guess->readings & BCJ_READS_BIGINT) && all.shortest < all.longest;
    bool is_uneven = is_padded || bcj_spellings_are_uneven(guess->fractions);
    guess->may_have_twins |= !(traits & BCJ_HAS_NO_TWINS) || (is_uneven && !(all.traits & BCJ_IS_SEARCHED_FOR_TWINS));
}

static bcj_type number_type(const bcj_read_options *options, const bcj_guess *guess) {
    bcj_traits readings = guess->readings;
    if (readings & BCJ_READS_INT) return bcj_type_of(BCJ_INT);
    if (readings & BCJ_READS_BIGINT) return bcj_type_of(BCJ_BIGINT);
    if (options->is_sparks && (readings & BCJ_READS_DECIMAL)) return bcj_type_decimal(guess->all.n_whole, 0);
    if (readings & BCJ_READS_DOUBLE) return bcj_type_of(BCJ_DOUBLE);
    /* A survey does not count the digits of numbers that are short enough for a DOUBLE. */
    bool fits = BCJ_MAX(guess->all.n_whole, DBL_DIG) + guess->all.most_scale <= BCJ_MAX_PRECISION;
    if ((readings & BCJ_READS_DECIMAL) && fits) return bcj_type_decimal(BCJ_MAX_PRECISION, guess->all.most_scale);
    return bcj_type_of(BCJ_STRING);
}

bcj_type bcj_guess_type(const bcj_read_options *options, const bcj_guess *guess) {
    bcj_traits traits = guess->all.traits, readings = guess->readings;
    if ((traits & BCJ_IS_MISSING) || !(traits & BCJ_HAS_NO_WORD)) return bcj_type_of(BCJ_STRING);
    if (readings & BCJ_READS_BOOLEAN) return bcj_type_of(BCJ_BOOLEAN);
    bool may_be_text = guess->has_unclear_marks || guess->may_be_lists || guess->may_be_codes ||
                       !has_all(traits, BCJ_HAS_NO_FRACTION_TWINS | BCJ_IS_BARE);
    if ((readings & BCJ_READS_POINT) && (options->is_sparks || !may_be_text)) return number_type(options, guess);
    if (readings & BCJ_READS_DATE) return bcj_type_of(readings & BCJ_HAS_NO_TIME ? BCJ_DATE : BCJ_TIMESTAMP);
    return bcj_type_of(BCJ_STRING);
}

static bool sorts_as_text(bcj_spellings seen) {
    return has_all(seen.traits, BCJ_SORTS_AS_TEXT | BCJ_HAS_NO_WORD) && seen.shortest == seen.longest;
}

const char *bcj_guess_cause(const bcj_guess *guess, const bcj_tally *tally, bcj_field column, const char *path,
                            bcj_arena *arena) {
    const char *text = tally->witness.text;
    if (!tally->witness.weight) return NULL;
    if (column.type.kind == BCJ_STRING)
        return bcj_arena_printf(arena, "column \"%s\" is text because of \"%s\" in \"%s\"", column.name, text, path);
    if (!guess->may_have_twins || !bcj_type_is_number(column.type)) return NULL;
    return bcj_arena_printf(arena,
                            "column \"%s\" is %s, but spells its numbers in several ways, such as \"%s\" in \"%s\"",
                            column.name, bcj_type_name(column.type).text, text, path);
}

/* The option that makes the column what it seems to be, if there is one. */
static const char *advise(const bcj_read_options *options, const bcj_guess *guess, const bcj_witness *witness,
                          const char *name, bcj_arena *arena) {
    bcj_traits traits = guess->all.traits;
    if (witness->weight == BCJ_WITNESS_WORD) {
        const char *texts = witness->text;
        for (uint32_t i = options->n_null_texts; i--;)
            texts = bcj_arena_printf(arena, "%s|%s", options->null_texts[i].data, texts);
        return bcj_arena_printf(arena, "nullValues='%s' if that means a missing value", texts);
    }
    if (guess->has_unclear_marks && (traits & BCJ_IS_BARE))
        return "decimalMark=, or decimalMark=. to say which mark starts a fraction";
    if (guess->may_be_lists) return "thousandsMark=, or thousandsMark=. if these are whole numbers";
    if (traits & BCJ_LIKE_DATE)
        return traits & BCJ_HAS_NO_TIME ? "dateFormat, such as 'dd.MM.yy', if these are dates"
                                        : "timestampFormat, such as 'dd.MM.yy HH:mm', if these are timestamps";
    if (!(traits & (BCJ_READS_NUMBER | BCJ_IS_BARE))) return NULL; /* units may differ, so none is dropped */
    if (traits & BCJ_LIKE_TIME) return bcj_arena_printf(arena, "columnTypes='%s TIME' if these are times of day", name);
    return bcj_arena_printf(arena, "columnTypes='%s %s' if these are numbers", name,
                            traits & BCJ_SORTS_AS_TEXT ? "DECIMAL(38,0)" : "DOUBLE");
}

void bcj_guess_doubt(const bcj_read_options *options, const bcj_guess *guess, const bcj_tally *tally, const char *name,
                     const char *cause, bcj_arena *arena, bcj_type *type) {
    if (!cause) return;
    unsigned uses = BCJ_USE_KEY;
    if (type->kind == BCJ_STRING) {
        bool is_mostly_quantities = tally->n_quantities >= (tally->n_words ? BCJ_MAX(tally->n_words, 2) : 1);
        bool sorts = sorts_as_text(guess->all) || has_all(guess->all.traits, BCJ_IS_FOUND_TO_SORT | BCJ_HAS_NO_WORD);
        uses = (is_mostly_quantities && !sorts ? BCJ_USE_ORDER : 0) | (guess->misleads_casts ? BCJ_USE_NUMBER : 0) |
               (guess->may_have_twins || guess->may_be_codes ? BCJ_USE_NUMBER_KEY : 0);
    }
    if (!uses) return;
    if (name[strcspn(name, " ,:.-()/'")]) name = bcj_arena_printf(arena, "`%s`", name);
    type->doubted_uses = (uint8_t)uses;
    const char *advice = advise(options, guess, &tally->witness, name, arena);
    type->doubt =
        advice ? bcj_arena_printf(arena, "%s\nSet the option %s, or columnTypes='%s STRING' if the column is text.",
                                  cause, advice, name)
               : bcj_arena_printf(arena,
                                  "%s\nSet the option columnTypes='%s STRING' to use it as text, from which "
                                  "regexp_extract can take numbers.",
                                  cause, name);
}

static bcj_scales scales_of(bcj_spellings seen) {
    if (bcj_spellings_are_uneven(seen)) return BCJ_ANY_SCALE;
    uint8_t scale = seen.least_scale == seen.most_scale ? seen.least_scale : BCJ_MAX(seen.padded_scale, 1);
    return (bcj_scales){scale, UINT8_MAX, scale};
}

bcj_csv_form bcj_guess_form(bcj_type type, bool is_declared, bcj_spellings seen, bcj_conventions conventions) {
    bcj_traits traits = seen.traits, mark = choose_decimal_mark(seen, conventions);
    if (type.kind == BCJ_BOOLEAN) return (bcj_csv_form){.needed = BCJ_READS_BOOLEAN};
    if (type.kind == BCJ_STRING)
        return (bcj_csv_form){traits & BCJ_IS_MISSING, .size = sorts_as_text(seen) ? seen.shortest : 0};
    if (!bcj_type_is_number(type))
        return (bcj_csv_form){.needed = (traits & BCJ_READS_DATE) | (type.kind == BCJ_DATE ? BCJ_HAS_NO_TIME : 0)};
    bcj_csv_form form = {mark, .scales = is_declared || bcj_type_is_integer(type) ? BCJ_ANY_SCALE : scales_of(seen)};
    if (!mark) form.scales.most = 0;
    if (is_declared) return form;
    bcj_traits kind = type.kind == BCJ_INT      ? BCJ_READS_INT
                      : type.kind == BCJ_BIGINT ? BCJ_READS_BIGINT
                      : type.kind == BCJ_DOUBLE ? BCJ_READS_DOUBLE
                                                : BCJ_READS_DECIMAL;
    form.needed = kind << (mark == BCJ_READS_COMMA ? BCJ_COMMA_SHIFT : 0);
    if (!mark || (bcj_type_is_integer(type) && (traits & BCJ_HAS_NO_MARK))) form.needed |= BCJ_HAS_NO_MARK;
    if (traits & BCJ_HAS_NO_FRACTION) form.needed |= BCJ_IS_NO_CODE;
    return form;
}
