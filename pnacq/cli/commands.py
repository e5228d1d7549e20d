"""The commands. `pnacq NAME` calls `pnacq.NAME` with the options of `options/NAME.py`."""

from typing import NamedTuple


class Command(NamedTuple):
    summary: str
    example: str


COMMANDS = {
    "sweep": Command("Acquisition time against d, exact and measured.", "--cells 1023 --d 6 --d 7"),
    "predict": Command("Exact figures for one design.", "--code gps:1 --cn0 40 --success 0.9999"),
    "simulate": Command("Measure one design.", "--policy bayes-soft --prior gaussian:10 --trials 20000"),
    "trace": Command("One acquisition, dwell by dwell.", "--cells 10 --seed 3"),
    "tune": Command("The fastest design of each policy, ranked.", "--deadline 0.02 --p-lock 0.9"),
    "roc": Command(
        "The detector alone: any two of d, alpha and beta give the third.", "--alpha 1e-6 --pd 0.9"
    ),
    "devices": Command("List the sound cards.", "--json"),
    "loopback": Command("Run the search live through a sound card.", "--demo"),
    "generate": Command("Write a PN signal to a file.", "signal.sigmf-meta --code gps:7"),
    "acquire": Command("Find codes in a recording.", "signal.sigmf-meta --code gps:1-32"),
    "reproduce": Command("A paper's tables and figures, printed values beside ours.", "smith"),
}
