"""Tuning on a real Ray cluster, in a network namespace that has only loopback."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import unittest
import warnings

import numpy as np
from numpy.testing import assert_allclose

from tests.packages.installed import SITE, InFolder, import_hone

hone = import_hone()

NETWORK = b"""#[version = "0.0.5"]
def @main(%x: Tensor[(48, 96), float32], %a: Tensor[(64, 96), float32],
          %b: Tensor[(80, 64), float32], %y: Tensor[(33, 72), float32]) {
  (nn.dense(tanh(nn.dense(%x, %a)), %b), nn.dense(%y, %y))
}"""
CLIENT_PORT = 10001
UNSHARE = ["unshare", "--map-root-user", "--net"]


def bring_loopback_up():
    set_flags, up_and_running = 0x8914, 0x49
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up_and_running))


def load_tests(loader, _found, _pattern):
    """Outside the namespace there is one test, which runs the others inside it."""
    return loader.loadTestsFromTestCase(ClusterTest if "IS_ISOLATED" in os.environ else Isolated)


class Isolated(unittest.TestCase):
    def test_in_a_namespace(self):
        if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
            self.skipTest("network namespaces are not allowed here")
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "IS_ISOLATED": "1"}
        command = [*UNSHARE, sys.executable, "-B", "-m", "unittest", f"{__name__}.ClusterTest"]
        self.assertEqual(subprocess.call(command, env=os.environ | settings), 0)


class ClusterTest(InFolder):
    def setUp(self):
        super().setUp()
        bring_loopback_up()
        # The paths of Ray's sockets must be short.
        os.environ["RAY_TMPDIR"] = self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))
        from ray.cluster_utils import Cluster

        self.settings = {"object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
        head = {"num_cpus": 0, "include_dashboard": False, **self.settings}
        head["_system_config"] = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        head["ray_client_server_port"] = CLIENT_PORT
        self.cluster = Cluster(initialize_head=True, head_node_args=head)
        self.addCleanup(self.cluster.shutdown)
        self.nodes = [self.cluster.add_node(num_cpus=1, **self.settings) for _ in range(2)]

        random = np.random.default_rng(0)
        shapes = {"x": (48, 96), "a": (64, 96), "b": (80, 64), "y": (33, 72)}
        self.arrays = {n: random.standard_normal(s, np.float32) / 4 for n, s in shapes.items()}
        np.savez(self.folder / "weights.npz", a=self.arrays["a"], b=self.arrays["b"])

    def tune(self, database, address=None, **options):
        """Gives the report and the warnings, after checking the model and the records."""
        source = {"params": self.folder / "weights.npz", "db": self.folder / database, "threads": 1}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = hone.tune(NETWORK, cluster=address or self.cluster.address, **source, **options)
        x, a, b, y = self.arrays.values()
        first, second = model(x, y)
        assert_allclose(first, np.tanh(x @ a.T) @ b.T, atol=1e-4)
        assert_allclose(second, y @ y.T, atol=1e-4)
        self.assertEqual(hone.compile(NETWORK, strict=True, **source).report["from_estimate"], 0)
        return model.report, [str(w.message) for w in caught if w.category is hone.HoneWarning]

    def records_in(self, database):
        listed = self.output_of(
            SITE / "bin/hone", "db", "list", "--json", "--db", self.folder / database
        )
        return sum(workload["records"] for workload in json.loads(listed)["workloads"])

    def test_like_nodes_share_the_work_and_one_may_be_lost(self):
        if len(cpus := os.sched_getaffinity(0)) > 1:
            os.sched_setaffinity(0, {min(cpus)})
            self.cluster.add_node(num_cpus=1, **self.settings)
            os.sched_setaffinity(0, cpus)
        report, warned = self.tune("first.db", trials=6, progress=False)
        self.assertEqual([share["trials"] for share in report["shares"]], [6, 6])
        self.assertEqual(len({share["node"] for share in report["shares"]}), 2)
        self.assertEqual(
            ["differs in threads 1" in text for text in warned], [True] * (len(cpus) > 1)
        )
        self.assertGreaterEqual(self.records_in("first.db"), 12)

        through_client = f"ray://127.0.0.1:{CLIENT_PORT}"
        report, _ = self.tune("client.db", through_client, trials=4, progress=False)
        self.assertEqual([share["trials"] for share in report["shares"]], [4, 4])
        self.assertGreaterEqual(self.records_in("client.db"), 8)

        def lose_a_node(line):
            if len(self.nodes) == 2:
                self.assertGreater(self.records_in("second.db"), 0)  # Merged as they come.
                self.cluster.remove_node(self.nodes.pop(), allow_graceful=False)

        report, warned = self.tune("second.db", time=8, early_stop=False, progress=lose_a_node)
        self.assertEqual(len(report["shares"]), 2)
        self.assertEqual(len({share["node"] for share in report["shares"]}), 1)
        self.assertEqual(sum("is lost" in text for text in warned), 1)
