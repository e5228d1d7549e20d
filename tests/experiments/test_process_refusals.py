"""A process is run or refused: no command drops one."""

import threading

import pytest

import pnacq


def stays_off(trial):
    trial.transmitter.off()
    yield trial.wait(1)


@pytest.mark.parametrize("command", ["predict", "sweep", "tune", "loopback"])
def test_a_command_that_cannot_run_a_process_refuses_it(command):
    modelled = {"simulate": True} if command == "loopback" else {}
    with pytest.raises(pnacq.InputError, match="only simulate and trace"):
        getattr(pnacq, command)(cells=3, process=stays_off, **modelled)


def test_a_process_is_refused_on_a_card_that_a_config_asks_for(tmp_path):
    config = tmp_path / "card.toml"
    config.write_text('level = "audio"\nsimulate = true\ncells = 7\n')
    with pytest.raises(pnacq.InputError, match="under SimPy"):
        pnacq.trace(config, process=stays_off)


def test_a_process_that_cannot_be_pickled_is_told_to_stay_on_one_core(monkeypatch):
    monkeypatch.setattr("pnacq.experiments.engine.trials.WORTH_PROCESSES_S", 0)
    lock = threading.Lock()

    def holds_a_lock(trial):
        with lock:
            yield trial.wait(0)

    with pytest.raises(pnacq.InputError, match="workers=1"):
        pnacq.simulate(cells=3, trials=4, process=holds_a_lock, workers=2)
    assert pnacq.simulate(cells=3, trials=4, process=holds_a_lock, workers=1).trials == 4
