/* Prints docs/functions.md from the table of functions. */
#include <stdio.h>

#include "expr/expr.h"

static const char introduction[] =
    "# Functions and operators\n"
    "\n"
    "<!-- Printed by tests/tools/function_reference.c from the table in src/expr/functions. -->\n"
    "\n"
    "These follow Spark SQL 4.1. Names ignore letter case. A function is NULL when an argument is, unless it says\n"
    "otherwise. Errors are those of ANSI mode; [Types](types.md) says what changes without it, and how time zones "
    "apply.\n"
    "Aggregates, windows and generators are in [SQL](sql.md).\n"
    "\n"
    "## Types\n"
    "\n"
    "| Where these meet | They become |\n"
    "|---|---|\n"
    "| Two integers | The wider |\n"
    "| A decimal and an integer or decimal | A decimal that holds both; past 38 digits, scale gives way |\n"
    "| FLOAT or DOUBLE and another number type | DOUBLE |\n"
    "| A string and an integer | BIGINT; text that is not an integer is an error |\n"
    "| A string and another number | DOUBLE; but, unlike in Spark, it compares with a decimal exactly |\n"
    "| A string and a date, timestamp or boolean | That type |\n"
    "| A date and a timestamp | A timestamp, the date at midnight |\n"
    "| Microsecond and nanosecond timestamps | Nanoseconds; they compare exactly in any year |\n"
    "\n"
    "| Decimal operation | Precision | Scale |\n"
    "|---|---|---|\n"
    "| `+`, `-` | max(p1 - s1, p2 - s2) + 1 + scale | max(s1, s2) |\n"
    "| `*` | p1 + p2 + 1 | s1 + s2 |\n"
    "| `/` | p1 - s1 + s2 + scale | max(6, s1 + p2 + 1) |\n"
    "| `%%` | min(p1 - s1, p2 - s2) + scale | max(s1, s2) |\n"
    "\n"
    "Past 38 digits the scale is cut, but not below 6, and the exact result is rounded once. INT counts as\n"
    "DECIMAL(10,0), BIGINT as DECIMAL(20,0), and an integer literal as its digits.\n"
    "\n"
    "## Limits\n"
    "\n"
    "- Arrays and structs compare item by item, NULL first. Maps do not compare. In every set function `-0.0` is "
    "`0.0`.\n"
    "- Regular expressions are Java 17's. These are refused: a look-behind of unbounded length or of over 256 "
    "lengths,\n"
    "  `\\N{name}`, and the rarer Unicode blocks and properties.\n"
    "- Seeded random values repeat from run to run on the same input. They are Spark's own only for `rand`, `randn`,\n"
    "  `uniform` and `randstr`, on the first 16,384 rows of an input that is one partition there and one morsel here.\n"
    "- The key of `parse_url` is plain text, where Spark takes it for a regular expression.\n"
    "- Spark's functions for sketches, XML, VARIANT, collations, Avro, Protobuf, spatial types, encryption and calls "
    "into\n"
    "  Java are refused by name.\n"
    "- An expression may be %d levels deep and have %d parts. A string may be 2 GB long.\n";

/* A bar would end the table's cell. */
static void print_cell(const char *text) {
    for (; *text; text++) printf(*text == '|' ? "\\%c" : "%c", *text);
}

int main(void) {
    printf(introduction, BCJ_EXPR_MAX_DEPTH, BCJ_EXPR_MAX_NODES);
    const char *group = "";
    bcj_function_doc doc;
    for (size_t i = 0; bcj_function_describe(i, &doc); i++) {
        if (strcmp(group, doc.group) != 0) printf("\n## %s\n\n| Form | Meaning |\n|---|---|\n", doc.group);
        group = doc.group;
        printf("| `");
        print_cell(doc.signature);
        printf("` | ");
        print_cell(doc.summary);
        for (const char *const *alias = doc.aliases; *alias; alias++) {
            printf(alias == doc.aliases ? " Also `" : ", `");
            print_cell(*alias);
            printf(alias[1] ? "`" : "`.");
        }
        printf(" |\n");
    }
    return fflush(stdout) != 0;
}
