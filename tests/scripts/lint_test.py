import os
import shutil
import unittest

from toy_project import CMAKE_LISTS, GREETING, MAIN, ToyProject

BAD_NAME = "inline int BadName() { return 1; }\n"
ONLY_C = "int first(void* new) {\n  int* numbers = new;\n  return *numbers;\n}\n"


@unittest.skipUnless(shutil.which("clang-tidy-14") or os.environ.get("CI") == "true",
                     "it needs Debian 12's linters")
class LintScript(ToyProject):
    def lint(self, path="src", succeeds=True):
        return self.run_script("lint", self.checkout / path, succeeds=succeeds)

    def assert_finds(self, fault, path="src"):
        self.assertIn(fault, self.lint(path, succeeds=False))

    def test_each_tool_finds_its_fault(self):
        self.write("src/main.cpp", MAIN + "int  spaced();\n" + BAD_NAME)
        self.write_script("src/shell", "echo $1")
        self.write("src/untyped.py", "import os\n\n\ndef untyped(x):\n    return x\n")
        self.assert_finds("faults found by clang-format shellcheck flake8 mypy clang-tidy\n")

    def test_finds_a_cycle_between_folders(self):
        self.write("src/low/inner.hpp", '#pragma once\n')
        self.write("src/high/outer.hpp", '#pragma once\n\n#include "src/low/inner.hpp"\n')
        self.assertNotIn("tsort", self.lint(succeeds=False))  # clang-tidy does not find the file.
        self.write("src/low/back.hpp", '#pragma once\n\n#include "src/high/outer.hpp"\n')
        self.assertRegex(self.lint(succeeds=False), "tsort: src/low\n(.|\n)*found by layers")

    def test_checks_a_header_that_nothing_includes(self):
        self.write("src/alone.hpp", BAD_NAME)
        self.assert_finds("'BadName'")

    def test_checks_c_as_c_whether_or_not_it_is_built(self):
        for name in "built.c", "loose.c", "alone.h":
            self.write(f"src/{name}", ("static inline " if name == "alone.h" else "") + ONLY_C)
        self.write("CMakeLists.txt",
                   CMAKE_LISTS + "enable_language(C)\nadd_library(built src/built.c)\n")
        self.lint()

    def test_finds_faults_in_c_and_in_its_headers(self):
        self.write("src/plain.h", "int BadHeader(void);\n")
        self.write("src/plain.c", '#include "plain.h"\n\nint BadSource(void);\n')
        self.assert_finds("'BadHeader'")
        self.assert_finds("'BadSource'")

    def test_files_in_a_batch_may_share_private_names(self):
        for name in "abc":
            self.write(f"src/{name}.cpp", "static int twin() { return 1; }\n")
        self.write("src/d.cpp", "int main() {}\n")
        self.lint()

    def test_only_the_faulty_file_of_a_batch_is_checked_again(self):
        self.write("src/other.cpp", BAD_NAME)
        self.assert_finds("2 to run, 0 cached")
        self.assert_finds("1 to run, 1 cached")

    def test_the_analyzer_sees_into_a_batch(self):
        self.write("src/other.cpp", "int crash() {\n  int* none = nullptr;\n  return *none;\n}\n")
        self.assert_finds("clang-analyzer-core.NullDereference")

    def test_remembers_a_pass_wherever_the_checkout_is(self):
        self.assertIn("1 to run, 0 cached", self.lint())
        self.move_checkout()
        self.assertIn("0 to run, 1 cached", self.lint())

    def test_finds_a_fault_in_an_included_header_after_a_pass_and_again(self):
        self.lint("src/main.cpp")
        self.write("src/greeting.hpp", GREETING + BAD_NAME)
        self.assert_finds("'BadName'", "src/main.cpp")
        self.assert_finds("'BadName'", "src/main.cpp")

    def test_forgets_a_pass_when_the_flags_change(self):
        self.write("src/main.cpp", f"{MAIN}#ifdef PLANTED\n{BAD_NAME}#endif\n")
        self.lint()
        self.write("CMakeLists.txt", CMAKE_LISTS + "add_compile_definitions(PLANTED)\n")
        self.assert_finds("'BadName'")

    def test_forgets_a_pass_when_the_settings_change(self):
        self.lint()
        self.write("src/.clang-tidy",
                   "InheritParentConfig: true\nChecks: modernize-use-trailing-return-type\n")
        self.assert_finds("use a trailing return type")

    def test_fails_on_settings_that_do_not_parse(self):
        self.write("src/.clang-tidy", "Chekcs: '*'\n")
        self.assert_finds("Chekcs")

    def test_fails_on_a_missing_include(self):
        self.write("src/main.cpp", '#include "absent.hpp"\n')
        self.assert_finds("'absent.hpp' file not found")


if __name__ == "__main__":
    unittest.main()
