/* Each kernel takes a run of fields in two loops: plain loads that copy their bytes into arrays of words, and
 * arithmetic on those words that the compiler turns into vector instructions. */
#include "format/lines/kernels.h"

#include "column/text.h"

#define RUN 256
#define EACH_BYTE UINT64_C(0x0101010101010101)
#define ZEROS (EACH_BYTE * '0')
#define MAX_WORDS 4

typedef struct {
    uint32_t n;
    const char *text;
    _Alignas(64) uint32_t starts[RUN], sizes[RUN];
    _Alignas(64) uint64_t words[MAX_WORDS][RUN];
    _Alignas(64) uint64_t values[RUN], faults[RUN];
} run;

/* Non-zero if a byte is above 9. */
BCJ_INLINE uint64_t non_digits(uint64_t digits) { return ((digits + EACH_BYTE * 0x76) | digits) & EACH_BYTE * 0x80; }

/* Each byte becomes ten times itself plus the next. */
BCJ_INLINE uint64_t digit_pairs(uint64_t digits) { return digits * 10 + (digits >> 8); }

BCJ_INLINE uint64_t eight_digits(uint64_t digits) {
    uint64_t pairs = digit_pairs(digits) & UINT64_C(0x00ff00ff00ff00ff);
    uint64_t fours = (pairs * 100 + (pairs >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (fours & 0xffff) * 10000 + (fours >> 32);
}

/* The digits in the last `n` bytes of a word, for any `n`. */
BCJ_INLINE uint64_t last_digits(uint64_t word, int64_t n) {
    uint64_t half_shift = (uint64_t)(8 - BCJ_MIN(BCJ_MAX(n, 0), 8)) * 4;
    return (word ^ ZEROS) >> half_shift >> half_shift << half_shift << half_shift;
}

/* Keeps a loop of scattered loads scalar: packing them into vectors is slower than storing each. */
BCJ_INLINE uint64_t load_alone(const char *at) {
    uint64_t word = bcj_load64(at);
    __asm__("" : "+r"(word));
    return word;
}

/* words[1] holds a field's last eight bytes, words[2] the eight before those, words[0] the first of a long one. */
BCJ_INLINE void load_number(run *restrict r, size_t n_words) {
#pragma GCC unroll 4
    for (size_t i = 0; i < r->n; i++) {
        const char *start = r->text + r->starts[i], *end = start + r->sizes[i];
        if (n_words > 1) r->words[0][i] = load_alone(start);
        for (size_t w = 1; w <= n_words; w++) r->words[w][i] = load_alone(end - 8 * w);
    }
}

BCJ_INLINE uint64_t first_bytes(const run *r, size_t n_words, size_t i) {
    return n_words > 1 ? r->words[0][i] : r->words[1][i] >> ((8 - (uint64_t)r->sizes[i]) * 8 & 63);
}

BCJ_INLINE void read_integers(run *restrict r, size_t n_words, uint64_t max_magnitude) {
    load_number(r, n_words);
    for (size_t i = 0, n = r->n; i < n; i++) {
        uint64_t head = first_bytes(r, n_words, i), minus = (head & 0xff) == '-', magnitude = 0, fault = 0;
        int64_t size = (int64_t)(r->sizes[i] - minus);
#pragma GCC unroll 3
        for (size_t w = n_words; w > 0; w--) {
            uint64_t digits = last_digits(r->words[w][i], size - 8 * (int64_t)(w - 1));
            fault |= non_digits(digits);
            magnitude = magnitude * 100000000 + eight_digits(digits);
        }
        fault |= (uint64_t)(((head >> 8 * minus & 0xff) == '0') & (size > 1));
        r->faults[i] = fault | (size < 1) | (size > 19) | (magnitude > max_magnitude);
        r->values[i] = (magnitude ^ -minus) + minus;
    }
}

/* 1 in each byte that equals `byte`. */
BCJ_INLINE uint64_t find_byte(uint64_t word, uint8_t byte) {
    uint64_t differs = word ^ (EACH_BYTE * byte), low_bits = EACH_BYTE * 0x7f;
    return ~(((differs & low_bits) + low_bits) | differs | low_bits) >> 7;
}

/* Exact below 2^52, and a vector operation even before AVX-512. */
BCJ_INLINE double to_double(uint64_t integer) {
    union {
        uint64_t bits;
        double real;
    } shifted = {integer | UINT64_C(0x4330000000000000)};
    return shifted.real - 0x1p52;
}

BCJ_INLINE int64_t power_of_scale(unsigned scale) { return (int64_t)bcj_power_of_ten(BCJ_MIN(scale, 18)); }

/* The digits before the mark move up into its place, and the mark's flag, read as a digit, is the power of ten to
 * divide by. Both are exact as doubles, so the quotient is correctly rounded. */
BCJ_INLINE void read_doubles(run *restrict r, size_t n_words, bcj_kernel kernel) {
    uint8_t mark = (uint8_t)kernel.decimal_mark;
    int64_t least = kernel.scales.least > 1 ? power_of_scale(kernel.scales.least) : 1;
    int64_t most = power_of_scale(kernel.scales.most), most_padded = power_of_scale(kernel.scales.most_padded);
    load_number(r, n_words);
    for (size_t i = 0, n = r->n; i < n; i++) {
        uint64_t head = first_bytes(r, n_words, i), minus = (head & 0xff) == '-';
        int64_t size = (int64_t)(r->sizes[i] - minus);
        uint64_t late = last_digits(r->words[1][i], size);
        uint64_t early = n_words > 1 ? last_digits(r->words[2][i], size - 8) : 0;
        uint64_t late_mark = find_byte(late, mark ^ '0'), early_mark = n_words > 1 ? find_byte(early, mark ^ '0') : 0;
        uint64_t in_late = late_mark != 0, in_early = early_mark != 0, has_mark = in_late | in_early;
        uint64_t late_moved = late_mark - in_late, early_moved = (early_mark - in_early) | -in_late;
        late = (late & ~(late_moved | late_mark * 255)) | (late & late_moved) << 8 | (early >> 56 & -in_late);
        early = (early & ~(early_moved | early_mark * 255)) | (early & early_moved) << 8;
        head >>= 8 * minus;
        uint64_t fault = non_digits(late) | non_digits(early) | (in_late & in_early) | (late_mark >> 56);
        fault |= (late_mark & (late_mark - 1)) | (early_mark & (early_mark - 1)) | ((head & 0xff) == mark);
        fault |= (uint64_t)(((head & 0xff) == '0') & (size > 1) & ((head >> 8 & 0xff) != mark));
        uint64_t digits = eight_digits(early) * 100000000 + eight_digits(late);
        uint64_t power = eight_digits(early_mark) * 100000000 + eight_digits(late_mark) + (1 - has_mark);
        int64_t limit = late >> 56 ? most : BCJ_MIN(most, most_padded);
        fault |= digits & -(uint64_t)(((int64_t)power < least) | ((int64_t)power > limit));
        r->faults[i] = fault | (size < 1) | (size - (int64_t)has_mark > 15);
        union {
            double real;
            uint64_t bits;
        } quotient = {to_double(digits) / to_double(power)};
        r->values[i] = quotient.bits | minus << 63;
    }
}

BCJ_INLINE uint32_t byte_of(uint64_t word, unsigned index) { return (uint32_t)(word >> 8 * index) & 0xff; }

/* From the digits of "YYYY-MM-" and "DD", as bcj_days_from_civil but in unsigned 32 bits. */
BCJ_INLINE int32_t read_days(uint64_t first, uint32_t day, uint64_t *fault) {
    *fault |= non_digits(first) | (first & UINT64_C(0xff0000ff00000000));
    uint64_t pairs = digit_pairs(first);
    uint32_t century = byte_of(pairs, 0), in_century = byte_of(pairs, 2), month = byte_of(pairs, 5);
    uint32_t is_leap = ((in_century ? in_century : century) & 3) == 0;
    uint32_t n_days = month == 2 ? 28 + is_leap : 30 + ((month + (month >> 3)) & 1);
    *fault |= (uint32_t)((month - 1 > 11) | (day - 1 >= n_days) | ((century | in_century) == 0));
    uint32_t year = century * 100 + in_century - (month <= 2), from_march = month <= 2 ? month + 9 : month - 3;
    uint32_t centuries = year * 5243 >> 19;
    return (int32_t)(year * 365 + year / 4 - centuries + centuries / 4 + ((from_march * 979 + 15) >> 5) + day - 719469);
}

/* Rewrites "31/01/2024" or "01/31/2024", with any one of - . / between the parts, as "2024-01-31". */
BCJ_INLINE void put_year_first(run *restrict r, bool is_day_first) {
    unsigned day_shift = is_day_first ? 0 : 24, month_shift = 24 - day_shift;
    for (size_t i = 0, n = r->n; i < n; i++) {
        uint64_t first = r->words[0][i], second = r->words[1][i], mark = first >> 16 & 0xff;
        uint64_t year = first >> 48 | (second & 0xffff) << 16, month = first >> month_shift & 0xffff;
        bool has_marks = (mark - '-' <= '/' - '-') & ((first >> 40 & 0xff) == mark);
        r->words[0][i] = has_marks ? year | (uint64_t)'-' << 32 | month << 40 | (uint64_t)'-' << 56 : first;
        r->words[1][i] = has_marks ? (second & ~UINT64_C(0xffff)) | (first >> day_shift & 0xffff) : second;
    }
}

BCJ_INLINE void load_moments(run *restrict r, size_t n_words, bcj_kernel kernel) {
    for (size_t i = 0; i < r->n; i++)
        for (size_t w = 0; w < n_words; w++) r->words[w][i] = load_alone(r->text + r->starts[i] + 8 * w);
    if (kernel.order != BCJ_YEAR_FIRST) put_year_first(r, kernel.order == BCJ_DAY_FIRST);
}

BCJ_INLINE void read_dates(run *restrict r, bcj_kernel kernel) {
    load_moments(r, 2, kernel);
    uint64_t model = bcj_load64("0000-00-");
    for (size_t i = 0, n = r->n; i < n; i++) {
        uint64_t day = (r->words[1][i] ^ ZEROS) & 0xffff, fault = non_digits(day) | (r->sizes[i] ^ 10);
        r->values[i] = (uint64_t)(int64_t)read_days(r->words[0][i] ^ model, byte_of(digit_pairs(day), 0), &fault);
        r->faults[i] = fault;
    }
}

BCJ_INLINE void read_timestamps(run *restrict r, bcj_kernel kernel, bool has_more_than_seconds) {
    load_moments(r, has_more_than_seconds ? 4 : 3, kernel);
    uint64_t date_model = bcj_load64("0000-00-"), time_model = bcj_load64("00 00:00");
    for (size_t i = 0, n = r->n; i < n; i++) {
        uint64_t time = r->words[1][i] ^ time_model, rest = r->words[2][i], size = r->sizes[i], micros = 0;
        time &= (time & 0xff0000) == (uint64_t)('T' ^ ' ') << 16 ? ~UINT64_C(0xff0000) : UINT64_MAX;
        uint64_t second = (rest ^ (ZEROS << 8 | ':')) & 0xffffff;
        uint64_t fault =
            non_digits(time) | (time & UINT64_C(0x0000ff0000ff0000)) | non_digits(second) | (second & 0xff);
        if (has_more_than_seconds) {
            uint64_t tail = rest >> 24 | r->words[3][i] << 40; /* from the point on */
            size -= (uint64_t)((size - 20 < 8) & ((tail >> ((size - 20) * 8 & 63) & 0xff) == 'Z'));
            uint64_t has_fraction = (uint64_t)((size - 21 < 6) & ((tail & 0xff) == '.'));
            uint64_t unused_bits = (28 - size) * 8 & 63;
            uint64_t digits = ((tail >> 8 ^ ZEROS) << unused_bits >> unused_bits << 16) & -has_fraction;
            fault |= non_digits(digits);
            micros = eight_digits(digits);
            size = has_fraction ? 19 : size;
        }
        uint64_t pairs = digit_pairs(time);
        uint32_t hour = byte_of(pairs, 3), minute = byte_of(pairs, 6), seconds = byte_of(digit_pairs(second), 1);
        int64_t days = read_days(r->words[0][i] ^ date_model, byte_of(pairs, 0), &fault);
        r->faults[i] = fault | (size ^ 19) | (uint32_t)((hour > 23) | (minute > 59) | (seconds > 59));
        r->values[i] = ((uint64_t)days * 86400 + (hour * 3600 + minute * 60 + seconds)) * 1000000 + micros;
    }
}

BCJ_INLINE void copy_extents(run *restrict r, bcj_field_extents extents, const uint32_t *listed, bool are_adjacent) {
    size_t first = listed[0], n = r->n;
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++) {
        bcj_field_extent extent = bcj_field_extent_at(extents, are_adjacent ? first + i : listed[i]);
        r->starts[i] = extent.start;
        r->sizes[i] = extent.end - extent.start;
    }
}

/* Returns the largest size. */
BCJ_INLINE uint32_t find_fields(run *restrict r, bcj_kernel_input in, const uint32_t *listed) {
    if (listed[r->n - 1] - listed[0] == r->n - 1) copy_extents(r, in.extents, listed, true);
    else copy_extents(r, in.extents, listed, false);
    for (size_t i = 0; in.is_padded && i < r->n; i++) {
        uint32_t has_space = (r->sizes[i] > 0) & (r->text[r->starts[i]] == ' ');
        r->starts[i] += has_space;
        r->sizes[i] -= has_space;
    }
    for (size_t i = 0; in.has_quotes && i < r->n; i++) {
        const uint8_t *start = (const uint8_t *)r->text + r->starts[i];
        uint32_t is_quoted = (r->sizes[i] > 1) & (*start == in.quote) & ((start + r->sizes[i])[-1] == in.quote);
        r->starts[i] += is_quoted;
        r->sizes[i] -= 2 * is_quoted;
    }
    uint32_t longest = 0;
    for (size_t i = 0; i < r->n; i++) longest = BCJ_MAX(longest, r->sizes[i]);
    return longest;
}

BCJ_INLINE void read_run(run *restrict r, bcj_kernel kernel, uint32_t longest) {
    if (kernel.kind == BCJ_KERNEL_DATE) read_dates(r, kernel);
    else if (kernel.kind == BCJ_KERNEL_TIMESTAMP && longest <= 19) read_timestamps(r, kernel, false);
    else if (kernel.kind == BCJ_KERNEL_TIMESTAMP) read_timestamps(r, kernel, true);
    else if (kernel.kind == BCJ_KERNEL_DOUBLE && longest <= 8) read_doubles(r, 1, kernel);
    else if (kernel.kind == BCJ_KERNEL_DOUBLE) read_doubles(r, 2, kernel);
    else if (longest <= 8) read_integers(r, 1, kernel.max_magnitude);
    else if (longest <= 16) read_integers(r, 2, kernel.max_magnitude);
    else read_integers(r, 3, kernel.max_magnitude);
}

BCJ_CLONES static bcj_field_sizes run_kernel(bcj_kernel kernel, bcj_kernel_input in, const uint32_t *listed, uint32_t n,
                                             bcj_kernel_output out) {
    run r;
    uint32_t below_shortest = UINT32_MAX - 1, longest = 0;
    r.text = in.text;
    for (uint32_t done = 0; done < n; done += RUN) {
        size_t count = r.n = BCJ_MIN(n - done, RUN);
        uint32_t longest_here = find_fields(&r, in, listed + done);
        longest = BCJ_MAX(longest, longest_here);
        for (size_t i = 0; i < count; i++) below_shortest = BCJ_MIN(below_shortest, r.sizes[i] - 1);
        read_run(&r, kernel, longest_here);
        uint8_t *restrict nulls = out.nulls + done, *restrict odd = out.odd + done;
        for (size_t i = 0; i < count; i++) {
            nulls[i] = r.sizes[i] == 0;
            odd[i] = (r.faults[i] != 0) & (r.sizes[i] != 0);
        }
        if (kernel.kind == BCJ_KERNEL_INT32 || kernel.kind == BCJ_KERNEL_DATE)
            for (size_t i = 0; i < count; i++)
                ((uint32_t *)out.values)[done + i] = r.sizes[i] ? (uint32_t)r.values[i] : 0;
        else
            for (size_t i = 0; i < count; i++) ((uint64_t *)out.values)[done + i] = r.sizes[i] ? r.values[i] : 0;
    }
    return (bcj_field_sizes){below_shortest + 1, longest};
}

bcj_field_sizes bcj_kernel_run(bcj_kernel kernel, bcj_kernel_input in, const uint32_t *listed, uint32_t n,
                               bcj_kernel_output out) {
    if (kernel.kind != BCJ_KERNEL_NONE) return run_kernel(kernel, in, listed, n, out);
    memset(out.nulls, 0, n);
    memset(out.odd, 1, n);
    return BCJ_NO_FIELD_SIZES;
}
