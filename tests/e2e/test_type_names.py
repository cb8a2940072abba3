"""A type name that is defined twice keeps two headers from being included together, and misleads debuggers."""

import collections
import pathlib
import re
import unittest

SOURCE = pathlib.Path(__file__).parents[2] / "src"
DEFINITION = re.compile(r"^(?:typedef (?:enum|struct) \{.*)?\} (bcj_\w+);$|^struct (bcj_\w+) \{$", re.MULTILINE)


class TypeNames(unittest.TestCase):
    def test_each_has_one_meaning(self):
        places = collections.defaultdict(list)
        for path in SOURCE.rglob("*.[ch]"):
            for typedef, tag in DEFINITION.findall(path.read_text()):
                places[typedef or tag].append(str(path.relative_to(SOURCE)))
        self.assertEqual(places["bcj_node"], ["exec/node.h"])
        self.assertEqual({name: paths for name, paths in places.items() if len(paths) > 1}, {})
