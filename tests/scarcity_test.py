"""With no room on disk or in memory, hone succeeds or says why not, and leaves nothing behind."""

import os
import resource
import subprocess

from tests.command import HONE, CommandTest

COMMANDS = [
    ["compile", "zoo:tiny-cnn", "-o", "m.so"],
    ["run", "zoo:tiny-cnn"],
    ["tune", "zoo:tiny-cnn", "--trials", "2", "--db", "records.db", "-o", "m.so"],
]
# In a mount namespace, fills a small temporary folder, runs the command and lists what is left.
ON_A_FULL_DISK = """mount -t tmpfs -o size=16k none "$TMPDIR" && {
    cat /dev/zero >"$TMPDIR/full" 2>&-
    "$@" >&2; echo $? $(ls -A "$TMPDIR"); }"""


class ScarcityTest(CommandTest):
    def setUp(self):
        super().setUp()
        (self.folder / "tmp").mkdir()
        self.environment = {"HOME": str(self.folder), "TMPDIR": str(self.folder / "tmp")}

    def limited(self, kind, limit, arguments):
        def set_limit():
            resource.setrlimit(kind, (limit, limit))

        run = self.hone(*arguments, status=None, env=self.environment, preexec_fn=set_limit)
        left = {path.name for path in self.folder.rglob("*")} - {"tmp", "records.db", "m.so"}
        self.assertFalse(left)
        return run

    def test_a_full_temporary_folder(self):
        unshare = ["unshare", "--map-root-user", "--mount"]
        if subprocess.run([*unshare, "true"], check=False).returncode != 0:
            self.skipTest("mount namespaces are not allowed here")
        options = {"cwd": self.folder, "env": self.environment | {"PATH": os.defpath}, "text": True}
        for arguments, status in zip(COMMANDS, "010", strict=True):
            command = [*unshare, "sh", "-c", ON_A_FULL_DISK, "sh", HONE, *arguments]
            run = subprocess.run(command, capture_output=True, check=True, **options)
            self.assertEqual(run.stdout.split(), [status, "full"], run.stderr)
            self.assertEqual("No space left" in run.stderr, status == "1")

    def test_a_limit_on_the_size_of_files(self):
        run = self.limited(resource.RLIMIT_FSIZE, 10_000, COMMANDS[0])
        self.assertEqual(run.returncode, 1)
        self.assertIn("too large", run.stderr)

    def test_every_limit_on_memory(self):
        def starts(megabytes):
            return self.limited(resource.RLIMIT_AS, megabytes << 20, ["--version"]).returncode == 0

        least = next(filter(starts, range(100, 2000, 20)))
        for arguments in COMMANDS:
            failures = 0
            for extra in range(0, 400, 12):
                run = self.limited(resource.RLIMIT_AS, (least + extra) << 20, arguments)
                if run.returncode == 0:
                    break
                self.assertEqual(run.returncode, 1, run.stderr)
                self.assertRegex(run.stderr, "memory|thread|Thread|map segment")
                failures += 1
            self.assertGreater(failures, 0)
