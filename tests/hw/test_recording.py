import json
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from pnacq import InputError
from pnacq.dsp.baseband import to_baseband
from pnacq.hw.datatypes import datatype
from pnacq.hw.recording import open_recording

NAMES = [
    f"{kind}{number}{order}"
    for kind in "rc"
    for number in ("i8", "u8", "i16", "u16", "i32", "u32", "f32", "f64")
    for order in ([""] if number.endswith("8") else ["_le", "_be"])
]


def whole(path, **options):
    recording = open_recording(path, **options)
    return recording.read(recording.part())


def write_sigmf(folder, data, captures=(), **about):
    about = {"datatype": "ri8", "sample_rate": 1000} | about
    meta = {
        "global": {f"core:{key}": value for key, value in about.items() if value is not None},
        "captures": [{f"core:{key}": value for key, value in capture.items()} for capture in captures],
    }
    (folder / about.get("dataset", "a.sigmf-data")).write_bytes(data)
    (folder / "a.sigmf-meta").write_text(json.dumps(meta), encoding="utf-8-sig")
    return folder / "a.sigmf-meta"


def test_sound_files_of_real_programs(data_folder):
    expected = json.loads((Path(__file__).parents[1] / "reference" / "wav-expected.json").read_text())
    assert len(expected) >= 18
    for name, facts in expected.items():
        path = data_folder / "wav" / name
        found = open_recording(path)
        assert (found.rate_hz, found.channels, found.samples) == (
            facts["rate"],
            facts["channels"],
            facts["frames"],
        )
        peak = max(np.abs(whole(path, channel=channel + 1)).max() for channel in range(found.channels))
        assert peak == pytest.approx(facts["peak"], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "data", "samples"),
    [
        ("ri8", b"\x80\x40", [-1, 0.5]),
        ("cu8", b"\x00\xc0\x80", [-1 + 0.5j]),
        ("ci16_le", b"\x00\x40\x00\xc0", [0.5 - 0.5j]),
        ("RI16_BE", b"\x40\x00", [0.5]),
        ("rf32_be", b"\x40\x00\x00\x00", [2]),
    ],
)
def test_raw_bytes(tmp_path, name, data, samples):
    (tmp_path / "a.bin").write_bytes(data)
    assert whole(tmp_path / "a.bin", format=name, sample_rate=1).tolist() == samples


@given(st.sampled_from(NAMES), st.lists(st.integers(-128, 127), min_size=2, max_size=20))
def test_every_format_keeps_what_fits_it(name, levels):
    kind, values = datatype(name), np.array(levels) / 128
    samples = values + 1j * values[::-1] if kind.is_complex else values
    np.testing.assert_array_equal(kind.decode(kind.encode(samples)), samples)


@pytest.mark.parametrize("name", ["a.WAV", "a.flac"])
def test_a_part_of_a_channel_or_of_a_pair(tmp_path, name):
    frames = np.arange(200).reshape(100, 2) / 256
    soundfile.write(tmp_path / name, frames, 1000)
    right, pair = open_recording(tmp_path / name, channel=2), open_recording(tmp_path / name, iq=True)
    np.testing.assert_array_equal(right.read(right.part(0.01, 0.02)), frames[10:30, 1])
    np.testing.assert_array_equal(pair.read(pair.part(0.09, 5)), frames[90:] @ [1, 1j])


@pytest.mark.parametrize("offset", [0, 700])
def test_sigmf_skips_the_header_of_each_capture(tmp_path, offset):
    captures = [{"sample_start": offset, "header_bytes": 3}, {"sample_start": offset + 2, "header_bytes": 1}]
    data = b"HHH\x01\x02H\x03\x04\x05TT"
    recording = open_recording(
        write_sigmf(tmp_path, data, captures, dataset="b.dat", trailing_bytes=2, offset=offset)
    )
    assert recording.samples == 5
    for start in range(5):
        assert (recording.read(range(start, 5)) * 128).tolist() == [1, 2, 3, 4, 5][start:]


def test_sigmf_by_any_of_its_names(tmp_path):
    write_sigmf(tmp_path, bytes(range(8)), num_channels=2, sample_rate=None)
    with tarfile.open(tmp_path / "b.sigmf", "w") as archive:
        for name in ("a.sigmf-meta", "a.sigmf-data"):
            archive.add(tmp_path / name, f"a/{name}")
    for name in ("a", "a.sigmf-meta", "a.sigmf-data", "b.sigmf"):
        assert (whole(tmp_path / name, sample_rate=5, channel=2) * 128).tolist() == [1, 3, 5, 7]
    with pytest.raises(InputError, match="give --sample-rate"):
        open_recording(tmp_path / "a")


def test_a_part_ends_where_samples_were_lost_or_the_receiver_retuned(tmp_path):
    captures = [
        {"sample_start": 0, "global_index": 50},
        {"sample_start": 10, "global_index": 60},
        {"sample_start": 20, "global_index": 99, "frequency": 1e9},
        {"sample_start": 30, "frequency": 2e9},
    ]
    recording = open_recording(write_sigmf(tmp_path, bytes(40), captures))
    assert [recording.part(start) for start in (0, 0.02, 0.03)] == [range(20), range(20, 30), range(30, 40)]


def test_only_the_part_is_read(tmp_path):
    with (tmp_path / "big.bin").open("wb") as file:
        file.truncate(2**31)
    recording = open_recording(tmp_path / "big.bin", "ci8", 1e6)
    tracemalloc.start()
    samples = recording.read(recording.part(1000, 0.001))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (samples.size, peak < 1e6) == (1000, True)
    with pytest.raises(InputError, match="keep --duration under"):
        recording.read(recording.part())


@pytest.mark.parametrize(
    ("kind", "carrier"), [("rf32_le", 8000.3), ("rf32_le", -8000), ("cf32_le", -20000.7)]
)
def test_baseband_keeps_frequency_and_phase(tmp_path, kind, carrier):
    tone = np.exp(2j * np.pi * (carrier + 100) * np.arange(44100) / 44100)
    (tmp_path / "a").write_bytes(datatype(kind).encode(tone if kind[0] == "c" else tone.real))
    recording = open_recording(tmp_path / "a", kind, 44100)
    samples = to_baseband(recording.read(recording.part()), 44100, carrier, 1234.5)[200:-200]
    expected = np.exp(2j * np.pi * 100 * np.arange(200, 200 + samples.size) / 1234.5)
    np.testing.assert_allclose(samples / np.abs(samples).mean(), expected, atol=0.02)


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("a.bin", b"1234", {"format": "ci8"}, "never guessed"),
        ("a.cf32", b"1234", {"sample_rate": 1}, "never guessed"),
        ("a.bin", b"1234", {"format": "ci16", "sample_rate": 1}, "byte order"),
        ("a.bin", b"1234", {"format": "int8", "sample_rate": 1}, "unknown format"),
        ("a.bin", b"1234", {"format": "ri8", "sample_rate": 1, "channel": 2}, "no channel 2"),
        ("a.bin", b"", {"format": "ri8", "sample_rate": 1}, "too short"),
        ("a.wav", b"not sound", {}, "as sound"),
        ("a.wav", None, {}, "No such file"),
        ("a.sigmf", b"1234", {}, "not a SigMF archive"),
        ("a.sigmf-data", b"1234", {}, "a.sigmf-meta: No such file"),
        ("a.sigmf-meta", b"{", {}, "not valid JSON"),
        ("a.sigmf-meta", b'{"global": {}}', {}, "no core:datatype"),
        (
            "a.sigmf-meta",
            b'{"global": {"core:datatype": "ri8"}}',
            {"sample_rate": 1},
            "a.sigmf-data: No such file",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, data, options, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        whole(tmp_path / name, **options)


@pytest.mark.parametrize("options", [{"format": "ci8"}, {"sample_rate": 2000}])
def test_options_that_contradict_the_header_are_refused(tmp_path, options):
    with pytest.raises(InputError, match="states its own"):
        open_recording(write_sigmf(tmp_path, bytes(4)), **options)
