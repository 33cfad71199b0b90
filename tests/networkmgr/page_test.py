"""The status page in headless Chromium, and the metrics under promtool.

With PORPOISE_SCREENSHOTS set to a folder, it leaves pictures of the page there.
"""

import os
import re
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import hosts

URL = "http://127.0.0.1:3445/"
MATH = Path(__file__).resolve().parents[2] / "examples/accel/math"
NASTY = '<img src=x onerror="document.title=1"> \\ "q" & größer'


def fetch(path, **options):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        request = urllib.request.Request(URL + path, **options)
        return opener.open(request, timeout=30).read().decode()
    except urllib.error.HTTPError as error:
        return error.code


class Page(hosts.Case):
    def setUp(self):
        super().setUp()
        self.init(4, "--fabrics", 2, "--name", NASTY)
        self.edit('topology = "mesh"\n\n# One', 'topology = "ring"\n\n# One')
        self.edit("id = 8", f"id = 8\nlabel = '{NASTY}'")
        self.up()
        self.traffic = hosts.Traffic(self)

    def render(self, name):
        """The document once it has refreshed itself. The namespace has no way to the internet."""
        self.need_programs("chromium")
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server",
                   "--disable-background-networking", "--disable-component-update",
                   f"--user-data-dir={self.home}/browser", "--virtual-time-budget=2500"]
        if folder := os.environ.get("PORPOISE_SCREENSHOTS"):
            browser += ["--window-size=1200,1300", f"--screenshot={folder}/{name}.png"]
        return subprocess.run([*browser, "--dump-dom", URL], text=True, capture_output=True,
                              timeout=120, check=True).stdout

    def test_it_draws_the_cluster_healthy_and_degraded_with_names_as_text(self):
        page = self.render("healthy")
        self.assertRegex(page, r'id="state"[^>]*>UP<')
        self.assertEqual(re.findall(r'data-state="(\w+)"', page), ["up"] * 8)
        self.assertEqual(re.findall(r'data-node="(\d+)"', page), ["4", "8", "12", "16"] * 2)
        self.assertIn('class="good busy"', page)
        self.assertIn("the cluster is UP", page)
        self.assertNotIn("<img", page)
        self.assertEqual(page.count('&lt;img src=x onerror="document.title=1"&gt;'), 3)

        self.porpoise("link", "down", "--node", 8, "--adapter", 1)
        self.hosts[16].kill()
        self.await_findings("DEGRADED", ("link_disabled", 8), ("dead_manager", 16))
        page = self.render("degraded")
        self.assertRegex(page, r'id="state"[^>]*>DEGRADED<')
        self.assertEqual(re.findall(r'data-state="(\w+)"', page).count("disabled"), 2)
        self.assertIn("porpoise link up --node 8 --adapter 1", page)

    def test_the_metrics_pass_promtool_and_follow_the_cluster(self):
        self.need_programs("promtool")
        self.hosts[16].kill()
        card = dict(address="0000:3b:00.0", lanes=8, speed=8, capable_lanes=16, capable_speed=8)
        self.impostor(self.hosts[16].config, "node-16", 16,
                      report=dict(adapters=[dict(enabled=True, cards=[card])],
                                  sockets=dict(demotions={"link_down": 3})))
        self.porpoise("link", "down", "--node", 12)
        wanted = [r'link_state\{node="12",adapter="0",peer="switch",state="disabled"\} 1',
                  r'link_flaps_total\{node="12",adapter="0"\} 1',
                  r'link_bytes_total\{node="4",adapter="0"\} [1-9]',
                  r'link_errors_total\{node="4",adapter="0",kind="bad_messages"\} 0',
                  r'link_width_lanes\{node="16",adapter="0",card="0000:3b:00.0"\} 8',
                  r'socket_demotions_total\{node="16",reason="link_down"\} 3',
                  r'user_memory_used_bytes\{node="4",uid="\d+"\} [1-9]',
                  r'user_quota_bytes\{node="4"\} [1-9]',
                  r'certificate_expiry_timestamp_seconds\{name="node-8"\} [1-9]',
                  r'cluster_info\{name="<img src=x onerror=\\"document.title=1\\"> \\\\ ']
        for pattern in wanted:
            self.await_that(lambda: re.search("\nporpoise_" + pattern, fetch("metrics")), pattern)
        self.assert_metrics_pass_promtool()

    def assert_metrics_pass_promtool(self):
        checked = subprocess.run(["promtool", "check", "metrics"], input=fetch("metrics"),
                                 text=True, capture_output=True)
        self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))

    def test_the_accelerator_pool_is_on_the_page_and_in_the_metrics(self):
        self.need_programs("promtool")
        self.assertRegex(self.render("no-pool"), r'id="pool" hidden')
        package = shutil.copytree(MATH, self.home / "math") / "package.toml"
        package.write_text(re.sub("description = .*", lambda _: f"description = '{NASTY}'",
                                  package.read_text()))
        self.porpoise("accel", "install", package)
        self.porpoise("accel", "lend", "--node", 8)
        self.porpoise("accel", "borrow")
        self.run_to_end([hosts.BUILD / "examples/vector_add"])
        for pattern in [r'requests_total\{node="8",device="0",outcome="done"\} 1',
                        r'device_busy_seconds_total\{node="8",device="0"\} [\d.]*[1-9]',
                        r'device_borrowed\{node="8",device="0"\} 1',
                        r'user_seconds_total\{node="8",uid="0"\} [\d.]*[1-9]',
                        r'package_info\{name="org.porpoise.math",version="1.0.0"\} 1']:
            self.await_that(lambda: re.search("\nporpoise_accel_" + pattern, fetch("metrics")),
                            pattern)
        self.assert_metrics_pass_promtool()
        page = self.render("pool")
        self.assertRegex(page, r"<td>8:0</td>.*idle, borrowed by user 0</td><td>0</td><td>1</td>")
        self.assertIn("<td>vector_add, matrix_multiply</td>", page)
        self.assertNotRegex(page, '<img|id="pool" hidden')

    def test_it_is_read_only_and_on_loopback_until_it_is_told_otherwise(self):
        def is_reached():
            return subprocess.run([*self.hosts[4].inside, "bash", "-c",
                                   f": </dev/tcp/{hosts.MANAGER}/3445"],
                                  stderr=subprocess.DEVNULL).returncode == 0

        self.assertEqual(fetch("status.json", data=b"x"), 405)
        self.assertEqual(fetch("status.json", headers={"Host": "rebound.example"}), 421)
        self.assertEqual(fetch("../state.json"), 404)
        self.assertEqual(fetch("x" * 10_000), 414)
        with socket.create_connection(("127.0.0.1", 3445), 30) as endless:
            self.assertRaises(ConnectionError, endless.sendall, b"GET /" + b"x" * (64 << 20))
        with socket.create_connection(("127.0.0.1", 3445), 30) as slow:
            def dribble():
                for _ in range(300):
                    slow.sendall(b"G")
                    time.sleep(0.1)

            self.assertRaises(ConnectionError, dribble)
        self.assertFalse(is_reached())
        self.edit('# page = "127.0.0.1:3445"', 'page = "0.0.0.0"')
        self.porpoise("config", "apply")
        self.await_that(is_reached, "the page")


if __name__ == "__main__":
    hosts.main()
