"""The cache of compiled models follows what the database holds, and not its file's time."""

import os
import sqlite3
from contextlib import closing

from tests.command import CommandTest


class CompileCacheTest(CommandTest):
    def is_cached(self):
        return self.report("compile", "m.onnx", "--db", "r.db", "--cache")["cached"]

    def test_follows_the_records(self):
        self.write_onnx("g (float[48,64] x) => (y) { t = Transpose(x) y = MatMul(x, t) }")
        self.hone("tune", "m.onnx", "--db", "r.db", "--trials", "3")
        self.assertEqual([self.is_cached(), self.is_cached()], [False, True])
        database = self.folder / "r.db"
        os.utime(database, (0, 0))
        self.assertTrue(self.is_cached())
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("UPDATE verdicts SET use_tuned = 1 - use_tuned")
            connection.commit()
        os.utime(database, (0, 0))
        self.assertFalse(self.is_cached())
