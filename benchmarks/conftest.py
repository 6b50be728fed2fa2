"""Prints one table of ratios in place of pytest-benchmark's table for each group.

A benchmark's `group` names the job and the input, and its `extra_info` says who did it (`who`,
starting with "ikrt" for this package) and may add `accuracy`, `bytes` and `instructions`. Where
there are instructions, they are compared. Otherwise the shortest time is: it is the least noisy.
"""

from itertools import groupby

import pytest
from threadpoolctl import threadpool_limits

from ikrt.parallel import workers


@pytest.fixture(autouse=True)
def one_thread():
    """Benchmarks that vary the threads set their own."""
    with threadpool_limits(1), workers(1):
        yield


def pytest_benchmark_group_stats():
    return []


def cost(result):
    return result.extra_info.get("instructions") or result.stats.min


def shown(result):
    if "instructions" in result.extra_info:
        return f"{cost(result):,.0f} instr"
    unit, size = next(
        pair
        for pair in [("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 0)]
        if cost(result) >= pair[1]
    )
    return f"{cost(result) / (size or 1e-9):.3g} {unit}"


def details(result):
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in result.extra_info.items()
        if name not in ("who", "instructions")
    )


def rows_of(group, results):
    """Ours against the fastest peer; each peer against our fastest. Above 1x, ikrt wins."""
    ours = [result for result in results if result.extra_info["who"].startswith("ikrt")]
    peers = [result for result in results if result not in ours]
    for result in sorted(ours, key=cost) + sorted(peers, key=cost):
        ratio = ""
        if ours and peers:
            mine, theirs = ([result], peers) if result in ours else (ours, [result])
            lead = min(map(cost, theirs)) / min(map(cost, mine))
            ratio = f"{lead:,.{2 if lead < 10 else 0}f}x" + (" LOSS" if lead < 1 else "")
        yield group, result.extra_info["who"], shown(result), ratio, details(result)
        group = ""


def pytest_terminal_summary(terminalreporter, config):
    results = [result for result in config._benchmarksession.benchmarks if result]
    rows = [("job", "who", "cost", "ikrt's lead", "")]
    for group, members in groupby(sorted(results, key=lambda r: r.group), lambda r: r.group):
        rows += rows_of(group, list(members))
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    terminalreporter.section("ratios")
    for *cells, extra in rows:
        aligned = (f"{c:{side}{w}}" for c, side, w in zip(cells, "<<>>", widths, strict=True))
        terminalreporter.line("  ".join([*aligned, extra]).rstrip())
