#!/usr/bin/env python3
"""Run the unittest files of a folder, and end with the count of tests that passed and failed.

usage: run_unittests.py FOLDER [PATTERN...], where a pattern such as '*.Slurm.*' picks tests by FILE.CLASS.METHOD
"""

import sys
import unittest

if __name__ == "__main__":
    unittest.defaultTestLoader.testNamePatterns = sys.argv[2:] or None
    result = unittest.TextTestRunner(stream=sys.stdout).run(unittest.defaultTestLoader.discover(sys.argv[1]))
    n_failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
    n_skipped = len(result.skipped)
    print(f"{max(result.testsRun - n_failed - n_skipped, 0)} passed, {n_failed} failed, {n_skipped} skipped")
    sys.exit(not result.wasSuccessful())
