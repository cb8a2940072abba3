"""Keys that share a prefix or a suffix are packed as integers. Their near misses must not match."""

import random

from tables import TableTest

LETTERS = ["a", "b", "0", "\0", "é"]


def literal(text):
    return "NULL" if text is None else "'" + text.replace("\0", r"\u0000") + "'"


def values(name, texts):
    return f"(VALUES {', '.join(f'({i}, {literal(text)})' for i, text in enumerate(texts))}) {name}(i, k)"


def near_misses(rng, text):
    at = rng.randrange(len(text) + 1)
    head, letter = text[:at], rng.choice(LETTERS)
    return [text, head, text[at:], head + letter + text[at:], head + letter + text[at + 1 :], text + "\0"]


class StringKeys(TableTest):
    def test_only_equal_strings_match(self):
        rng, statements, expected = random.Random(1), [], []
        for case in range(150):
            prefix, suffix = ("".join(rng.choices(LETTERS[:2], k=rng.choice([0, 1, 3, 9, 32, 35]))) for _ in "ps")
            longest = rng.choice([0, 1, 2, 4, 7, 8])
            stems = ["".join(rng.choices(LETTERS, k=rng.randint(0, longest))) for _ in range(rng.choice([1, 2, 12]))]
            build = [prefix + stem + suffix for stem in stems]
            probe = [miss for text in build for miss in near_misses(rng, text)] + ["", None]
            build += rng.choice([[], [None]])
            hint, sign = rng.choice(["BROADCAST(b)", "MERGE(b)"]), rng.choice(["=", "<=>"])
            join = f"{values('p', probe)} JOIN {values('b', build)} ON p.k {sign} b.k"
            statements.append(f"SELECT /*+ {hint} */ {case} AS c, p.i AS x, b.i AS y FROM {join}")
            expected += [
                [case, x, y]
                for x, asked in enumerate(probe)
                for y, kept in enumerate(build)
                if asked == kept and (asked is not None or sign == "<=>")
            ]
        self.write("t.csv", "unused\n1\n")
        found = [row for at in range(0, 150, 10) for row in self.rows(";".join(statements[at : at + 10]))]
        self.assertEqual(sorted(found), expected)
