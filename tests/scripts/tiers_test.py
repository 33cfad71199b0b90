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
ON_DEMAND = """\
tier usual "Always"
tier_usual() { true; }
on_demand_tier rare "Seldom"
tier_rare() { echo "4 passed, 0 failed"; }
"""
PLANTED = """\
include(cmake/Settings.cmake)
add_executable(planted src/planted.cpp)
add_test(NAME planted COMMAND planted)
"""
RACE = """\
#include <thread>
volatile int shared;
int main() {
  std::jthread writer([] { shared = 1; });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // TSan can miss a dead heat.
  shared = 2;
}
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

    def test_repeats_what_a_failed_test_said_after_all_tiers(self):
        self.write("CMakeLists.txt", CMAKE_LISTS + "add_test(NAME fails COMMAND ls /absent)\n"
                   + TESTS)
        output = self.run_script("test", "unit", "counts", succeeds=False)
        self.assertRegex(output.split("== counts")[1],
                         "== What failed in unit\nfails: Failed.*\n    .*ls: .*/absent.*\n\ntier")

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

    def assert_tier_finds(self, tier, report, source):
        self.write("CMakeLists.txt", CMAKE_LISTS + PLANTED)
        self.write("src/planted.cpp", source)
        self.assertIn(report, self.run_script("test", tier, succeeds=False))

    def test_the_asan_tier_fails_on_bad_memory_and_undefined_behaviour(self):
        # Volatile, or GCC 14 knows the size, and the other sanitizer speaks first.
        self.assert_tier_finds("asan", "heap-buffer-overflow", "int main(int n, char**) {"
                               "int* volatile p = new int[n + 1]{}; return p[n + 1]; }")
        self.assert_tier_finds("asan", "shift exponent",
                               "int main(int n, char**) { volatile int x = n << 40 * n; x = x; }")

    def test_the_tsan_tier_fails_on_a_race(self):
        self.assert_tier_finds("tsan", "data race", RACE)

    def test_running_nothing_is_no_success(self):
        self.assertEqual(self.closing_line("needy", succeeds=False),
                         "0 passed, 0 failed, 1 skipped")

    def test_an_on_demand_tier_is_listed_but_runs_only_when_named(self):
        self.write("scripts/lib/tiers.sh", ON_DEMAND)
        self.assertRegex(self.run_script("test", "--help"), r"only when named:\n  rare +Seldom")
        self.assertEqual(self.closing_line(), "1 passed, 0 failed, 0 skipped")
        self.assertEqual(self.closing_line("rare"), "4 passed, 0 failed, 0 skipped")

    def test_an_unknown_tier_is_refused(self):
        self.assertIn("choose from unit lint", self.closing_line("unti", succeeds=False))


if __name__ == "__main__":
    unittest.main()
