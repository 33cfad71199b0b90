"""The whole contract suite again, with three guests, and under each chip's demands."""

import unittest

from cases import ClusterCase, Traffic
from cluster import await_link


class Checks:
    def test_the_contract_holds(self):
        self.assert_suite_passes("contract_test")
        self.assert_nothing_is_held()

    def test_traffic_rides_out_pulled_cables(self):
        both = [Traffic(self.cluster, self.near, self.far),
                Traffic(self.cluster, self.far, self.near)]
        for guest in list(self.guests) * 2:
            guest.pull_cable()
            await_link(guest, "down")
            guest.plug_cable()
            for traffic in both:
                traffic.assert_flows()
        for traffic in both:
            traffic.kill()
        self.assert_nothing_is_held()


class ThreeGuests(Checks, ClusterCase):
    options = dict(count=3, adapters=2)


class Intel(Checks, ClusterCase):
    # A pool smaller than the window, so that its own alignment would not do.
    options = dict(chip="intel", adapters=2, driver_options="pool_size=128M")


class Switchtec(Checks, ClusterCase):
    options = dict(chip="switchtec", adapters=2)


class Idt(Checks, ClusterCase):
    options = dict(chip="idt", adapters=2)


class IdtWithThreeGuests(Checks, ClusterCase):
    options = dict(chip="idt", count=3, adapters=2)


if __name__ == "__main__":
    unittest.main()
