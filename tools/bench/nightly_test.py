import json
import random
import tempfile
import unittest
from collections.abc import Sequence
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

from tools.bench.engine import BenchError
from tools.bench.night import Machine, Network, Night, Settings
from tools.bench.nightly import archive, page, verdict

SETTINGS = Settings("cpu", 2, 1, 180, 5, 1, {"slow": "1.0", "fast": "2.0"})
STEADY = (1.0,) * 5


def night(
    hone: float = 10,
    slow: float = 20,
    fast: float = 12,
    rounds: Sequence[float] = STEADY,
    name: str = "net",
    wrong: bool = False,
) -> Night:
    """`rounds` scales hone's time in each round."""
    times = {"hone": [hone * r for r in rounds], "slow": [slow] * 5, "fast": [fast] * 5}
    network = Network(0.5, times, {"hone": ["y"]} if wrong else {})
    return Night(
        "2020-01-02T03:04:05Z", "abc", Machine("Chip", 2), SETTINGS, 100, 20, {name: network}
    )


class VerdictTest(unittest.TestCase):
    def assert_passes(self, tonight: Night, earlier: Sequence[Night]) -> None:
        self.assertEqual(verdict.failures(tonight, earlier), [])

    def assert_fails(self, tonight: Night, earlier: Sequence[Night], words: str = "slower") -> None:
        (failure,) = verdict.failures(tonight, earlier)
        self.assertIn(words, failure)

    def test_a_wrong_output_fails_without_any_history(self) -> None:
        self.assert_passes(night(), [])
        self.assert_fails(night(wrong=True), [], "net: wrong output from hone: y")

    def test_a_quantiser_that_errs_more_than_a_peers_fails(self) -> None:
        errors = {"hone": 0.05, "hone, entropy": 0.01, "peer": 0.06}
        self.assert_passes(replace(night(), quantizer_errors={"net": errors}), [])
        worse = replace(night(), quantizer_errors={"net": errors | {"other": 0.04}})
        self.assert_fails(worse, [], "errs by 5.00%, and a peer by 4.00%")

    def test_reduced_precision_has_a_mean_of_its_own(self) -> None:
        both = replace(night(), networks=night().networks | night(4, name="net_qdq").networks)
        self.assertAlmostEqual(both.mean_speedup("fast"), 1.2)
        self.assertAlmostEqual(both.quantized_speedup(), 3)

    def test_only_a_slowdown_beyond_the_floor_fails(self) -> None:
        earlier = [night()] * 3
        self.assert_fails(night(10.5), earlier, "net: 5.0% slower")
        self.assert_passes(night(10.2), earlier)
        self.assert_passes(night(5), earlier)

    def test_a_short_history_has_a_wider_floor(self) -> None:
        self.assert_passes(night(10.5), [night()])
        self.assert_fails(night(11.5), [night()])

    def test_the_machines_drift_neither_causes_nor_hides_a_slowdown(self) -> None:
        self.assert_passes(night(20, 40, 24), [night()] * 3)
        self.assert_fails(night(6, 10, 6), [night()] * 3)

    def test_one_peers_good_night_is_no_slowdown(self) -> None:
        self.assert_passes(night(fast=8), [night()] * 3)

    def test_noise_within_and_between_nights_widens_the_limit(self) -> None:
        uneven = [0.8, 0.9, 1, 1.1, 1.2]
        self.assert_passes(night(11, rounds=uneven), [night()] * 3)
        self.assert_passes(night(11), [night(rounds=uneven)] * 3)
        varying = [night(9.5), night(10), night(10.5)]
        self.assert_passes(night(11), varying)
        self.assert_fails(night(14), varying)

    def test_one_disturbed_round_or_night_does_not(self) -> None:
        self.assert_fails(night(11, rounds=[1, 1, 1, 1, 3]), [night(), night(30), night()])

    def test_steady_progress_is_not_noise(self) -> None:
        self.assert_fails(night(11), [night(11 - i / 5) for i in range(10)])

    def test_only_like_nights_are_a_baseline(self) -> None:
        for other in [
            replace(night(), machine=Machine("Other", 2)),
            replace(night(), settings=replace(SETTINGS, batch=8)),
            replace(night(), settings=replace(SETTINGS, peer_versions={"slow": "1", "fast": "3"})),
            night(name="other"),
            night(wrong=True),
        ]:
            with self.subTest(other=other):
                self.assertIsNone(verdict.change("net", night(20), [other]))

    def test_the_baseline_is_recent(self) -> None:
        self.assert_fails(night(), [night()] * 30 + [night(8)] * 10)

    def test_simulated_nights_raise_few_false_alarms_and_miss_few_slowdowns(self) -> None:
        generator = random.Random(0)

        def noisy(hone: float) -> Night:
            rounds = [generator.gauss(1, 0.03) for _ in STEADY]
            return night(hone * generator.gauss(1, 0.02), rounds=rounds)

        histories = [[noisy(10) for _ in range(10)] for _ in range(200)]
        self.assertLess(sum(bool(verdict.failures(noisy(10), h)) for h in histories), 4)
        self.assertGreater(sum(bool(verdict.failures(noisy(12), h)) for h in histories), 190)


class Parsed(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str | None]]] = []
        self.texts: list[str] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


class PageTest(unittest.TestCase):
    def test_a_row_has_times_ratios_share_and_change(self) -> None:
        texts = Parsed(page.render(night(), [night(8)])).texts
        start = texts.index("net")
        self.assertEqual(
            " ".join(texts[start : start + 14]),
            "net right 10.00 20.00 12.00 2.00x 2.00-2.00 1.20x 1.20-1.20 1.20x 1.20-1.20"
            " 50% +25.0% noise 10.0%",
        )
        self.assertIn("failed", texts)
        self.assertIn("passed", Parsed(page.render(night(), [])).texts)

    def test_a_trend_rises_with_speed_and_leaves_out_other_machines(self) -> None:
        elsewhere = replace(night(), machine=Machine("Other", 2))
        tags = Parsed(page.render(night(8), [night(12), elsewhere, night(10)])).tags
        line = tags[tags.index(("g", {"id": "fast"})) + 1][1]["d"]
        heights = [float(y) for y in line.split()[2::3]]
        self.assertEqual(len(heights), 3)
        self.assertTrue(heights[0] > heights[1] > heights[2])

    def test_names_stay_text_and_nothing_is_loaded(self) -> None:
        odd = '"><img src=x>&amp;'
        tonight = replace(
            night(name=odd, wrong=True), commit=odd, date=odd, machine=Machine(odd, 2)
        )
        text = page.render(tonight, [])
        parsed = Parsed(text)
        self.assertIn(odd, parsed.texts)
        for tag, attrs in parsed.tags:
            self.assertNotIn(tag, ["img", "script", "link"])
            self.assertFalse(attrs.keys() & {"src", "href"})
        self.assertNotRegex(text, r'url\([^#]|@import|href="[^#]')


class ArchiveTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_nights_come_back_in_order_of_date(self) -> None:
        first, second = night(), replace(night(wrong=True), date="2021")
        archive.write_whole(self.folder / "a.json", archive.to_json(second, [first]))
        archive.write_whole(self.folder / "b.json", archive.to_json(first, []))
        self.assertEqual(archive.read_nights(self.folder), [first, second])

    def test_other_files_are_refused_by_name(self) -> None:
        good = archive.to_json(night(), [])
        newer = json.dumps(json.loads(good) | {"version": 2})
        for text in ["", "[]", "{}", good[:100], newer, good.replace("10.0", "0")]:
            (self.folder / "bad.json").write_text(text)
            with self.subTest(text=text), self.assertRaisesRegex(BenchError, "bad.json: not a"):
                archive.read_nights(self.folder)
