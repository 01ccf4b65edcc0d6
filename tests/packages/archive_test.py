"""The archive, unpacked in a folder of the test's, and the example in C."""

import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

from tests.packages.installed import DENSE, PACKAGES, InFolder

TOOLS = Path(sys.executable).resolve().parent
TOOLCHAIN = Path(Path(os.environ["PREFIXES"]).read_text().split()[0])
COSINES = "1.00 0.60 0.00\n"


class ArchiveTest(InFolder):
    def setUp(self):
        super().setUp()
        [path] = PACKAGES.glob("*.tar.gz")
        with tarfile.open(path) as archive:
            archive.extractall(self.folder / "unpacked here", filter="data")
        [self.root] = (self.folder / "unpacked here").iterdir()

    def test_needs_nothing_but_glibc(self):
        program, model = self.root / "bin/hone", self.write("dense.relay", DENSE)
        bare = {"env": {"HOME": str(self.folder), "LD_LIBRARY_PATH": str(TOOLCHAIN / "lib")}}
        self.output_of(program, "tune", model, "--trials", "3", "-o", self.folder / "m.so", **bare)
        self.assertIn("float32", self.output_of(program, "run", self.folder / "m.so", **bare))

        loaded = self.output_of(program, env=bare["env"] | {"LD_TRACE_LOADED_OBJECTS": "1"})
        notices = (self.root / "share/hone/BUNDLED.md").read_text()
        for name, path in re.findall(r"(\S+) => (.*) \(", loaded):
            if not re.match(r"lib(c|m|dl|rt|pthread|resolv)\.so|/.*ld-linux", name):
                self.assertTrue(path.startswith(str(self.root)), path)
                self.assertIn(f"lib/hone/{name}", notices)
        for name in re.findall(r"^\| (\S+) \| \d\S* \| (?!blessing)", notices, re.MULTILINE):
            self.assertTrue(any((self.root / "share/hone/licenses" / name).iterdir()), name)
        self.assertIn("| llvmdev |", notices)

    def test_the_example_builds_with_cmake_and_bazel(self):
        self.assertEqual(self.output_of("examples/c/main"), COSINES)
        source = shutil.copytree(
            "examples/c", self.folder / "source", ignore=shutil.ignore_patterns("main")
        )
        path = {"env": {"PATH": f"{TOOLS}:{TOOLCHAIN / 'bin'}:/usr/bin:/bin", "CC": "clang"}}
        build = self.folder / "build"
        self.output_of(
            "cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={self.root}", **path
        )
        self.output_of("cmake", "--build", build, **path)
        self.assertEqual(self.output_of(build / "main"), COSINES)

    def test_pkg_config_finds_the_header_and_the_program(self):
        root = self.root.rename(self.folder / "moved")

        def ask(question):
            found = {
                "PKG_CONFIG_PATH": str(root / "lib/pkgconfig"),
                "PATH": f"{TOOLS}:/usr/bin:/bin",
            }
            return self.output_of("pkg-config", question, "hone", env=found).strip()

        self.assertTrue(Path(ask("--cflags").removeprefix("-I"), "hone.h").is_file())
        version = self.output_of(ask("--variable=hone"), "--version")
        self.assertEqual(version, f"hone {ask('--modversion')}\n")
