"""What users stored with each release still opens whole. The files in stored/ never change.

Each folder has model.relay, and what that release made of it with these weights, for
`--target x86-64 --threads 2`: a database, its export, frozen schedules and a library.
"""

import json
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import numpy as np

HONE = Path("tools/cli/hone").resolve()
RELEASES = sorted(Path("tests/stored").iterdir())
WEIGHTS = (np.arange(128, dtype=np.float32).reshape(8, 16) % 7 - 3) / 4
INPUT = (np.arange(64, dtype=np.float32).reshape(4, 16) % 5 - 2) / 2


def hone(folder, *arguments):
    printed = subprocess.check_output([HONE, *arguments, "--json"], cwd=folder, env={})
    return json.loads(printed)


def traces(database):
    with closing(sqlite3.connect(database)) as connection:
        return sorted(connection.execute("SELECT trace, outcome, date FROM records"))


class StoredTest(unittest.TestCase):
    def copies(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            folder = Path(self.enterContext(tempfile.TemporaryDirectory()), release.name)
            shutil.copytree(release, folder)
            np.savez(folder / "weights.npz", w=WEIGHTS)
            np.savez(folder / "input.npz", x=INPUT)
            yield folder

    def assert_computes_the_model(self, folder, *model):
        hone(folder, "run", *model, "-i", "input.npz", "-o", "output.npz")
        with np.load(folder / "output.npz") as outputs:
            np.testing.assert_array_equal(outputs["output"], np.maximum(INPUT @ WEIGHTS.T, 0))

    def test_the_library_runs(self):
        for folder in self.copies():
            self.assert_computes_the_model(folder, "model.so")
            self.assertEqual(hone(folder, "inspect", "model.so")["hone_version"], folder.name)

    def test_every_record_is_kept(self):
        for folder in self.copies():
            stored = traces(folder / "records.db")
            self.assertGreater(len(stored), 1)
            hone(folder, "db", "import", "records.jsonl", "--db", "imported.db")
            hone(folder, "db", "merge", "records.db", "--db", "merged.db")
            self.assertEqual(traces(folder / "imported.db"), stored)
            self.assertEqual(traces(folder / "merged.db"), stored)

    def test_the_records_serve_a_compile(self):
        flags = ["--params", "weights.npz", "--target", "x86-64", "--threads", "2"]
        for folder in self.copies():
            for records in ("records.db", "model.schedules"):
                self.assert_computes_the_model(folder, "model.relay", *flags, "--db", records)
                arguments = ["model.relay", *flags, "--db", records, "--strict", "-o", "new.so"]
                report = hone(folder, "compile", *arguments)
                self.assertEqual(report["from_records"], report["kernels"])

    def test_tuning_starts_from_an_older_schedule_and_distrusts_its_timings(self):
        flags = [
            "--params",
            "weights.npz",
            "--target",
            "x86-64",
            "--threads",
            "2",
            "--db",
            "records.db",
        ]
        for folder in self.copies():
            with closing(sqlite3.connect(folder / "records.db")) as connection:
                connection.execute("UPDATE verdicts SET use_tuned = 1")
                connection.commit()
            tuning = hone(folder, "tune", "model.relay", *flags, "--trials", "2")
            self.assertEqual(tuning["earlier_trials"], 0)
            with closing(sqlite3.connect(folder / "records.db")) as connection:
                query = "SELECT trace FROM selections JOIN records ON id = {} ORDER BY id"
                old_best = connection.execute(query.format("best")).fetchall()[0]
                new_guess = connection.execute(query.format("first_guess")).fetchall()[-1]
                self.assertEqual(new_guess, old_best)
                self.assertEqual(connection.execute("PRAGMA journal_mode").fetchone(), ("delete",))
