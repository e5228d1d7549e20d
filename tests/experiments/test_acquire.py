"""The signals here are made from first principles, not by `generate`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pnacq
from pnacq.dsp.codes import code_from_name

GPS_HZ = 1575.42e6


def signal(rate, seconds, code="gps:7", start=0, doppler=0.0, cn0=45.0, chip_rate=1.023e6, on_air=GPS_HZ):
    """Rectangular chips, at a level that suits `noise`."""
    chips, index = code_from_name(code), np.arange(round(rate * seconds))
    count = np.floor((index - start) * chip_rate * (1 + doppler / on_air) / rate).astype(int)
    return 10 ** (cn0 / 20) * chips[count % chips.size] * np.exp(2j * np.pi * doppler * index / rate + 1j)


def noise(rate, seconds, seed=1):
    """N0 = 1."""
    return np.random.default_rng(seed).normal(0, np.sqrt(rate / 2), 2 * round(rate * seconds)).view(complex)


def on_carrier(samples, rate, carrier):
    return (samples * np.exp(2j * np.pi * carrier * np.arange(samples.size) / rate)).real


@pytest.fixture
def search(tmp_path):
    def run(samples, rate, format="cf32_le", **options):
        (samples.astype("<c8") if format == "cf32_le" else samples).tofile(tmp_path / "a.bin")
        options = {"code": "gps:1-8", "duration": 1, "workers": 1} | options
        return pnacq.acquire(tmp_path / "a.bin", format=format, sample_rate=rate, **options)

    return run


def names(result):
    return [found.code for found in result.detections]


def assert_near(found, start, doppler, cn0, rate, period=1e-3, chip_rate=1.023e6, hertz=150):
    assert 0 <= found.start_sample < period * rate + 0.25
    assert abs(((found.start_sample - start) / rate + period / 2) % period - period / 2) * chip_rate <= 0.5
    assert found.doppler_hz == pytest.approx(doppler, abs=hertz)
    assert cn0 is None or found.cn0_dbhz == pytest.approx(cn0, abs=2)


@pytest.mark.parametrize("duration", [None, 0.04])
def test_public_recordings(data_folder, duration):
    files = json.loads((Path(__file__).parents[1] / "reference" / "gnss-truth.json").read_text())["files"]
    assert len(files) >= 5
    for name, truth in files.items():
        path, rate = data_folder / "gnss" / name, truth["sample_rate"]
        options = {"format": truth["datatype"], "sample_rate": rate, "duration": duration}
        if glonass := "GLONASS" in name:
            results = {
                k: pnacq.acquire(path, code="glonass", carrier=k * 562500, **options) for k in range(-5, 6)
            }
            found = {channel: one for channel, result in results.items() for one in result.detections}
        else:
            found = {
                int(one.code[4:]): one
                for one in pnacq.acquire(path, carrier=truth["if_hz"], **options).detections
            }
        present = {one["channel" if glonass else "prn"]: one for one in truth["satellites"]}
        assert present.keys() - set(truth["marginal"]) <= found.keys() <= {*present, *truth["unconfirmed"]}
        for key in found.keys() & present.keys():
            expected = [present[key][fact] for fact in ("start_sample", "doppler_hz", "cn0_dbhz")]
            assert_near(found[key], *expected, rate, chip_rate=511e3 if glonass else 1.023e6)


def test_real_sound_files_hold_no_code_or_say_that_they_are_too_short(data_folder):
    for path in [*(data_folder / "wav").glob("*.wav"), *(data_folder / "room").glob("*.wav")]:
        if soundfile.info(path).duration < 1023 / 8000:
            with pytest.raises(pnacq.InputError, match="too short"):
                pnacq.acquire(path)
        else:
            assert names(pnacq.acquire(path, doppler=2)) == []


@pytest.mark.parametrize(
    ("cn0", "seconds"), [(50, 0.1), (55, 0.01), (55, 0.1), (60, 0.01), (60, 0.1), (None, 0.01)]
)
def test_a_strong_signal_makes_no_other_look_present_and_hides_none(search, cn0, seconds):
    rate, level = 2.5e6, cn0 or 60
    # At 1 kHz apart their spectral lines coincide, which is the worst case for cross-correlation.
    strong = signal(rate, seconds, "gps:3", 100, 1200, level) + (noise(rate, seconds) if cn0 else 0)
    assert names(search(strong, rate, code="gps:4-8", doppler=2500)) == []
    result = search(strong + signal(rate, seconds, "gps:7", 2000, 2200, level - 15), rate, doppler=2500)
    assert names(result) == ["gps:3", "gps:7"]
    assert_near(result.detections[0], 100, 1200, cn0, rate)
    assert_near(result.detections[1], 2000, 2200, cn0 and cn0 - 15, rate)


@pytest.mark.parametrize("span", [0, 5000])
def test_exact_cross_correlations_without_noise_are_no_signal(search, span):
    assert names(search(signal(2.046e6, 0.002), 2.046e6, code="gps:1-6,8-32", doppler=span)) == []


def test_a_signal_far_under_another_is_found_once_that_is_subtracted(search):
    samples = (
        signal(4e6, 0.01, "gps:3", 5, 0, 75) + signal(4e6, 0.01, "gps:7", 99, 1000, 45) + noise(4e6, 0.01)
    )
    assert names(search(samples, 4e6)) == ["gps:3", "gps:7"]


def test_what_subtraction_leaves_is_no_signal(search):
    for doppler in range(-1200, 0, 100):
        samples = signal(4.092e6, 0.002, "gold:6:1", 51, doppler, on_air=np.inf)
        assert names(search(samples, 4.092e6, code="gold:6:0-32")) == ["gold:6:1"]


def test_a_code_that_resembles_the_one_present_is_not_reported(search):
    # These two m-sequences correlate at over a third of their peak.
    alike = "mseq:10:x^10+x^3+1,mseq:10:x^10+x^9+x^8+x^4+x^3+x^2+1"
    result = search(signal(4e6, 0.01, "mseq:10", cn0=49) + noise(4e6, 0.01), 4e6, code=alike)
    assert names(result) == ["mseq:10:x^10+x^3+1"]


def test_two_senders_of_a_short_family(search):
    samples = signal(4e6, 0.005, "gold:5:16", 10, -4000, 62) + signal(4e6, 0.005, "gold:5:20", 70, -900, 62)
    result = search(samples + noise(4e6, 0.005), 4e6, code="gold:5:0-32")
    first, second = sorted(result.detections, key=lambda found: found.code)
    assert (first.code, second.code) == ("gold:5:16", "gold:5:20")
    assert_near(first, 10, -4000, 62, 4e6, 31 / 1.023e6)
    assert_near(second, 70, -900, 62, 4e6, 31 / 1.023e6)


@pytest.mark.parametrize("milliseconds", [1, 2, 5, 10, 30, 100])
def test_noise_alone_is_nothing_at_any_duration(search, milliseconds):
    samples = noise(2e6, milliseconds / 1e3, seed=milliseconds)
    assert names(search(samples, 2e6, code="gps:1-16", doppler=5000 if milliseconds > 2 else None)) == []


def test_a_tone_is_no_signal_and_hides_none(search):
    tone = 3e3 * np.exp(2j * np.pi * 123_456 * np.arange(40_000) / 4e6)
    assert names(search(signal(4e6, 0.01, cn0=42) + noise(4e6, 0.01) + tone, 4e6)) == ["gps:7"]


def test_scale_type_and_offset_change_nothing(search):
    samples = signal(4e6, 0.004, start=1234, doppler=-2100, cn0=48) + noise(4e6, 0.004)
    parts = samples.view(float) / np.abs(samples.view(float)).max()
    (expected,) = search(samples, 4e6).detections
    forms = [
        ("ci8", np.rint(127.49 * parts - 0.5).astype("i1")),
        ("cu8", np.rint(127.49 * parts + 127.5).astype("u1")),
        ("ci16_be", np.rint(300 * parts + 30000).astype(">i2")),
        ("cu32_le", np.rint(100 * parts + 4e9).astype("<u4")),
        *(("cf32_le", (scale * parts).view(complex)) for scale in (1e-30, 1e-6, 1e4, 1e38)),
        ("cf32_le", parts.view(complex) + (50 - 20j)),
        ("cf64_le", 1e300 * parts),
    ]
    for format, data in forms:
        (found,) = search(data, 4e6, format).detections
        assert (found.code, found.start_sample) == ("gps:7", 1234)
        assert found.doppler_hz == pytest.approx(expected.doppler_hz, abs=1)
        assert found.cn0_dbhz == pytest.approx(expected.cn0_dbhz, abs=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 0.3 - 0.1j, np.nan])
def test_silence_is_nothing(search, tmp_path, value):
    result = search(
        np.full(8000, value, complex), 4e6, code="gps:1-2", out=None if value else tmp_path / "out"
    )
    assert names(result) == []
    assert "silent" in str(result)


@pytest.mark.filterwarnings("error")
def test_nan_does_not_spread(search):
    samples = signal(4e6, 0.01, start=50) + noise(4e6, 0.01)
    samples[[0, 77, 9000]] = np.nan, np.inf, complex(1, np.nan)
    result = search(samples, 4e6)
    assert_near(*result.detections, 50, 0, 45, 4e6)
    assert "3 of 40000 samples are NaN" in str(result)


def test_a_period_of_no_whole_number_of_samples_does_not_smear(search):
    rate, carrier = 16.3676e6, 4.1304e6  # Whole blocks of 16368 would slip by 2.5 chips.
    samples = on_carrier(
        signal(rate, 0.1, start=9000, doppler=700, cn0=40) + noise(rate, 0.1) / 2**0.5, rate, carrier
    )
    (found,) = search(
        samples.astype("<f4"), rate, "rf32_le", carrier=carrier, code="gps:7", doppler=1000
    ).detections
    assert_near(found, 9000, 700, 40, rate)
    assert found.cn0_dbhz == pytest.approx(40, abs=0.8)


@pytest.mark.parametrize(("degree", "doppler", "scaled"), [(5, 17, True), (9, -12, False), (13, 3.3, True)])
def test_audio_with_the_default_span_and_duration(tmp_path, degree, doppler, scaled):
    rate, code, on_air = 44100, f"mseq:{degree}", 8000 if scaled else np.inf
    samples = on_carrier(
        signal(rate, 2.1, code, 100, doppler, 35, 8000, on_air) + noise(rate, 2.1) / 2**0.5, rate, 8000
    )
    soundfile.write(tmp_path / "a.flac", samples / 2000, rate)
    (found,) = pnacq.acquire(tmp_path / "a.flac", code=code).detections
    assert_near(found, 100, doppler, 35, rate, (2**degree - 1) / 8000, 8000, hertz=0.5)


def test_echoes_do_not_hide_the_direct_path(tmp_path):
    rng, rate = np.random.default_rng(1), 48000
    sound = on_carrier(signal(rate, 2.2, "mseq:12", 700, 0, 40, 8000), rate, 8000)
    response = np.r_[1, 0.08 * rng.normal(size=9000) * np.exp(-np.arange(9000) / 2000)]
    heard = np.fft.irfft(np.fft.rfft(sound, 2**17) * np.fft.rfft(response, 2**17))[: sound.size]
    soundfile.write(tmp_path / "a.wav", heard / 5000, rate)
    assert_near(
        *pnacq.acquire(tmp_path / "a.wav", code="mseq:12", doppler=2).detections,
        700,
        0,
        None,
        rate,
        4095 / 8000,
        8000,
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_code_drift_is_followed_whether_or_not_the_spectrum_is_inverted(search, sign):
    samples = signal(2.5e6, 0.35, start=800, doppler=4800, cn0=36, on_air=sign * GPS_HZ) + noise(2.5e6, 0.35)
    assert_near(*search(samples, 2.5e6, code="gps:7").detections, 800, 4800, 36, 2.5e6)


@pytest.mark.parametrize(("start", "doppler"), [(0, 5000), (4091, -5000), (1, 4750), (0, -250), (2000, 6500)])
def test_a_peak_at_an_edge(search, start, doppler):
    samples = signal(4.092e6, 0.005, start=start, doppler=doppler, cn0=55, on_air=np.inf) + noise(
        4.092e6, 0.005
    )
    (found,) = search(samples, 4.092e6).detections
    assert found.start_sample == start
    assert_near(found, start, doppler, 55, 4.092e6, hertz=20)


def test_data_bits_cost_nothing(search):
    bits = np.random.default_rng(2).choice([-1, 1], 11)[(np.arange(40000) + 2000) // 4000]
    samples = bits * signal(4e6, 0.01, start=2000, doppler=1300, cn0=48) + noise(4e6, 0.01)
    (found,) = search(samples, 4e6).detections
    assert_near(found, 2000, 1300, 48, 4e6, hertz=20)
    assert found.cn0_dbhz == pytest.approx(48, abs=0.8)


def test_longer_coherent_sums_find_a_weaker_signal(search):
    samples = signal(2e6, 0.1, start=600, doppler=333, cn0=27) + noise(2e6, 0.1)
    options = {"code": "gps:7", "doppler": 1000}
    assert names(search(samples, 2e6, **options)) == []
    assert_near(*search(samples, 2e6, coherent=0.05, **options).detections, 600, 333, 27, 2e6, hertz=20)


def test_a_later_part_counts_samples_from_the_start_of_the_file(search):
    samples = np.r_[noise(4e6, 0.01), signal(4e6, 0.01, start=10) + noise(4e6, 0.01)]
    assert [found.start_sample for found in search(samples, 4e6, start=0.0105).detections] == [44010]


def test_workers_change_nothing(search):
    samples = signal(4e6, 0.02) + signal(4e6, 0.02, "gps:2", 9, 900) + noise(4e6, 0.02)
    one, two = (search(samples, 4e6, workers=workers).detections for workers in (1, 2))
    assert (len(one), one) == (2, two)


def test_the_command_line_writes_a_folder_that_runs_again(cli, tmp_path):
    (signal(4e6, 0.002, start=523, doppler=1680, cn0=50) + noise(4e6, 0.002)).astype("<c8").tofile(
        "$a$ [b].bin"
    )
    words = [
        "--format",
        "cf32_le",
        "--sample-rate",
        "4e6",
        "--code",
        "GPS:5-7",
        "--code",
        "9",
        "--out",
        "out",
    ]
    first = cli("acquire", "$a$ [b].bin", *words, "--json").json
    assert first["codes"] == ["gps:5", "gps:6", "gps:7", "gps:9"]
    assert [(found["code"], found["start_sample"]) for found in first["detections"]] == [("gps:7", 523)]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "config.toml",
        "detections.csv",
        "surface.png",
    }
    again = pnacq.acquire(config=shutil.copy("out/config.toml", "again.toml"))
    assert again.to_json()["detections"] == first["detections"]
    assert "$a$ [b].bin" in str(again)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--sample-rate 1e9", "a.bin is too short"),
        ("--sample-rate 4e6 --duration 1e-4", "--duration is too short"),
        ("--sample-rate 4e6 --start 5", "no samples after 5 s"),
        ("--sample-rate 4", "which are in Hz"),
        ("--sample-rate 4e6 --carrier 1575.42e6", "the receiver was tuned to"),
        ("--sample-rate 4e6 --carrier 3e6", "it lies at -1000000 Hz"),
        ("--sample-rate 4e6 --doppler 3e6", "half the sample rate"),
        ("--sample-rate 4e6 --code gps:1,glonass", "differ in length"),
        ("--sample-rate 4e6 --code barker:5", "too few timings"),
        ("--sample-rate 4e6 --code gold:23:0-99", "at a time"),
        ("--sample-rate 4e6 --code gps:1-210 --doppler 2e6 --duration 0.02", "too large"),
        ("", "never guessed"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(cli, tmp_path, words, cause):
    (tmp_path / "a.bin").write_bytes(bytes(160_000))
    status, _, message = cli("acquire", "a.bin", "--format", "ci8", *words.split())
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("carrier", [38.4e3, -38.4e3, 2.4e6])
def test_real_samples_whose_band_folds_at_zero_or_half_the_rate_lose_nothing(search, carrier):
    samples = on_carrier(signal(5e6, 0.02, start=70, doppler=900), 5e6, carrier)
    samples += noise(5e6, 0.02).real / np.sqrt(2)
    (found,) = search(samples.astype("<f4"), 5e6, "rf32_le", carrier=carrier, code="gps:7").detections
    assert_near(found, 70, 900, 45, 5e6)


def test_real_samples_with_no_carrier_do_not_show_the_sign_of_doppler(search):
    samples = (signal(4e6, 0.004, doppler=-2000, cn0=50) + noise(4e6, 0.004)).real
    result = search(samples.astype("<f4"), 4e6, "rf32_le", code="gps:7")
    assert abs(result.detections[0].doppler_hz) == pytest.approx(2000, abs=150)
    assert "mirror" in result.notes[-1]


@pytest.mark.parametrize(("count", "height"), [(1, 1e3), (1, 1e30), (100, 100)])
def test_a_click_hides_nothing(search, count, height):
    samples = signal(4e6, 0.01, start=70) + noise(4e6, 0.01)
    samples[:count] = height * np.abs(samples).max() * np.exp(1j * np.arange(count) ** 2)
    result = search(samples, 4e6)
    assert_near(result.detections[0], 70, 0, 45, 4e6)
    assert names(result) == ["gps:7"]
    assert f"{count} of 40000 samples" in result.notes[-1]


@pytest.mark.parametrize("level", [0, 1e-3])
def test_a_brief_signal_in_a_quiet_recording_is_not_lost_as_a_click(search, level):
    samples = level * noise(2.046e6, 0.15)
    samples[2046:4092] += signal(2.046e6, 0.001)
    assert_near(search(samples, 2.046e6, code="gps:7", doppler=0).detections[0], 0, 0, None, 2.046e6)


@pytest.mark.parametrize("tone_dbhz", [86, 106])
def test_a_tone_far_above_the_noise_hides_nothing(search, tone_dbhz):
    tone = 10 ** (tone_dbhz / 20) * np.exp(2j * np.pi * 123456.7 * np.arange(40000) / 4e6)
    (found,) = search(signal(4e6, 0.01, start=70) + noise(4e6, 0.01) + tone, 4e6).detections
    assert_near(found, 70, 0, 45, 4e6)


def test_a_capture_that_is_too_short_is_named_as_the_cause(tmp_path):
    captures = [{"core:sample_start": 0}, {"core:sample_start": 2000, "core:global_index": 9000}]
    meta = {"global": {"core:datatype": "ci8", "core:sample_rate": 4e6}, "captures": captures}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    (tmp_path / "a.sigmf-data").write_bytes(bytes(80000))
    with pytest.raises(pnacq.InputError, match=r"break at sample 2000.*--start 0.0005"):
        pnacq.acquire(tmp_path / "a.sigmf-meta")
    assert pnacq.acquire(tmp_path / "a.sigmf-meta", start=0.0005, code="gps:1").duration_s == 0.0095


@pytest.mark.parametrize("policy", ["bayes-held", "bayes-known"])
def test_a_policy_that_needs_more_of_the_phase_than_a_recording_gives(search, policy):
    with pytest.raises(pnacq.InputError, match="take bayes-visit"):
        search(noise(4e6, 0.01), 4e6, policy=policy)
