"""The scenarios and the manual keep up with the headers."""

import re
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "sisci/include"
HEADERS = (INCLUDE / "sisci_api.h").read_text() + (INCLUDE / "sisci_demolib.h").read_text()
SOURCES = {file.name: re.sub(r"//.*", "", file.read_text()) for file in HERE.glob("*/*.c")}


def functions(text):
    """The parameters of each function that is declared."""
    code = re.sub(r"(?s)/\*.*?\*/", "", text)
    return dict(re.findall(r"(?m)^\w[\w *]* (\w+)\(([^)]*)\);", code))


def words(*texts):
    return set(re.findall(r"\w+", " ".join(texts)))


class CApiCoverage(unittest.TestCase):
    def assert_all_in(self, wanted, found, at_least):
        self.assertGreaterEqual(len(wanted), at_least, "the headers were misread")
        self.assertEqual(sorted(set(wanted) - found), [])

    def test_every_source_is_built(self):
        listed = re.findall(r"/(\w+\.c)\b", (HERE / "CMakeLists.txt").read_text())
        self.assertCountEqual(listed, SOURCES)

    def test_every_function_is_called_in_earnest(self):
        earnest = [text for name, text in SOURCES.items() if name != "misuse.c"]
        self.assert_all_in(functions(HEADERS), words(*earnest), 85)

    def test_every_function_that_takes_a_handle_is_given_bad_ones(self):
        takers = [name for name, parameters in functions(HEADERS).items()
                  if re.search(r"sci_(?!error)\w+_t ", parameters)]
        self.assert_all_in(takers, words(SOURCES["misuse.c"], SOURCES["unsupported.c"]), 70)

    def test_every_error_and_flag_that_the_comments_name_is_tried(self):
        declared = (INCLUDE / "sisci_error.h").read_text()
        declared += (INCLUDE / "sisci_constants.h").read_text()
        named = words(HEADERS) & set(re.findall(r"SCI_(?:ERR|FLAG)_(\w+)", declared))
        tried = {re.sub(r"^SCI_(ERR|FLAG)_", "", word) for word in words(*SOURCES.values())}
        self.assert_all_in(named, tried, 50)

    def test_the_porting_page_gives_every_function_a_status(self):
        page = (HERE.parents[1] / "docs/porting.md").read_text()
        rows = re.findall(r"(?m)^\|(.*)\| (?:Supported|Different|Unsupported) \|", page)
        api = [name for name in functions(HEADERS) if name.startswith("SCI")]
        self.assert_all_in(api, words(*rows), 82)


if __name__ == "__main__":
    unittest.main()
