"""Kills, bad disks, damage and rivals lose no committed record, and leave no half-written file.

KILLS=N sets how many times each of tuning and merging is killed.
"""

import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path

HONE = Path("tools/cli/hone").resolve()
MODEL = Path("tests/data/dense.relay").resolve()
KILLS = int(os.environ.get("KILLS", "8"))


class FaultsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = random.Random(0)

    def start(self, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "errors": "replace"}
        command = [HONE, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env={}, **quiet)

    def finish(self, process, status=0):
        messages = process.communicate()[1]
        self.assertEqual(process.returncode, status, messages)
        return messages

    def tune(self, database, seed, trials=4, *flags):
        budget = ["--trials", trials, "--seed", seed, "--no-early-stop", "--threads", 1]
        return self.start("tune", MODEL, "--db", database, *budget, *flags)

    def records(self, database, check=True):
        if not (self.folder / database).exists():
            return set()
        with closing(sqlite3.connect(self.folder / database, timeout=60)) as connection:
            if check:
                self.assertEqual(connection.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            if not connection.execute("SELECT 1 FROM sqlite_schema").fetchall():
                return set()
            return set(connection.execute("SELECT date, trace FROM records"))

    def seconds_of(self, process):
        start = time.monotonic()
        self.finish(process)
        return time.monotonic() - start

    def assert_only(self, *names):
        strays = {
            path.name.removesuffix("-wal").removesuffix("-shm") for path in self.folder.iterdir()
        }
        self.assertLessEqual({name.removesuffix("-journal") for name in strays}, set(names))

    def test_killing_a_tuner(self):
        seconds = self.seconds_of(self.tune("a.db", 0, 4, "-o", "m.so"))
        for seed in range(KILLS):
            (self.folder / "m.so").unlink(missing_ok=True)
            process = self.tune("a.db", seed, 4, "-o", "m.so")
            time.sleep(self.random.uniform(0, seconds))
            committed = self.records("a.db", check=False)
            process.kill()
            process.communicate()
            self.assertLessEqual(committed, self.records("a.db"))
            self.assert_only("a.db", "m.so")
            if (self.folder / "m.so").exists():
                self.finish(self.start("run", "m.so"))
        self.finish(self.tune("a.db", 0))

    def test_killing_a_merge(self):
        self.finish(self.tune("own.db", 1))
        self.finish(self.tune("other.db", 2))
        with closing(sqlite3.connect(self.folder / "other.db")) as connection, connection:
            columns = [row[1] for row in connection.execute("PRAGMA table_info(records)")][1:]
            copied = ", ".join(columns).replace("date", "date || (id + ?)")
            for _ in range(9):  # So that the merge takes long enough to be hit.
                count = connection.execute("SELECT count(*) FROM records").fetchone()
                connection.execute(
                    f"INSERT INTO records({', '.join(columns)}) SELECT {copied} FROM records", count
                )
        before, added = self.records("own.db"), self.records("other.db")

        def merge():
            for path in self.folder.glob("all.db*"):
                path.unlink()
            shutil.copy(self.folder / "own.db", self.folder / "all.db")
            return self.start("db", "merge", "other.db", "--db", "all.db")

        seconds = self.seconds_of(merge())
        self.assertEqual(self.records("all.db"), before | added)
        for _ in range(KILLS):
            process = merge()
            time.sleep(self.random.uniform(0, seconds))
            process.kill()
            process.communicate()
            self.assertIn(len(self.records("all.db")), (len(before), len(before | added)))
            self.assertEqual(self.records("other.db"), added)

    def test_four_tuners_share_a_new_file(self):
        for process in [self.tune("a.db", seed, 5) for seed in range(4)]:
            self.finish(process)
        with closing(sqlite3.connect(self.folder / "a.db")) as connection:
            trials = connection.execute("SELECT count(*) FROM records WHERE outcome != 'guessed'")
            self.assertGreaterEqual(trials.fetchone()[0], 20)
        self.finish(
            self.start("compile", MODEL, "--db", "a.db", "--threads", 1, "--strict", "-o", "m.so")
        )

    def test_a_tuner_waits_for_a_locked_file_and_a_compile_does_not(self):
        self.finish(self.tune("a.db", 0))
        before = self.records("a.db")
        with closing(sqlite3.connect(self.folder / "a.db", isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            tuner = self.tune("a.db", 1)
            compiling = ["compile", MODEL, "--db", "a.db", "--threads", 1, "--strict", "-o", "m.so"]
            self.finish(self.start(*compiling))
            time.sleep(1)
            self.assertIsNone(tuner.poll())
        self.finish(tuner)
        self.assertLess(before, self.records("a.db"))

    def test_a_damaged_file_gives_an_error_or_a_result(self):
        self.finish(self.tune("whole.db", 0))
        whole = (self.folder / "whole.db").read_bytes()
        in_use = [position for position, byte in enumerate(whole) if byte]
        refusals = 0
        for _ in range(3 * KILLS):
            damaged = bytearray(whole)
            for position in self.random.sample(in_use, self.random.choice((1, 4, 30))):
                damaged[position] = self.random.randrange(256)
            for command in (
                ["compile", MODEL, "--threads", 1, "-o", "m.so"],
                ["db", "list", "--json"],
                ["db", "export", "-o", "a.jsonl"],
                ["db", "prune"],
                ["tune", MODEL, "--threads", 1, "--trials", 1],
            ):
                for path in self.folder.glob("a.db*"):
                    path.unlink()
                (self.folder / "a.db").write_bytes(damaged)
                process = self.start(*command, "--db", "a.db")
                messages = process.communicate()[1]
                self.assertIn(process.returncode, (0, 1), f"{command}: {messages}")
                if process.returncode == 1:
                    self.assertIn("a.db", messages, command)
                    refusals += 1
        self.assertGreater(refusals, 0)

    def test_a_read_only_disk(self):
        for name in ("disk", "kept"):
            (self.folder / name).mkdir()
        self.finish(self.tune("kept/a.db", 0))
        before = self.records("kept/a.db")
        flags = [MODEL, "--threads", 1, "--db", "disk/a.db"]
        self.on_a_small_disk("compile", *flags, "--strict", "-o", "m.so", mode="ro", status=0)
        failure = self.on_a_small_disk("tune", *flags, "--trials", 1, mode="ro")
        self.assertRegex(failure, "(?i)a.db.*read-?only")
        self.assertEqual(self.records("kept/a.db"), before)

    def on_a_small_disk(self, *arguments, mode="rw", status=1):
        """Runs hone with the files of kept/ on a disk/ of 200 kB, and gives its messages."""
        mount = "mount -t tmpfs -o size=200k tmpfs disk"
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if subprocess.call([*unshare, mount], cwd=self.folder) != 0:
            self.skipTest("mount namespaces are not allowed here")
        script = (
            f"{mount}; cp kept/* disk; mount -o remount,bind,{mode} disk;"
            '"$@"; status=$?; rm kept/*; cp -a disk/. kept; exit $status'
        )
        command = [*unshare, script, "sh", HONE, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        return self.finish(process, status)

    def test_a_full_disk(self):
        for name in ("disk", "kept"):
            (self.folder / name).mkdir()
        self.finish(self.tune("kept/a.db", 0))
        before = self.records("kept/a.db")
        tune = ["tune", MODEL, "--trials", 500, "--no-early-stop", "--threads", 1]
        self.assertRegex(self.on_a_small_disk(*tune, "--db", "disk/a.db"), "a.db.*full")
        self.assertLess(before, self.records("kept/a.db"))

        (self.folder / "kept/m.so").write_text("older")
        files = sorted((self.folder / "kept").iterdir())
        failure = self.on_a_small_disk("compile", MODEL, "--random-params", "-o", "disk/m.so")
        self.assertRegex(failure, "m.so.*No space")
        self.assertEqual((self.folder / "kept/m.so").read_text(), "older")
        self.assertEqual(sorted((self.folder / "kept").iterdir()), files)
