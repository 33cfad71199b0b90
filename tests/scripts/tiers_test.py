import unittest

from toy_project import CMAKE_LISTS, ToyProject

TESTS = """\
add_test(NAME passes COMMAND true)
add_test(NAME passes_too COMMAND true)
add_test(NAME skips COMMAND false)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
"""
TIERS = """\
tier counts "Prints a closing line"
tier_counts() { echo "5 passed, 0 failed"; }
tier stumbles "Fails halfway"
tier_stumbles() { echo "3 passed, 0 failed"; false; true; }
tier needy "Needs a package" not-installed
tier_needy() { true; }
"""


class TestScript(ToyProject):
    def setUp(self):
        super().setUp()
        self.write("CMakeLists.txt", CMAKE_LISTS + TESTS)
        with open(self.checkout / "scripts/lib/tiers.sh", "a") as tiers:
            tiers.write(TIERS)

    def closing_line(self, *tiers, succeeds=True):
        return self.run_script("test", *tiers, succeeds=succeeds).splitlines()[-1]

    def test_adds_up_the_tests_of_all_tiers(self):
        self.assertEqual(self.closing_line("unit", "counts"), "7 passed, 0 failed, 1 skipped")

    def test_goes_on_after_a_failed_tier(self):
        self.write("CMakeLists.txt", CMAKE_LISTS + TESTS + "add_test(NAME fails COMMAND false)\n")
        self.assertEqual(self.closing_line("unit", "counts", succeeds=False),
                         "7 passed, 1 failed, 1 skipped")

    def test_a_broken_build_fails(self):
        self.write("src/main.cpp", "not C++")
        self.assertEqual(self.closing_line("unit", succeeds=False), "0 passed, 1 failed, 0 skipped")

    def test_a_tier_fails_at_its_first_error_whatever_it_printed(self):
        self.assertEqual(self.closing_line("stumbles", succeeds=False),
                         "3 passed, 1 failed, 0 skipped")

    def test_a_missing_package_skips_a_tier_but_fails_it_in_ci(self):
        self.assertEqual(self.closing_line("needy", "counts"), "5 passed, 0 failed, 1 skipped")
        self.env["CI"] = "true"
        self.assertEqual(self.closing_line("needy", "counts", succeeds=False),
                         "5 passed, 1 failed, 0 skipped")

    def test_running_nothing_is_no_success(self):
        self.assertEqual(self.closing_line("needy", succeeds=False),
                         "0 passed, 0 failed, 1 skipped")

    def test_an_unknown_tier_is_refused(self):
        self.assertIn("choose from unit lint", self.closing_line("unti", succeeds=False))


if __name__ == "__main__":
    unittest.main()
