"""What a file's name says that it holds."""

import mimetypes
import re
from pathlib import Path

META, DATA = ".sigmf-meta", ".sigmf-data"
# SigMF's archives, each with shutil's name for its kind.
ARCHIVES = {".sigmf": "tar", ".sigmf.gz": "gztar", ".sigmf.xz": "xztar", ".sigmf.zip": "zip"}
_BUNDLES = {".gz", ".tgz", ".xz", ".txz", ".bz2", ".zst", ".7z", ".zip", ".tar"}
_USUALLY_RAW = {"", ".bin", ".dat", ".raw", ".iq"}
# Other suffixes for libsndfile's formats than their own names.
_ALIASES = {"AIF": "AIFF", "AIFC": "AIFF", "BWF": "WAV", "WAVE": "WAV", "OGA": "OGG", "OPUS": "OGG"}
_ALIASES |= {"SND": "AU"}
# Kinds of file that `mimetypes` does not know in every Python.
_FOREIGN = {
    ".m4a",
    ".wma",
    ".amr",
    ".mka",
    ".sd2",
    ".npy",
    ".npz",
    ".mat",
    ".hdf5",
    ".toml",
    ".sigmf-collection",
}


def suffix_of(path: Path) -> str:
    """In lower case. That of a compressed SigMF archive has two parts."""
    return next((end for end in ARCHIVES if path.name.lower().endswith(end)), path.suffix.lower())


def is_bundle(path: Path) -> bool:
    """Whether it is an archive or a compressed file, of SigMF or not."""
    return suffix_of(path) in {*ARCHIVES, *_BUNDLES}


def is_sigmf(path: Path) -> bool:
    return suffix_of(path) in (META, DATA, *ARCHIVES)


def sound_format(path: Path) -> str | None:
    """libsndfile's name for the kind of sound file, if it is one."""
    if suffix_of(path) in _USUALLY_RAW or is_sigmf(path):
        return None  # without the time that the import takes
    import soundfile

    name = path.suffix[1:].upper()
    name = _ALIASES.get(name, name)
    # SD2 keeps its header in a second file.
    return name if name in soundfile.available_formats() and name != "SD2" else None


def is_foreign(path: Path) -> bool:
    """For a name that is neither sound's nor SigMF's: whether it rules out raw samples too."""
    # The module's own functions would add this machine's list of types to Python's.
    known = mimetypes.MimeTypes().types_map[True].get(suffix_of(path), "application/octet-stream")
    return known != "application/octet-stream" or suffix_of(path) in _FOREIGN or is_bundle(path)


def raw_format(path: Path) -> str | None:
    """The format that the suffix of a raw file names, as radio programs spell it.

    >>> [raw_format(Path(name)) for name in ("a.cu8", "a.cs16", "a.cfile", "a.sc8", "a.bin")]
    ['cu8', 'ci16_le', 'cf32_le', 'ci8', None]
    """
    if sound_format(path):  # .rf64 is sound
        return None
    name = re.sub(r"^([sf])c", r"c\1", suffix_of(path)[1:]).replace("cfile", "cf32").replace("cs", "ci")
    if re.fullmatch(r"[rc](i[124]|[iu]8|([iu]16|[iuf]32|f64)_[lb]e)", name):
        return name
    return f"{name}_le" if re.fullmatch(r"[rc]([iu]16|[iuf]32|f64)", name) else None
