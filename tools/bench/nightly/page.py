"""A night and its trends as one HTML page, which loads nothing and has no script."""

from collections.abc import Sequence
from html import escape

from tools.bench.contest import HONE
from tools.bench.night import FASTER_PEER, HONE_IN_FLOAT, Night
from tools.bench.nightly import verdict
from tools.bench.nightly.chart import Column, line_chart

TREND_NIGHTS = 60

STYLE = """
:root { color-scheme: light dark; --faint: #8884; --bad: #d93636; --good: #1a9250; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; } h2 { font-size: 1.15em; margin-top: 1.8em; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.15em 1.2em; } dd { margin: 0; }
dt, small { opacity: 0.7; } small { display: block; font-weight: normal; }
.table { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 0.35em 0.6em; text-align: right; vertical-align: top; }
tr { border-bottom: 1px solid var(--faint); } th:first-child { text-align: left; }
tfoot { font-weight: bold; } .bad { color: var(--bad); } .good { color: var(--good); }
.trends { display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: 1.2em; }
figure { margin: 0; } figcaption { font-weight: bold; overflow-wrap: anywhere; }
svg { width: 100%; height: auto; }
"""


def _element(tag: str, text: str, kind: str = "", note: str = "") -> str:
    attributes = f' class="{kind}"' if kind else ""
    small = f"<small>{escape(note)}</small>" if note else ""
    return f"<{tag}{attributes}>{escape(text)}{small}</{tag}>"


def _definitions(facts: dict[str, str]) -> str:
    return f"<dl>{''.join(_element('dt', k) + _element('dd', v) for k, v in facts.items())}</dl>"


def _facts(night: Night) -> str:
    settings = night.settings
    facts = {
        "Commit": night.commit or "unknown",
        "Machine": f"{night.machine.processor}, {night.machine.cpus} CPUs",
        "Limits": f"{night.peak_gflops:.0f} GFLOP/s in float32,"
        f" {night.bandwidth_gb_per_s:.1f} GB/s from memory",
        "Settings": f"target {settings.target}, threads {settings.threads}, batch {settings.batch},"
        f" {settings.tuning_seconds:g} s of tuning,"
        f" {settings.rounds} rounds of {settings.round_seconds:g} s",
        "Peers": ", ".join(f"{peer} {version}" for peer, version in settings.peer_versions.items()),
    }
    return _definitions(facts)


def _speedup_cell(speedup: float, note: str = "") -> str:
    return _element("td", f"{speedup:.2f}x", "good" if speedup >= 1 else "bad", note)


def _change_cell(change: verdict.Change | None) -> str:
    if change is None:
        return _element("td", "no baseline")
    kind = "bad" if change.is_slowdown else ""
    return _element("td", f"{change.time:+.1%}", kind, f"noise {change.noise:.1%}")


def _row(name: str, night: Night, earlier: Sequence[Night]) -> str:
    network = night.networks[name]
    wrong = ", ".join(network.wrong_outputs)
    cells = [_element("th", name)]
    cells.append(_element("td", "wrong", "bad", wrong) if wrong else _element("td", "right"))
    cells += [_element("td", f"{network.median_ms(e):.2f}") for e in [HONE, *night.peers]]
    for peer in [*night.peers, FASTER_PEER]:
        rounds = network.speedups(peer)
        cells.append(_speedup_cell(network.speedup(peer), f"{min(rounds):.2f}-{max(rounds):.2f}"))
    cells.append(_element("td", f"{night.share_of_peak(name):.0%}"))
    cells.append(_change_cell(verdict.change(name, night, earlier)))
    return f"<tr>{''.join(cells)}</tr>"


def _table(night: Night, earlier: Sequence[Night]) -> str:
    engines, peers = [HONE, *night.peers], [*night.peers, FASTER_PEER]
    head = [_element("th", "Network"), _element("th", "Outputs")]
    head += [_element("th", engine, note="ms") for engine in engines]
    head += [_element("th", "Speed-up", note=f"over {peer}") for peer in peers]
    head += [_element("th", "Share", note="of peak"), _element("th", "Change", note="in time")]
    body = "\n".join(_row(name, night, earlier) for name in night.networks)
    means = "".join(_speedup_cell(night.mean_speedup(peer)) for peer in peers)
    return f"""<div class="table"><table>
<thead><tr>{"".join(head)}</tr></thead>
<tbody>{body}</tbody>
<tfoot><tr><th colspan="{2 + len(engines)}">Geometric mean</th>{means}<td colspan="2"></td></tr>
</tfoot></table></div>"""


def _reduced_precision(night: Night) -> str:
    facts = {}
    if (speedup := night.quantized_speedup()) is not None:
        facts["Quantised files"] = f"{speedup:.2f}x the faster peer's speed, as a geometric mean"
    for name, network in night.networks.items():
        if HONE_IN_FLOAT in network.peers:
            facts[name] = f"{network.speedup(HONE_IN_FLOAT):.2f}x the speed of {HONE_IN_FLOAT}"
    for name, errors in night.quantizer_errors.items():
        facts[f"Error of {name}"] = "; ".join(f"{label} {e:.2%}" for label, e in errors.items())
    return f"<h2>Less than float32</h2>\n{_definitions(facts)}" if facts else ""


def _trends(tonight: Night, earlier: Sequence[Night]) -> str:
    peers = tonight.peers
    charts = []
    if len(tonight.networks) > 1:
        nights = [
            night
            for night in [*earlier, tonight]
            if night.is_comparable(tonight) and night.networks.keys() == tonight.networks.keys()
        ]
        columns = [Column(n.date, n.commit, {p: n.mean_speedup(p) for p in peers}) for n in nights]
        charts.append(("Geometric mean", columns))
    for name in tonight.networks:
        columns = [
            Column(n.date, n.commit, {peer: n.networks[name].speedup(peer) for peer in peers})
            for n in [*verdict.nights_with(name, earlier, tonight), tonight]
        ]
        charts.append((name, columns))
    figures = "\n".join(
        f"<figure>{_element('figcaption', title)}"
        f"{line_chart(peers, columns[-TREND_NIGHTS:])}</figure>"
        for title, columns in charts
    )
    return f"""<p>Speed-up over each peer, on nights with this machine and these settings.</p>
<div class="trends">{figures}</div>"""


def render(night: Night, earlier: Sequence[Night]) -> str:
    failures = verdict.failures(night, earlier)
    outcome = _element("span", "failed", "bad") if failures else _element("span", "passed", "good")
    title = escape(f"hone nightly, {night.date}")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>{title}: {outcome}</h1>
{"".join(_element("p", failure, "bad") for failure in failures)}
{_facts(night)}
<h2>Side by side</h2>
<p>A speed-up is the peer's time over hone's: the median of the rounds, above their range.
The change is in hone's time relative to the peers', since earlier nights.</p>
{_table(night, earlier)}
{_reduced_precision(night)}
<h2>Trends</h2>
{_trends(night, earlier)}
</body>
</html>
"""
