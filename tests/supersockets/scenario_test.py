"""Runs the scenario that SCENARIO names on kernel TCP, and with the library in both modes."""

import os

import rig


class Scenario(rig.Case):
    def transcript(self, environment):
        return self.run_to_end([rig.PROGRAMS / "socket_scenario", os.environ["SCENARIO"]],
                               environment)

    def test_it_sees_the_same_with_the_library(self):
        self.maxDiff = None
        expected = self.transcript(self.environment)
        self.assertEqual(self.crossed(), 0)
        for mode in ("busy", "eager"):
            before = self.crossed()
            environment = self.preloaded(4, SSOCKS_PROMOTE=mode, SCENARIO_ACCELERATED="1")
            self.assertEqual(self.transcript(environment), expected, mode)
            self.assertGreater(self.crossed(), before, mode)
            rig.wait_for(lambda: self.totals()["memory_bytes"] == 0, "the memory to come back")


if __name__ == "__main__":
    rig.main()
