import unittest

from toy_project import ToyProject


class DemoScript(ToyProject):
    def test_builds_and_runs_and_a_moved_checkout_reuses_the_objects(self):
        self.assertIn("toy ran demo", self.run_script("demo"))
        self.assertTrue((self.checkout / "build/release/bin/porpoise").exists())
        self.move_checkout()
        statistics = self.scratch / "ccache.log"
        self.env.update(CCACHE_STATSLOG=str(statistics), LANG="C.UTF-8")
        self.assertIn("toy ran demo", self.run_script("demo"))
        self.assertIn("cache_hit", statistics.read_text())

    def test_builds_elsewhere_when_the_checkout_is_not_writable(self):
        self.assertIn("toy ran demo", self.run_script("demo", **self.without_write_access()))
        self.assertFalse((self.checkout / "build").exists())

    def test_installs_only_what_is_missing(self):
        calls = self.scratch / "calls"
        self.stand_in("apt-get", f'echo "$*" >>"{calls}"')
        self.run_script("demo")
        self.assertFalse(calls.exists())

        self.uninstall("libfmt-dev")
        self.run_script("demo")
        self.assertRegex(calls.read_text(), r"update\n.*--no-install-recommends libfmt-dev\n$")

    def test_names_the_command_when_it_cannot_install(self):
        self.uninstall("libfmt-dev")
        self.assertIn("apt-get install --no-install-recommends libfmt-dev\n",
                      self.run_script("demo", succeeds=False))


if __name__ == "__main__":
    unittest.main()
