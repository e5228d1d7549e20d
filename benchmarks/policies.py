"""What each tuned policy reaches, as the tables of docs/policies.md. Takes about ten minutes.

python benchmarks/policies.py [flat] [peaked]
"""

import sys
import time

import pnacq

# Mean energies at 10, 100 and 1023 cells that a tuner should come within 5 % of.
TARGETS = {
    "first-yes": (187.22, 2124.5, 25187),
    "maximum": (277.13, 3458.3, 42072),
    "double-dwell": (114.2, 915, 9326),
    "tong": (118.2, 832, 7996),
    "triple-dwell": (113.1, 796, 7729),
    "sprt": (89.8, 693, 6870),
    "sprt-visit": (61.1, 474, 4650),
    "bayes-hard": (117, 831, 7950),
    "bayes-soft": (84.6, 639, 6300),
    "bayes-visit": (60.4, 457, 4500),
    "bayes-held": (55.2, 411, 4030),
    "bayes-known": (34.3, 221, 2000),
}
SAME_EVIDENCE = (("tong", "bayes-hard"), ("sprt", "bayes-soft"), ("sprt-visit", "bayes-visit"))


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def flat_priors():
    found = {}
    for cells in (10, 100, 1023):
        start = time.perf_counter()
        ranking = pnacq.tune(cells=cells)
        print(f"tune --cells {cells}: {time.perf_counter() - start:.0f} s")
        held = pnacq.tune(cells=cells, policy="bayes-held", phase="search").designs
        for each in (*ranking.designs, *held, ranking.floor):
            found.setdefault(each.policy, []).append(each)
    row("policy", "10 cells", "100", "1023", "speed-up at 1023")
    for policy, designs in sorted(found.items(), key=lambda item: -item[1][-1].mean_energy):
        row(
            f"`{policy}`",
            *(f"{each.mean_energy:.{1 if each.mean_energy < 1000 else 0}f}" for each in designs),
            f"{designs[-1].speed_up:.2f}",
        )
    excess = [
        d.mean_energy / t - 1
        for name, targets in TARGETS.items()
        for d, t in zip(found[name], targets, strict=True)
    ]
    risk = max(each.p_wrong for designs in found.values() for each in designs)
    print(f"Against the targets: {min(excess):+.1%} to {max(excess):+.1%}. Largest p_wrong: {risk:.5f}.")


def narrowing_prior():
    row("prior", *(f"`{serial}`, `{bayes}`" for serial, bayes in SAME_EVIDENCE))
    for prior in ("uniform", "gaussian:50", "gaussian:15", "gaussian:5", "gaussian:1.5"):
        ranking = pnacq.tune(cells=300, prior=prior, policy=[name for pair in SAME_EVIDENCE for name in pair])
        energy = {each.policy: each.mean_energy for each in ranking.designs}
        pairs = [(energy[serial], energy[bayes]) for serial, bayes in SAME_EVIDENCE]
        row(
            f"`{prior}`",
            *(f"{serial:.4g}, {bayes:.4g} ({bayes / serial - 1:+.1%})" for serial, bayes in pairs),
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("flat", "peaked"):
        {"flat": flat_priors, "peaked": narrowing_prior}[name]()
