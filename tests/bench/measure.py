"""Clocks and gauges for the benchmarks."""

import contextlib
import os
import statistics
import subprocess
import threading
import time

import psutil

MEGABYTE = 1e6
SAMPLE_SECONDS = 0.05

is_quick = False


def rounds(usual):
    """About half as many in a quick run. An odd number has a true median."""
    return usual // 2 | 1 if is_quick else usual


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(usual_rounds, **actions):
    """Each action's median time. They take turns, so that a busy moment hits them alike."""
    times = {name: [] for name in actions}
    for _ in range(rounds(usual_rounds)):
        for name, action in actions.items():
            times[name].append(seconds(action))
    return {name: statistics.median(samples) for name, samples in times.items()}


def command(box, *argv):
    """An action that runs a whole command. With a time-out, `subprocess` would poll."""
    words = [str(word) for word in argv]
    return lambda: subprocess.run(
        words,
        env=box.env,
        cwd=box.home,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )


def resident_megabytes(pid):
    """Of the process and its children."""
    total = 0
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total / MEGABYTE


def peak_megabytes(find_pid, action):
    samples, done = [0.0], threading.Event()

    def sample():
        while not done.wait(SAMPLE_SECONDS):
            if pid := find_pid():
                samples.append(resident_megabytes(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        action()
    finally:
        done.set()
        sampler.join()
    return max(samples)


def cpu_seconds(pid):
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def megabytes_on_disk(*paths):
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return sum(map(os.path.getsize, files)) / MEGABYTE


class Table:
    """Prints a Markdown row as each figure comes in."""

    def __init__(self):
        self.missed = 0
        print("| Work | OpenHarness | Against | Ratio | Aim | Met |\n|---|---|---|---|---|---|")

    def ratio(self, work, ours, against, theirs, aim, unit="s"):
        cells = (_shown(ours, unit), f"{against} {_shown(theirs, unit)}", f"{ours / theirs:.3g}")
        self._row(work, *cells, aim, ours / theirs <= aim if aim else None)

    def figure(self, work, ours, aim, unit):
        self._row(work, _shown(ours, unit), "", "", aim and _shown(aim, unit), aim and ours <= aim)

    def _row(self, work, ours, against, ratio, aim, met):
        self.missed += met is False
        verdict = {True: "yes", False: "no", None: ""}[met]
        print(f"| {work} | {ours} | {against} | {ratio} | {aim or ''} | {verdict} |", flush=True)


def _shown(value, unit):
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
