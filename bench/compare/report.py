"""The figures of all rounds, as a table and as a chart."""

import math
import statistics
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from loads import Figure

# By work and contender.
Figures = dict[tuple[str, str], list[Figure]]


class Work(NamedTuple):
    title: str
    # The ratio to each peer that Outcall aims for, if any.
    targets: dict[str, float | None]
    less_is_better: bool = False


WORKS = {
    "connect": Work("New CONNECT tunnels a second", {"Squid": 1.7}),
    "captured": Work("New captured tunnels a second", {"HAProxy": 1.0}),
    "bytes": Work("Tunnel GB per CPU-second", {"Squid": 2.5, "HAProxy": 1.0}),
    "http": Work("HTTP requests a second", {"Squid": 3.0, "HAProxy": 1.1}),
    "rules": Work("HTTP with 10,000 host rules", {"10 rules": 0.95}),
    "http-heads": Work("HTTP with 8 KB heads", {"Squid": None, "HAProxy": None}),
    "http-bodies": Work("HTTP with 1 MiB bodies", {"Squid": None, "HAProxy": None}),
    "https1": Work("Intercepted HTTP/1.1 requests a second", {"HAProxy": 1.0, "mitmproxy": 20}),
    "https2": Work("Intercepted HTTP/2 requests a second", {"HAProxy": 1.0, "mitmproxy": 20}),
    "dns": Work("Cached DNS answers a second", {"Unbound": 1.05}),
    "direct": Work("Granted connections a second", {"Docker": 0.95}),
    "direct-bytes": Work("Granted GB a second", {"Docker": 0.95}),
    "grant": Work("One grant, µs to the kernel", {"nft": 0.02}, True),
    "grant-by-name": Work("One grant without `src_ip`, µs to the kernel", {"nft": 0.02}, True),
    "grant-call": Work("One grant, µs to the answer", {"nft": None}, True),
    "run": Work("Running `true`, ms", {"Docker": 1.15}, True),
    "idle": Work("Bytes per idle tunnel", {"HAProxy": 0.5, "Squid": None}, True),
    "rest": Work("Resident MB at rest", {"Squid": 0.5, "HAProxy": None}, True),
}


class Comparison(NamedTuple):
    work: Work
    peer: str
    ours: list[Figure]
    theirs: list[Figure]

    def ratio(self) -> float:
        return _median(self.ours) / _median(self.theirs)

    def lead(self) -> float:
        """Above 1 where Outcall is the better."""
        return 1 / self.ratio() if self.work.less_is_better else self.ratio()

    def target(self) -> str:
        if (target := self.work.targets[self.peer]) is None:
            return ""
        met = self.ratio() <= target if self.work.less_is_better else self.ratio() >= target
        return f"{'≤' if self.work.less_is_better else '≥'} {target:g}{'' if met else ', missed'}"


def _median(figures: list[Figure]) -> float:
    return statistics.median(figure.value for figure in figures)


def number(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:#.3g}"


def _cell(figures: list[Figure]) -> str:
    values = [figure.value for figure in figures]
    spread = (max(values) - min(values)) / 2 / _median(figures)
    return f"{number(_median(figures))} ±{spread:.0%}"


def _comparisons(figures: Figures) -> Iterator[Comparison]:
    for key, work in WORKS.items():
        for peer in work.targets:
            if (key, "Outcall") in figures and (key, peer) in figures:
                yield Comparison(work, peer, figures[key, "Outcall"], figures[key, peer])


def _cpu(row: Comparison) -> str:
    sides = [[figure.cpu_microseconds or 0 for figure in side] for side in (row.ours, row.theirs)]
    return " / ".join(number(statistics.median(side)) for side in sides) if all(map(all, sides)) \
        else ""


def table(figures: Figures) -> str:
    lines = ["| Work | Outcall | Peer | Its figure | Ratio | Target | CPU µs each, ours / its |",
             "|---|--:|---|--:|--:|---|--:|"]
    title = None
    for row in _comparisons(figures):
        ours = ["", ""] if row.work.title == title else [row.work.title, _cell(row.ours)]
        title = row.work.title
        cells = [*ours, row.peer, _cell(row.theirs), number(row.ratio()), row.target(), _cpu(row)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(figures: Figures) -> str:
    """An SVG with a bar for each work: Outcall's lead over the best peer, on a log scale."""
    best: dict[str, Comparison] = {}
    for row in _comparisons(figures):
        if row.work.title not in best or row.lead() < best[row.work.title].lead():
            best[row.work.title] = row
    even, per_doubling, line = 470, 52, 24
    height = line * len(best) + 64
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" '
             'font-family="sans-serif" font-size="13" fill="#24292f">',
             '<rect width="100%" height="100%" fill="#fff"/>',
             '<text x="12" y="22" font-weight="bold">How many times better than the best peer'
             ' (log scale; left of the line is a loss)</text>']
    for place, row in enumerate(best.values()):
        y = 44 + place * line
        length = math.log2(row.lead()) * per_doubling
        label = escape(f"{row.work.title.replace('`', '')}, against {row.peer}")
        parts += [f'<text x="12" y="{y + 13}">{label}</text>',
                  f'<rect x="{even + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" '
                  f'height="17" fill="{"#2f6fbf" if length >= 0 else "#c2571a"}"/>',
                  f'<text x="{even + max(length, 0) + 6:.0f}" y="{y + 13}">'
                  f'{number(row.lead())}</text>']
    parts.append(f'<path d="M{even} 38V{height - 20}" stroke="#24292f"/></svg>')
    return "\n".join(parts) + "\n"
