"""Runs a folder's unittest files, and closes with the line that scripts/test counts."""

import argparse
import sys
import unittest
from pathlib import Path


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="FILE_test[.Class[.test_method]]; by default, every *_test.py here")
    names = [Path(name).name.removesuffix(".py") for name in parser.parse_args().names]
    names = names or sorted(file.stem for file in folder.glob("*_test.py"))
    runner = unittest.TextTestRunner(sys.stdout, verbosity=2, resultclass=CountingResult)
    result = runner.run(unittest.defaultTestLoader.loadTestsFromNames(names))
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    print(f"{result.passed} passed, {failed} failed, {len(result.skipped)} skipped")
    return 0 if result.passed and not failed else 1


class CountingResult(unittest.TextTestResult):
    """testsRun less the failures would be wrong, for subtests and class fixtures fail too."""

    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1
