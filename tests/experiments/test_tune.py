from importlib import import_module

import pytest
from scipy import stats

import pnacq
from tests.agreement import assert_count

# Mean energies at success 0.999, a uniform prior and ideal cells, from independent calculations.
EXACT = {
    "first-yes": (187.22, 2124.5, 25187),
    "double-dwell": (114.2, 915, 9326),
    "tong": (118.2, 832, 7996),
    "triple-dwell": (113.1, 796, 7729),
}
AT_TEN_CELLS = {
    "sprt": 89.8,
    "sprt-visit": 61.1,
    "bayes-hard": 117,
    "bayes-soft": 84.6,
    "bayes-visit": 60.4,
    "bayes-held": 55.2,
    "bayes-known": 34.3,
}


@pytest.mark.parametrize("policy", EXACT)
def test_exact_policies_reach_their_known_best(policy):
    for cells, energy in zip((10, 100, 1023), EXACT[policy], strict=True):
        best = pnacq.tune(policy=policy, cells=cells, trials=100).designs[0]
        assert best.mean_energy == pytest.approx(energy, rel=2e-3)
        assert best.p_wrong == pytest.approx(1e-3, rel=1e-6)


@pytest.mark.parametrize("policy", AT_TEN_CELLS)
def test_sequential_policies_reach_their_known_best(policy):
    phase = {"bayes-held": "search", "bayes-known": "known"}.get(policy, "visit")
    best = pnacq.tune(policy=policy, cells=10, phase=phase).designs[0]
    # Far below would be a leak of the truth, not a discovery.
    assert best.mean_energy == pytest.approx(AT_TEN_CELLS[policy], rel=0.05)
    assert best.p_wrong <= 0.0011 and best.meets_goal
    assert_count(best.measured.tally.wrong, best.measured.trials, best.p_wrong)


def test_designs_are_ranked_and_saved_as_configs_that_simulate_runs(tmp_path):
    (tmp_path / "prior.csv").write_text("1\n5\n9\n2\n1\n")
    policies = ["first-yes", "bayes-soft", "tong"]
    ranking = pnacq.tune(policy=policies, prior=tmp_path / "prior.csv", trials=3000, out=tmp_path / "out")
    (tmp_path / "prior.csv").unlink()
    assert ranking.designs[0].policy == "bayes-soft"
    assert [each.mean_time_s for each in ranking.designs] == sorted(
        each.mean_time_s for each in ranking.designs
    )
    for each in ranking.designs:
        assert pnacq.simulate(each.config, trials=3000).mean_energy == each.measured.mean_energy
        assert each.weaker.mean_time_s > 2 * each.mean_time_s
    assert {"ranking.png", "lock-time.png", "weaker.png", "tune.csv"} <= {file.name for file in ranking.files}
    assert "speed-up" in str(ranking)


def test_with_a_peaked_prior_bayes_beats_the_best_serial_order():
    ranking = pnacq.tune(policy=["sprt", "bayes-soft"], cells=60, prior="gaussian:4")
    bayes, serial = ranking.designs
    assert serial.parameters["order"] == "expanding"
    assert bayes.mean_time_s_ci[1] < serial.mean_time_s


def test_a_deadline_that_cannot_be_met_names_the_cn0_that_would_do():
    goal = {"policy": "double-dwell", "cells": 30, "deadline": 0.004, "p_lock": 0.9, "success": 0.9999}
    ranking = pnacq.tune(**goal)
    assert not ranking.designs[0].meets_goal and ranking.designs[0].p_lock < 0.9
    assert pnacq.tune(**goal, cn0=ranking.cn0_needed_dbhz).designs[0].meets_goal
    assert not pnacq.tune(**goal, cn0=ranking.cn0_needed_dbhz - 0.7).designs[0].meets_goal
    assert pnacq.tune(**goal, correlators=ranking.fewest_correlators).designs[0].meets_goal


def test_false_locks_stay_rare_with_no_signal():
    best = pnacq.tune(policy="bayes-soft", cells=10, p_present=0.9, success=0.99).designs[0]
    tally = best.measured.tally
    assert best.measured.p_wrong_without_signal_ci[0] < 0.01 and best.p_lock > 0.99
    assert tally.rightly_absent > 0.98 * (tally.trials - tally.present)


def test_misses_count_against_a_design():
    goal = {"policy": "double-dwell", "cells": 20, "p_present": 0.5, "success": 0.99}
    assert not pnacq.tune(**goal, true_cn0=41).designs[0].meets_goal
    one_pass = pnacq.tune(**goal, set={"passes": 1}).designs[0]
    assert one_pass.meets_goal and one_pass.measured.p_lock_ci[1] > 0.99
    fading = pnacq.tune(**goal, fading=0.01).designs[0]
    assert fading.meets_goal and fading.measured.p_lock_ci[1] > 0.99


def test_a_fixed_threshold_leaves_the_rest_to_meet_success():
    for options in (
        {"policy": "double-dwell", "set": {"alpha2": 1e-3}},
        {"policy": "tong", "cell_alpha": [0.01, 0.1] * 15},
    ):
        best = pnacq.tune(cells=30, trials=100, **options).designs[0]
        assert best.p_wrong <= 1e-3 and best.mean_energy < 500


def test_penalties_are_charged_when_there_is_no_signal():
    scenario = {"policy": "single-dwell", "cells": 30, "penalty": 0.05, "p_present": 0.3}
    best = pnacq.tune(**scenario).designs[0]
    for factor in (0.1, 10):
        # Each gets the passes that it needs to miss as rarely.
        other = pnacq.simulate(**scenario, d=best.parameters["d"], alpha=best.parameters["alpha"] * factor)
        assert best.mean_time_s < other.mean_time_s_ci[1]


def test_a_shortlist_of_one_wins_when_every_dwell_is_long():
    best = pnacq.tune(policy="shortlist", cells=128, min_dwell=0.003, trials=100).designs[0]
    assert best.mean_time_s == pytest.approx(0.003 * (129 / 2 + 1), rel=0.01)


def test_a_weaker_signal_shifts_a_whole_range():
    best = pnacq.tune(policy="double-dwell", cells=30, cn0_range="40:50", trials=100).designs[0]
    shifted = pnacq.predict(policy="double-dwell", cells=30, cn0=45, cn0_range="37:47", set=best.parameters)
    assert best.weaker.mean_time_s == pytest.approx(shifted.mean_time_s)


def test_a_design_for_a_named_code_holds_on_its_waveform():
    best = pnacq.tune(policy="first-yes", code="mseq:5", cn0=55, success=0.95).designs[0]
    assert_count(best.waveform.tally.wrong, best.waveform.trials, 0.05)


def test_a_short_coherence_gets_several_looks():
    options = {"cells": 20, "frequency_offset": 2000}
    best = pnacq.tune(policy="first-yes", trials=100, **options).designs[0]
    assert best.parameters["looks"] > 1
    assert best.mean_time_s < pnacq.predict(**options, d=3.0).mean_time_s / 2


@pytest.mark.parametrize(
    "scenario", [{"policy": "bayes-group"}, {"policy": "tong", "deadline": 0.004}], ids=str
)
def test_a_designs_chances_add_to_one(scenario):
    best = pnacq.tune(cells=20, trials=200, **scenario).designs[0]
    assert best.p_wrong_basis in ("estimated", "bound")
    assert best.p_correct + best.p_wrong + best.p_no_lock == pytest.approx(1, abs=1e-12)
    assert (best.p_lock, best.p_no_lock) == (best.p_correct, best.measured.p_no_lock)


def test_a_penalty_past_the_clocks_limit_is_refused_before_any_tuning():
    with pytest.raises(pnacq.InputError, match="1e9 dwells"):
        pnacq.tune(cells=8, policy="first-yes", penalty=1e9)


def test_a_stronger_signal_stands_beside_the_weaker(tmp_path):
    link = {"policy": "first-yes", "code": "gold:5:2", "cn0": 50, "success": 0.95}
    ranking = pnacq.tune(trials=100, out=tmp_path, **link)
    best = ranking.designs[0]
    strong = pnacq.predict(best.config, true_cn0=60)
    assert strong.misses_success and best.stronger.p_correct == pytest.approx(strong.p_correct, abs=0.03)
    assert 50 <= best.holds_up_to_dbhz == strong.holds_up_to_dbhz < 60
    assert "+10 dB" in str(ranking) and "holds to" in str(ranking)
    columns = (tmp_path / "tune.csv").read_text().splitlines()[0].split(",")
    assert {"weaker_p_correct", "stronger_p_correct", "holds_up_to_dbhz"} <= set(columns)


COUNTED = {"policy": "double-dwell", "cells": 12, "correlators": 3}


def test_a_count_claims_only_what_it_shows():
    ranking = pnacq.tune(trials=2000, **COUNTED)
    best = ranking.designs[0]
    assert best.p_wrong_basis == "counted" and best.meets_goal
    assert stats.binom.cdf(best.measured.tally.wrong, 2000, 1 - best.success_shown) == pytest.approx(0.025)
    assert str(ranking).startswith("? double-dwell") and "shows a success of only 0.99" in ranking.warnings[0]


def test_a_count_goes_on_until_it_shows_success():
    ranking = pnacq.tune(success=0.9999, **COUNTED)
    best = ranking.designs[0]
    assert best.worst_count.among > best.measured.trials
    assert best.success_shown >= 0.9999 and not ranking.warnings


def test_a_ranking_opens_with_a_failed_promise_and_what_would_help():
    fixed = {"d": 3, "alpha": 0.1}
    ranking = pnacq.tune(policy="first-yes", cells=10, set=fixed, trials=100)
    assert ranking.misses_success and ranking.designs[0].misses_success
    assert str(ranking).startswith("No design meets success = 0.999: leave out alpha")


def test_a_ranking_is_judged_at_each_level_of_a_range():
    link = {"policy": "bayes-soft", "cells": 10, "cn0_range": "38:52", "success": 0.99}
    best = pnacq.tune(set={"level": 0.972, "d": 3}, trials=20_000, **link).designs[0]
    assert best.p_wrong < 0.01 and best.misses_success and "at 38 dB-Hz" in best.shortfall


def test_each_design_is_saved_and_shown_as_it_is_done(tmp_path, monkeypatch, capsys):
    from pnacq.cli import main

    command = import_module("pnacq.experiments.commands.tune")

    def cut_short(truth, family, goal, tuned=command.tuned):
        if family.name == "tong":
            raise KeyboardInterrupt
        return tuned(truth, family, goal)

    monkeypatch.setattr(command, "tuned", cut_short)
    policies = "--policy", "double-dwell", "--policy", "tong"
    assert main(["tune", "--cells", "10", *policies, "--trials", "100", "--out", str(tmp_path)]) == 1
    saved = pnacq.predict(tmp_path / "double-dwell.toml")
    assert f"1 of 2, double-dwell: T·L {saved.mean_energy:.0f}" in capsys.readouterr().err
    assert "double-dwell" in (tmp_path / "tune.csv").read_text(encoding="utf-8")


def test_a_design_for_a_real_link_does_not_collapse_on_a_weaker_signal():
    link = {"cells": 40, "cells_per_chip": 2, "cn0": 38, "doppler": 5000, "trials": 500}
    for each in pnacq.tune(**link, policy=["bayes-visit", "m-of-n"]).designs:
        assert each.weaker.mean_time_s < 12 * each.mean_time_s, each.policy


@pytest.mark.parametrize("policy", ["shortlist", "maximum"])
def test_a_policy_whose_cells_go_stale_is_neither_predicted_nor_tuned(policy):
    """A pass takes seconds, in which the code moves by chips. Most such searches took minutes."""
    link = {"code": "gps:1", "cells_per_chip": 2, "cn0": 38, "doppler": 5000, "doppler_search": "parallel"}
    with pytest.raises(pnacq.InputError, match="drifts off its cell"):
        pnacq.predict(**link, policy=policy)
    with pytest.raises(pnacq.InputError, match="before it comes back to a cell"):
        pnacq.tune(**link, policy=policy)
    assert pnacq.predict(**link, policy=policy, correlators=64).p_correct >= 0.999


def test_a_visit_that_the_code_drifts_through_is_not_predicted():
    """Wide bins leave the code 12 chips a second, and a visit takes 50 ms. One search in eight gave up."""
    link = {"chip_rate": 3e6, "cn0": 42, "cells_per_chip": 2, "doppler": 30000, "rf": 2.2e9, "policy": "tong"}
    with pytest.raises(pnacq.InputError, match="during a visit"):
        pnacq.predict(**link, code="gold:10:3", d=0.81, looks=84, alpha=0.226, set={"a": 14, "b": 1})


def test_a_design_does_not_gain_its_time_by_giving_up_on_signals():
    """With no calculation to set its passes, a test that leaves every cell at once gave up on 2 %."""
    link = {"cells": 16, "cells_per_chip": 2, "bit_rate": 5000, "p_present": 0.5, "policy": "sprt-visit"}
    (found,) = pnacq.tune(**link, trials=10).designs
    assert found.parameters["passes"] < 20
    measured = pnacq.simulate(**link, set=found.parameters, trials=4000)
    assert not measured.misses_success
