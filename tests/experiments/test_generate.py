import json
import shlex

import numpy as np
import pytest
import soundfile

import pnacq
from pnacq.dsp.codes import code_from_name
from pnacq.hw.audio.link import PRESETS, waveform


@pytest.mark.parametrize(
    "words",
    [
        "a.sigmf-meta --code gps:7,9 --cn0 50 --cn0 45 --doppler -1234 --bit-periods 20",
        "a.sigmf-data --code glonass --carrier -562500 --format ci16_be",
        "a.bin --format ri8 --sample-rate 12e6 --carrier 3e6 --doppler 4900 --duration 0.01",
        "a.bin --format cu8 --sample-rate 1.023e6 --doppler -3000",
        "a.bin --format rf32_le --duration 0.01",
        "a.wav --format ci16_le --sample-rate 2048000 --roll-off 0.5",
        "a.wav --doppler 3 --duration 1",
        "a.flac --code mseq:7 --sample-rate 44100 --pulse rect --doppler -1 --duration 1",
        "a.wav --preset Cable --doppler 2 --duration 1",
    ],
)
def test_what_is_written_is_read_back(cli, words):
    made = cli("generate", *words.split(), "--json").json
    _, _, file, *flags = shlex.split(made["acquire"])
    options = {"iq": True} if flags[-1] == "--iq" else {}
    options |= {
        name[2:].replace("-", "_"): value for name, value in zip(flags[::2], flags[1::2], strict=False)
    }
    found = pnacq.acquire(file, **options).detections
    assert [one.code for one in found] == [one["code"] for one in made["signals"]]
    for one, truth in zip(found, made["signals"], strict=True):
        assert (
            abs(one.start_sample - truth["start_sample"])
            <= 0.25 * made["sample_rate_hz"] / made["chip_rate_hz"]
        )
        assert one.doppler_hz == pytest.approx(truth["doppler_hz"], abs=2e-5 * made["chip_rate_hz"])
        assert one.cn0_dbhz == pytest.approx(truth["cn0_dbhz"], abs=1.2)


def test_a_suffix_that_names_a_packed_format_takes_its_options(tmp_path):
    for name, format in (("a.ci2", None), ("a.bin", "ci2")):
        pnacq.generate(tmp_path / name, format=format, coding="offset", duration=0.002)
    assert (tmp_path / "a.ci2").read_bytes() == (tmp_path / "a.bin").read_bytes()


def test_the_sigmf_library_accepts_it_and_the_truth_lies_beside_it(tmp_path):
    import sigmf

    pnacq.generate(
        tmp_path / "a.sigmf-data", sample_rate=2.046e6, start_sample=2050, no_noise=True, duration=0.001
    )
    recording = sigmf.fromfile(str(tmp_path / "a.sigmf-meta"))
    recording.validate()
    samples, expected = recording.read_samples(), np.roll(np.repeat(code_from_name("gps:1"), 2), 4)
    np.testing.assert_allclose(samples / samples[0], expected / expected[0], atol=1e-6)
    truth = json.loads((tmp_path / "a.sigmf-meta.truth.json").read_text())
    assert truth["signals"] == [{"code": "gps:1", "start_sample": 4, "doppler_hz": 0, "cn0_dbhz": None}]


@pytest.mark.parametrize(("format", "carrier"), [("cf32_le", 0), ("rf32_le", 1e6)])
def test_the_noise_has_the_stated_density(tmp_path, format, carrier):
    options = {"format": format, "carrier": carrier, "duration": 0.02}
    number = "<c8" if format[0] == "c" else "<f4"
    noisy = np.fromfile(pnacq.generate(tmp_path / "a", cn0=60, **options).files[0], number)
    clean = np.fromfile(pnacq.generate(tmp_path / "b", no_noise=True, **options).files[0], number)
    clean = clean * np.vdot(clean, noisy) / np.vdot(clean, clean)
    band = 4e6 if format[0] == "c" else 2e6
    # The fitted power has a relative error of 2 / sqrt(2 C/N0 T), which is 1 %.
    assert np.var(clean) / np.var(noisy - clean) * band == pytest.approx(1e6, rel=0.05)


@pytest.mark.parametrize(("preset", "rate"), [("cable", 44100), ("cable", 48000), ("room", 48000)])
def test_a_preset_is_the_sound_cards_waveform_and_loops_without_a_seam(tmp_path, preset, rate):
    link = PRESETS[preset]
    half_chip = rate / link.chip_rate_hz / 2
    pnacq.generate(
        tmp_path / "a.wav", preset=preset, sample_rate=rate, duration=0.1, no_noise=True, start_sample=0
    )
    loop = soundfile.read(tmp_path / "a.wav")[0]
    played = np.r_[loop[-2000:], loop[:2000]]
    # The card's signal around the seam, and the same a quarter of a cycle on: the file's phase is random.
    card = waveform(link, rate, 8000, loop.size - 4000 - half_chip) * np.hanning(8000).clip(0, 0.3) / 0.3
    analytic = np.fft.ifft(np.fft.rfft(card), 8000)[2000:6000]
    residue = np.linalg.lstsq(np.c_[analytic.real, analytic.imag], played)[1][0]
    assert residue < 1e-4 * np.sum(played**2)


def test_a_seed_repeats(tmp_path):
    files = [
        pnacq.generate(tmp_path / f"{n}", duration=0.001, seed=n // 2).files[0].read_bytes() for n in range(3)
    ]
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("existing", ["a.sigmf-meta", "a.sigmf-data", "a.sigmf-meta.truth.json"])
def test_nothing_is_overwritten(cli, tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    status, _, message = cli("generate", "a.sigmf-meta")
    assert (status, "never overwritten" in message) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.flac --format rf32_le", "FLAC cannot hold"),
        ("a.wav --sample-rate 44100.5", "write SigMF"),
        ("a.wav --sample-rate 22050", "real samples hold only"),
        ("a.wav --chip-rate 1.023e6", "cannot hold"),
        ("a.bin --duration 1e6", "shorten --duration"),
        ("a.bin --code gps:1-3 --cn0 40 --cn0 41", "2 values for 3 codes"),
        ("a.wav --preset room --chip-rate 7999.77", "for a loop"),
        ("a.bin --pulse rect --roll-off 0.3", "needs --pulse rrc"),
        ("absent/a.bin", "cannot write"),
        ("", "file is required"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(cli, tmp_path, words, cause):
    status, _, message = cli("generate", *words.split())
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message
    assert list(tmp_path.iterdir()) == []
