"""The SimPy engine: the receiver, the deadline and a user's own process, on one clock."""

from collections.abc import Callable, Generator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, cast

import numpy as np
import simpy

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.engine import step
from pnacq.experiments.engine.step import Rig
from pnacq.hw.simulated.transmitter import Transmitter
from pnacq.search.policies import GO_ON

# Called after each dwell, with the rig, the clock and the verdict.
Watch = Callable[[Rig, int, int], None]
Events = Generator[simpy.Event, Any, Any]


class TransmitterSwitch:
    """Turns a trial's signal off and on. It starts on, and a lock while it is off is false."""

    def __init__(self, env: simpy.Environment, transmitter: Transmitter) -> None:
        self._env, self._transmitter = env, transmitter
        # At each switch since the last dwell: the tick, and the ticks on the air until then.
        self._ticks, self._aired = [0.0], [0.0]
        transmitter.on[0] = True

    @property
    def is_on(self) -> bool:
        return bool(self._transmitter.on[0])

    def on(self) -> None:
        self._note_time()
        self._transmitter.on[0] = True

    def off(self) -> None:
        self._note_time()
        self._transmitter.on[0] = False

    def air(self, start: int, ticks: int, looks: int) -> None:
        """Give each look of the dwell that has just ended the share of it for which the signal was on."""
        self._note_time()
        aired = np.interp(np.linspace(start, start + ticks, looks + 1), self._ticks, self._aired)
        np.asarray(self._transmitter.on_air)[:looks] = np.diff(aired) * looks / ticks
        del self._ticks[:-1], self._aired[:-1]

    def _note_time(self) -> None:
        self._aired.append(self._aired[-1] + self.is_on * (self._env.now - self._ticks[-1]))
        self._ticks.append(self._env.now)


class Trial(NamedTuple):
    """What a user's process is given. It never sees the true cell."""

    env: simpy.Environment  # whose time is in whole ticks
    tick_s: float
    transmitter: TransmitterSwitch
    rng: np.random.Generator  # seeded with the trial

    @property
    def now_s(self) -> float:
        return self.env.now * self.tick_s

    def wait(self, seconds: float) -> simpy.Timeout:
        """The event to yield for this much time to pass."""
        if not seconds >= 0:
            raise InputError(f"a process cannot wait for {seconds} seconds")
        # A wait of no ticks, in a loop, would stop the clock.
        return self.env.timeout(max(round(min(seconds / self.tick_s, step.NEVER)), int(seconds > 0)))


Process = Callable[[Trial], Events]


def simpy_trial(
    rig: Rig,
    true_cell: int,
    rng: np.random.Generator,
    watch: Watch | None = None,
    process: Process | None = None,
) -> Floats:
    """One acquisition. Returns its record, whose time is read off the SimPy clock.

    `process` runs beside the receiver until the search ends. It needs a simulated front end.
    """
    env, switch = simpy.Environment(), None
    rig.front.hide(true_cell, rng)
    if process:
        switch = TransmitterSwitch(env, rig.front.transmitter)  # type: ignore[attr-defined]
        events = process(Trial(env, rig.tick_s, switch, rng))
        if not isinstance(events, Generator):
            raise InputError(
                "a process is a generator function: it should yield events, such as trial.wait(0.1)"
            )
        env.process(events)
    return cast(Floats, env.run(env.process(_search(env, rig, true_cell, rng, watch, switch))))


def simpy_race(
    rigs: Sequence[Rig], true_cell: int, rng: np.random.Generator, watches: Sequence[Watch]
) -> list[Floats]:
    """Several searches on one clock, for front ends that hear one real signal. Returns their records."""
    env, searches = simpy.Environment(), []
    for rig, watch in zip_longest(rigs, watches):
        rig.front.hide(true_cell, rng)
        searches.append(env.process(_search(env, rig, true_cell, rng, watch, None)))
    env.run(env.all_of(searches))
    return [cast(Floats, search.value) for search in searches]


def _search(
    env: simpy.Environment,
    rig: Rig,
    true_cell: int,
    rng: np.random.Generator,
    watch: Watch | None,
    switch: TransmitterSwitch | None,
) -> Events:
    """The receiver under its deadline. Its value is the record."""
    if rig.costs.deadline < step.NEVER:
        assert env.active_process
        env.process(_deadline(env, rig.costs.deadline, env.active_process))
    verdict = yield from _receiver(env, rig, rng, watch, switch)
    record = np.empty(step.COLUMNS)
    step.finish(rig, true_cell, int(env.now), verdict, record)
    return record


def _deadline(env: simpy.Environment, ticks: int, receiver: simpy.Process) -> Events:
    yield env.timeout(ticks)
    yield env.timeout(0)  # a dwell that ends on the deadline is judged first
    if receiver.is_alive:
        receiver.interrupt()


def _receiver(
    env: simpy.Environment,
    rig: Rig,
    rng: np.random.Generator,
    watch: Watch | None,
    switch: TransmitterSwitch | None,
) -> Events:
    step.begin(rig)
    verdict = GO_ON
    while verdict == GO_ON:
        n, stage, move = step.aim(rig)
        if move == step.OUT_OF_RANGE:
            return step.OUT_OF_RANGE
        start, planned = int(env.now) + move, int(rig.dwell_ticks[stage])
        in_time = yield from _in_time(env, move + planned)
        if switch:
            switch.air(start, planned, rig.front.dwells.looks[stage])  # type: ignore[attr-defined]
        # The samples of a dwell that is cut short have passed all the same.
        ticks = rig.front.dwell(rig.cells, n, stage, start, rig.z, rng)
        if in_time and ticks > planned:  # a real front end may round a dwell up
            in_time = yield from _in_time(env, ticks - planned)
        verdict = step.judge(rig, n, stage, ticks, start + ticks) if in_time else step.cut_short(rig, start)
        if verdict == step.FALSE_LOCK:
            yield from _in_time(env, rig.costs.penalty)
            verdict = step.after_penalty(rig, int(env.now))
        if watch:
            watch(rig, int(env.now), verdict)
    return verdict


def _in_time(env: simpy.Environment, ticks: int) -> Events:
    """Let these ticks pass. Returns whether they did so before the deadline."""
    try:
        yield env.timeout(ticks)
    except simpy.Interrupt:
        return False
    return True
