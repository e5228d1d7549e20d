"""Recordings as people really have them."""

import gzip
import io
import json
import shlex
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
import sigmf
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import pnacq
from pnacq import InputError
from pnacq.dsp.codes import code_from_name
from pnacq.hw import archives
from pnacq.hw.datatypes import datatype
from pnacq.hw.layout import Stored, raw_layout
from pnacq.hw.recording import open_recording
from tests.satellite import RATE, assert_found, satellite

FRAMES = np.random.default_rng(0).integers(-100, 100, (3000, 2)) / 128
APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X".ljust(176, b"\0")
ARCHIVES = [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"]


def whole(path, **options):
    recording = open_recording(path, **options)
    return recording.read(recording.part())


def metadata(**about):
    about = {"datatype": "cf32_le", "sample_rate": RATE} | about
    return json.dumps({"global": {f"core:{key}": value for key, value in about.items()}}).encode()


def archive(path, members):
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
            for name, data in members.items():
                bundle.writestr(name, data)
        return path
    with tarfile.open(path, {".gz": "w:gz", ".xz": "w:xz"}.get(path.suffix.lower(), "w")) as bundle:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            bundle.addfile(entry, io.BytesIO(data))
    return path


def pair(tmp_path, **about):
    (tmp_path / "a.sigmf-meta").write_bytes(metadata(**about))
    satellite().astype("<f4").tofile(tmp_path / "a.sigmf-data")
    return tmp_path / "a.sigmf-meta"


def test_stereo_at_a_radios_rate_is_i_and_q(tmp_path):
    soundfile.write(tmp_path / "a.wav", satellite() / 8, RATE)
    result = pnacq.acquire(tmp_path / "a.wav", code="gps:7")
    assert_found(result)
    assert "read as I and Q" in result.notes[0]


@pytest.mark.parametrize(
    ("rate", "channels", "options"),
    [(RATE, 2, {"channel": 1}), (RATE, 2, {"format": "ri16_le"}), (384_000, 2, {}), (RATE, 3, {})],
)
def test_other_sound_is_its_first_channel(tmp_path, rate, channels, options):
    soundfile.write(tmp_path / "a.wav", FRAMES.reshape(-1, channels), rate)
    np.testing.assert_array_equal(whole(tmp_path / "a.wav", **options), FRAMES.ravel()[::channels])


def wav(stated_bytes, data):
    fields = (b"RIFF", (36 + stated_bytes) % 2**32, b"WAVEfmt ", 16, 1, 2, RATE, 4 * RATE, 4, 16, b"data")
    return struct.pack("<4sI8sIHHIIHH4sI", *fields, stated_bytes) + data


@pytest.mark.parametrize("stated_bytes", [0, 2, 4000, 2**31 - 1, 2**32 - 1])
def test_a_wav_whose_header_has_the_wrong_size(tmp_path, stated_bytes):
    (tmp_path / "a.wav").write_bytes(wav(stated_bytes, (satellite() * 2000).astype("<i2").tobytes()))
    result = pnacq.acquire(tmp_path / "a.wav", code="gps:7")
    assert_found(result)
    assert result.duration_s == 0.01
    assert ("header is wrong" in result.notes[0]) == (stated_bytes <= 4000)


@pytest.mark.parametrize("stated_bytes", [4000, 2**32 - 1])
def test_a_wav_of_over_4_gb(tmp_path, stated_bytes):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(wav(stated_bytes, b""))
        file.seek(44 + 2**32)
        file.write((FRAMES[:1000] * 2**15).astype("<i2").tobytes())
    recording = open_recording(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.read(recording.part(2**30 / RATE)), FRAMES[:1000] @ [1, 1j])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "caf", "au"])
def test_a_recorder_that_was_killed(tmp_path, suffix, subtype):
    with soundfile.SoundFile(tmp_path / f"a.{suffix}", "w", RATE, 2, subtype) as file:
        file.write(FRAMES)
        (tmp_path / f"b.{suffix}").write_bytes((tmp_path / f"a.{suffix}").read_bytes())
    for name in "ab":
        np.testing.assert_array_equal(whole(tmp_path / f"{name}.{suffix}"), FRAMES @ [1, 1j])


@pytest.mark.parametrize(
    "tail", [b"LIST\x40\0\0\0" + bytes(64), b"\0auxi\x40\0\0\0" + bytes(64), b"TAG" * 43]
)
def test_what_follows_the_samples_is_not_taken_for_more(tmp_path, tail):
    (tmp_path / "a.wav").write_bytes(wav(400, bytes(400) + tail))
    recording = open_recording(tmp_path / "a.wav", channel=1)
    assert (recording.samples, recording.notes) == (100, ())


def test_a_flac_that_states_no_length(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.tile(FRAMES, (9, 1)), 48000)
    data = bytearray((tmp_path / "a.flac").read_bytes())
    data[22:26] = bytes(4)
    (tmp_path / "a.flac").write_bytes(data)
    samples = whole(tmp_path / "a.flac")
    assert samples.size > 27000 - 4096  # libsndfile may not find the last block
    np.testing.assert_array_equal(samples, np.tile(FRAMES[:, 0], 9)[: samples.size])


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.ogg", "OGG"),
        ("a.MP3", "MP3"),
        ("a.caf", "CAF"),
        ("a.aifc", "AIFF"),
        ("take.1", "WAV"),
        ("a", "FLAC"),
    ],
)
def test_any_sound_that_libsndfile_reads(tmp_path, name, form):
    n = np.arange(24000)
    sound = 0.05 * code_from_name("mseq:8")[(n - 1200) // 6 % 255] * np.cos(2 * np.pi * n / 6)
    soundfile.write(
        tmp_path / name, sound + np.random.default_rng(0).normal(0, 0.02, n.size), 48000, format=form
    )
    for start in (0, 0.255 * 0.75):
        (found,) = pnacq.acquire(tmp_path / name, code="mseq:8", start=start).detections
        assert abs(found.start_sample - 1200 - start * 48000) <= 1


def test_an_mp3_that_was_cut_short(tmp_path):
    soundfile.write(tmp_path / "a.mp3", np.tile(FRAMES[:, 0], 16) / 4, 48000)
    data = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "b.mp3").write_bytes(data[: len(data) // 2])
    half = whole(tmp_path / "b.mp3")
    assert 18000 < half.size < 26000
    np.testing.assert_allclose(half, whole(tmp_path / "a.mp3")[: half.size], atol=1e-6)


def test_a_flac_with_only_its_header(tmp_path):
    soundfile.write(tmp_path / "a.flac", FRAMES, 48000)
    (tmp_path / "a.flac").write_bytes((tmp_path / "a.flac").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        open_recording(tmp_path / "a.flac")


def test_raw_samples_are_not_taken_for_sound(tmp_path):
    soundfile.write(tmp_path / "a.bin", FRAMES / 4, 48000, format="MP3")  # it begins as ci8 may: -1, -5
    with pytest.raises(InputError, match="never guessed"):
        open_recording(tmp_path / "a.bin")
    (tmp_path / "a.ogg").write_bytes(bytes(range(100)))  # as the first release wrote it
    assert whole(tmp_path / "a.ogg", format="ri8", sample_rate=1).size == 100


@pytest.mark.parametrize("suffix", [*ARCHIVES, ".SigMF.GZ", ".zip", ".tar.gz"])
def test_an_archive_from_a_mac(tmp_path, suffix):
    members = {"r/._r.sigmf-data": APPLE_DOUBLE, "r/r.sigmf-data": satellite().astype("<f4").tobytes()}
    members |= {"r/r.sigmf-meta": metadata(), "__MACOSX/r/._r.sigmf-meta": APPLE_DOUBLE, "r/README": b""}
    assert_found(pnacq.acquire(archive(tmp_path / f"a{suffix}", members), code="gps:7"))


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_an_archive_that_the_sigmf_package_wrote(tmp_path, suffix):
    samples = (FRAMES @ [1, 1j]).astype(np.complex64)
    made = sigmf.fromarray(samples)
    made.sample_rate = 1000
    made.tofile(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(whole(tmp_path / f"a{suffix}"), samples)


def test_an_archive_that_a_browser_unpacked_and_its_own_dataset(tmp_path):
    members = {"r.sigmf-meta": metadata(datatype="ri8", dataset="r.dat"), "r.dat": b"\x40\x20"}
    archive(tmp_path / "a.sigmf", members).rename(tmp_path / "a.sigmf.gz")
    assert whole(tmp_path / "a.sigmf.gz").tolist() == [0.5, 0.25]


@pytest.mark.parametrize("suffix", ARCHIVES[1:])
def test_unpacking_has_a_limit_and_takes_no_memory(tmp_path, monkeypatch, suffix):
    path = archive(tmp_path / f"a{suffix}", {"r.sigmf-meta": metadata(), "r.sigmf-data": bytes(2**25)})
    open_recording(pair(tmp_path))  # for the imports
    tracemalloc.start()
    assert open_recording(path).samples == 2**22
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24  # xz's own dictionary is half of this
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**24)
    monkeypatch.setattr(archives.tempfile, "TemporaryFile", None)
    with pytest.raises(InputError, match="more than the limit"):
        open_recording(path)


@pytest.mark.parametrize(
    ("kind", "cause"), [(tarfile.REGTYPE, "limit of 1 GB"), (tarfile.XHDTYPE, "too long")]
)
def test_a_header_that_claims_gigabytes(tmp_path, kind, cause):
    entry = tarfile.TarInfo("r.sigmf-data")
    entry.size, entry.type = 2**32, kind
    (tmp_path / "a.sigmf.gz").write_bytes(gzip.compress(entry.tobuf() + bytes(2**25), 1))
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "a.sigmf.gz")


@pytest.mark.parametrize("suffix", ARCHIVES[1:])
@pytest.mark.parametrize("harm", ["cut", "changed"])
def test_a_damaged_archive_is_refused(tmp_path, suffix, harm):
    members = {"r.sigmf-meta": metadata(), "r.sigmf-data": np.random.default_rng(0).bytes(50000)}
    data = bytearray(archive(tmp_path / f"a{suffix}", members).read_bytes())
    data[30000:] = b"" if harm == "cut" else bytes(4) + data[30004:]
    (tmp_path / f"a{suffix}").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        open_recording(tmp_path / f"a{suffix}")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"r.sigmf-meta": metadata(metadata_only=True)}, "without its samples"),
        ({"r.sigmf-meta": metadata()}, "holds 0 .sigmf-data"),
        ({"r.sigmf-meta": metadata(), "s.sigmf-meta": metadata()}, "exactly one"),
        ({"r.wav": b""}, "exactly one"),
        ({str(name): b"" for name in range(1001)}, "over 1000 files"),
    ],
)
def test_an_archive_without_one_whole_recording(tmp_path, members, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(archive(tmp_path / "a.sigmf.gz", members))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.sigmf-meta", metadata(metadata_only=True), "core:metadata_only"),
        ("a.sigmf-meta", metadata(num_channels=0), "core:num_channels: 0 is less"),
        ("a.sigmf-meta", metadata(trailing_bytes=float("inf")), "core:trailing_bytes"),
        ("a.sigmf-meta", b"[]", "not valid SigMF"),
        ("a.bin.gz", gzip.compress(bytes(range(256)) * 9), "must be unpacked first"),
        ("a.m4a", bytes(99), "convert"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / name)


@pytest.mark.parametrize(
    ("about", "option"),
    [
        *(({"datatype": stated}, {"format": "cf32_le"}) for stated in ("cf32", "complex64", None, 7)),
        *(({"sample_rate": stated}, {"sample_rate": RATE}) for stated in (0, "fast", None, float("nan"))),
    ],
)
def test_an_option_wins_where_sigmf_leaves_it_open(tmp_path, about, option):
    path = pair(tmp_path, **about)
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        open_recording(path)
    assert_found(pnacq.acquire(path, code="gps:7", **option))


def test_faults_that_do_not_bear_on_the_samples_are_passed_over(tmp_path):
    path = pair(tmp_path, sample_rate="2.5e6", num_channels=1.0, author=5, geolocation="home", dataset="")
    assert_found(pnacq.acquire(path, code="gps:7"))


def test_a_raw_file_needs_neither_library(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(8000))
    program = "import pnacq, sys; pnacq.acquire('a.bin', format='ci8', sample_rate=2e6); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
    assert not {b"sigmf", b"soundfile"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("name", "order", "coding", "byte", "levels"),
    [
        ("ri1", "high", "twos", 0b11010000, [-1, -1, 1, -1, 1, 1, 1, 1]),
        ("ci1", "low", "offset", 0b00001011, [1 + 1j, -1 + 1j, -1 - 1j, -1 - 1j]),
        ("ri2", "high", "twos", 0b00011011, [1, 3, -3, -1]),
        ("ri2", "high", "sign-magnitude", 0b00011011, [1, 3, -1, -3]),
        ("ri2", "low", "offset", 0b00011011, [3, 1, -1, -3]),
        ("ci4", "high", "twos", 0x78, [15 - 15j]),
        ("ci4", "low", "sign-magnitude", 0x92, [5 - 3j]),
    ],
)
def test_packed_bytes(name, order, coding, byte, levels):
    assert (datatype(name, order, coding).decode(bytes([byte])) * 2 ** int(name[2])).tolist() == levels


@given(
    st.sampled_from(["ri1", "ci1", "ri2", "ci2", "ri4", "ci4"]),
    st.sampled_from(["high", "low"]),
    st.sampled_from(["twos", "sign-magnitude", "offset"]),
    st.binary(min_size=1, max_size=9),
    st.data(),
)
def test_packed_samples_are_kept_and_read_from_any_bit(name, order, coding, data, draws):
    kind = datatype(name, order, coding)
    samples = kind.decode(data)
    assert kind.encode(samples) == data
    layout = raw_layout(Stored(len(data), lambda first, count: data[first : first + count]), kind, 1)
    start = draws.draw(st.integers(0, samples.size - 1))
    count = draws.draw(st.integers(1, samples.size - start))
    assert layout.frames == samples.size
    np.testing.assert_array_equal(layout.read(start, count)[:, 0], samples[start : start + count])


def test_one_bit_costs_two_decibels(tmp_path):
    np.packbits(satellite() < 0).tofile(tmp_path / "a.bin")
    assert_found(pnacq.acquire(tmp_path / "a.bin", format="ci1", sample_rate=RATE, code="gps:7"), 1.96)


@pytest.mark.parametrize(("bits", "loss_db"), [(1, 1.96), (2, 0.55), (4, 0.05)])
def test_generate_sets_the_level_that_loses_least(tmp_path, bits, loss_db):
    """The share of the noise's power that a quantiser keeps is the square of a correlation."""
    options = {"cn0": 0, "duration": 0.01, "bit_order": "low", "coding": "offset"}
    packed = np.fromfile(pnacq.generate(tmp_path / "a", format=f"ci{bits}", **options).files[0], np.uint8)
    exact = np.fromfile(pnacq.generate(tmp_path / "b", cn0=0, duration=0.01).files[0], "<f4")
    values = np.unpackbits(packed, bitorder="little").reshape(-1, bits) @ 2 ** np.arange(bits)
    # With 80,000 values the standard error is at most 0.015 dB.
    assert -20 * np.log10(np.corrcoef(values, exact)[0, 1]) == pytest.approx(loss_db, abs=0.07)


@pytest.mark.parametrize(
    "words",
    [
        *(f"a{suffix} --duration 0.01" for suffix in [*ARCHIVES, ".cu8"]),
        *(f"a.{suffix} --duration 0.5 --code mseq:8" for suffix in ("mp3", "ogg", "opus", "caf", "rf64")),
        "a.bin --format ci2 --bit-order LOW --coding sign-magnitude --duration 0.0100001",
    ],
)
def test_a_generated_file_is_what_its_suffix_says(cli, tmp_path, words):
    made, name = cli("generate", *words.split(), "--json").json, words.split()[0]
    assert {path.name for path in tmp_path.iterdir()} == {name, f"{name}.truth.json"}
    if "sigmf" in name:
        assert sigmf.fromfile(name).sample_count == made["samples"]
    elif "mseq" in words:
        assert soundfile.info(name).format == name[2:].upper().replace("OPUS", "OGG")
    else:
        assert (tmp_path / name).stat().st_size == {"a.cu8": 80000, "a.bin": 20000}[name]
    (found,) = cli(*shlex.split(made["acquire"])[1:], "--json").json["detections"]
    assert abs(found["start_sample"] - made["signals"][0]["start_sample"]) <= 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *((f"a.{suffix}", "are not written") for suffix in ("m4a", "npy", "csv", "bin.gz", "zip", "mp4")),
        ("-", "not to a pipe"),
        ("a.mp3 --format ri16_le", "lossy"),
        ("a.mp3 --sample-rate 96000", "cannot write these samples as MP3"),
        ("a.ogg --sample-rate 4e6", "cannot state a rate"),
        ("a.sigmf --format ci2", "cannot hold ci2"),
        ("a.wav --format ri4", "cannot hold ri4"),
        ("a.cu8 --format ci8", "holds cu8, not ci8"),
        ("a.sigmf.gz --duration 60", "pass 1 GB"),
        ("a.bin --coding offset", "needs a packed --format"),
    ],
)
def test_generate_refuses_what_the_suffix_cannot_be(cli, tmp_path, words, cause):
    status, _, message = cli("generate", *words.split())
    assert (status, message.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert cause in message
