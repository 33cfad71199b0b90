"""Uses Porpoise as its users do: from an installed tree, and one that was moved at that."""

import os
import re
import shlex
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from installed_tree import InstalledTree

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STRICT = ["-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]


class Package(InstalledTree):
    def assert_says_hello(self, program):
        self.start_cluster()
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(
                lambda node: self.call(self.porpoise, "run", "--node", node, "--", program),
                ["4", "8"])
        self.assertEqual(list(outputs), ["Hello from node 8\n", "Hello from node 4\n"])

    def test_hello_builds_with_cmake_and_runs_on_two_nodes(self):
        self.call("cmake", "-S", HERE / "consumer", "-B", "hello", "-G", "Ninja",
                  f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call("cmake", "--build", "hello")
        self.assert_says_hello("hello/hello")

    def test_hello_builds_with_pkg_config_and_runs_on_two_nodes(self):
        self.env["PKG_CONFIG_PATH"] = str(self.prefix / "lib/pkgconfig")
        flags = shlex.split(self.call("pkg-config", "--cflags", "--libs", "porpoise"))
        self.call("c++", *STRICT, ROOT / "examples/hello.cpp", *flags,
                  f"-Wl,-rpath,{self.library.parent}", "-o", "hello")
        self.assert_says_hello("./hello")

    def test_an_accelerator_program_builds_and_runs_with_no_opencl_of_its_own(self):
        self.env["PKG_CONFIG_PATH"] = str(self.prefix / "lib/pkgconfig")
        self.assertIn("-lporpoise_accel", self.call("pkg-config", "--libs", "porpoise-accel"))
        self.call("cmake", "-S", HERE / "consumer", "-B", "add", "-G", "Ninja",
                  f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call("cmake", "--build", "add", "--target", "vector_add")
        self.assertNotRegex(self.call("ldd", "add/vector_add"), "OpenCL|grpc|protobuf|not found")
        self.start_cluster()
        self.call(self.porpoise, "accel", "lend", "--node", "8")
        self.call(self.porpoise, "accel", "install", ROOT / "examples/accel/math")
        self.assertIn("correctly", self.call("add/vector_add"))

    def test_the_demo_runs_as_an_ordinary_user(self):
        drop_root = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        self.call(*(drop_root if os.geteuid() == 0 else []), self.porpoise, "demo")

    def test_programs_load_the_library_of_their_own_tree(self):
        found = re.search(r"libsisci\S* => (.*) \(", self.call("ldd", self.porpoise))
        self.assertEqual(Path(found[1]).resolve(), self.library.resolve())

    def test_libfabric_loads_the_provider_and_a_rank_is_led_to_it(self):
        self.env["HOME"] = str(self.prefix.parent)  # Open MPI 5 needs one.
        self.start_cluster()
        found = self.call(self.porpoise, "mpirun", "--nodes=8", "--allow-run-as-root", "-np", "1",
                          "fi_info", "-p", "porpoise")
        self.assertIn("domain: node8", found)

    def test_the_licence_is_installed(self):
        self.assertIn("MIT", (self.prefix / "share/doc/porpoise/LICENSE").read_text())

    def test_each_header_compiles_alone(self):
        headers = sorted((self.prefix / "include").rglob("*.h*"))
        self.assertIn(self.prefix / "include/porpoise/porpoise.hpp", headers)
        for header in headers:
            self.call("c++", *STRICT, "-fsyntax-only", "-I", self.prefix / "include",
                      "-include", header, "-xc++", "/dev/null")

    def test_the_library_exports_only_what_the_headers_declare(self):
        symbols = self.call("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols",
                            self.library).splitlines()
        self.assertTrue(any(symbol.startswith("porpoise::Session::open(") for symbol in symbols))
        headers = "".join(file.read_text() for file in (self.prefix / "include").rglob("*.h*"))
        public = re.findall(r"PORPOISE_API\s+(?:(\w+) (?:final )?[{:]|[^;{(\n]*?(\w+)\()", headers)
        names = "|".join(class_name or function for class_name, function in public)
        allowed = rf"((typeinfo|typeinfo name|vtable) for )?porpoise::({names})\b"
        others = {symbol.split("@")[0] for symbol in symbols if not re.match(allowed, symbol)}
        self.assertEqual(others - set(self.c_symbols()), set())

    def test_the_library_needs_neither_grpc_nor_protobuf(self):
        needed = self.call("ldd", self.library)
        self.assertIn("libc.so", needed)
        self.assertNotRegex(needed, "grpc|protobuf|absl")


if __name__ == "__main__":
    unittest.main()
