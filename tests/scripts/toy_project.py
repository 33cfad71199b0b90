"""A tiny project with Porpoise's scripts and settings, in a path with spaces and outside git."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BORROWED = ["scripts", "cmake", "CMakePresets.json", ".clang-format", ".clang-tidy", ".flake8",
            ".shellcheckrc"]

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.25)
project(Toy CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_custom_target(porpoise_proto)
add_executable(porpoise src/main.cpp)
enable_testing()
"""
MAIN = """\
#include <cstdio>

#include "greeting.hpp"

int main(int, char** argv) { std::printf("%s %s\\n", greeting(), argv[1]); }
"""
GREETING = """\
#pragma once

inline const char* greeting() { return "toy ran"; }
"""


class ToyProject(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.scratch.chmod(0o755)
        self.checkout = self.scratch / "toy project"
        self.checkout.mkdir()
        for name in BORROWED:
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, self.checkout / name)
        self.write("CMakeLists.txt", CMAKE_LISTS)
        self.write("src/main.cpp", MAIN)
        self.write("src/greeting.hpp", GREETING)

        self.env = {"PATH": f"{self.scratch}/bin:/usr/bin:/bin", "HOME": f"{self.scratch}/home"}
        # No test may reach the real package manager.
        self.stand_in("apt-get", "exit 100")
        self.stand_in("sudo", 'shift; exec "$@"')

    def write(self, name, text, mode=0o644):
        file = self.checkout / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def write_script(self, name, body):
        self.write(name, f"#!/bin/sh\n{body}\n", 0o755)

    def stand_in(self, program, body):
        self.write_script(self.scratch / "bin" / program, body)

    def uninstall(self, package):
        self.stand_in("dpkg-query", f'/usr/bin/dpkg-query "$@" | grep -v "^{package} "')

    def move_checkout(self):
        self.checkout = self.checkout.rename(self.scratch / "moved")

    def run_script(self, name, *args, succeeds=True, **options):
        run = subprocess.run([self.checkout / "scripts" / name, *args], env=self.env, cwd="/",
                             stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, text=True, **options)
        self.assertEqual(run.returncode == 0, succeeds, run.stdout)
        return run.stdout

    def without_write_access(self):
        """Options for run_script: a user without a home, who may only read the checkout."""
        (self.scratch / "tmp").mkdir()
        (self.scratch / "tmp").chmod(0o1777)
        self.env.update(HOME="/nonexistent", TMPDIR=f"{self.scratch}/tmp")
        if os.geteuid() == 0:
            return {"user": "nobody", "group": "nogroup", "extra_groups": []}
        self.checkout.chmod(0o555)
        return {}
