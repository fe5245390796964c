"""Whole runs in mzML and mzXML. Repeated scans of one precursor become one feature."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from lxml.etree import LxmlError
from pyteomics import mzml, mzxml
from pyteomics.auxiliary import PyteomicsError

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading.headers import Record
from matchms_moleranker.reading.peaks import NO_PEAKS, clean_peaks, merge_peaks, merge_tolerance
from matchms_moleranker.reading.text import as_text, reading, suffix, unpacked

LONGEST_GAP = 20.0
"""Seconds between two scans of one feature; after a longer gap an isomer is eluting."""
ISOTOPE_WINDOW = (-0.5, 4.5)
"""The part of the MS1 scan that is kept, in dalton from the precursor."""

_MZ_BIN = 0.5  # wider than any tolerance; a scan is compared only with the precursors of its own and the next bin
_SCAN_NUMBER = re.compile(r"(?:controllerType=0 controllerNumber=1 )?scan(?:Id)?=(\d+)")


@dataclass(slots=True)
class _Scan:
    number: str
    level: int
    seconds: float
    polarity: str
    precursor: float
    charge: str
    peaks: np.ndarray
    ms1_peaks: np.ndarray


class _MzML(mzml.MzML):
    """By default pyteomics downloads the PSI-MS vocabulary, only to choose between int and float."""

    _cv_type_cache: ClassVar[dict[str, type]] = {}

    def __init__(self, source: Any) -> None:
        untyped: dict[str, Any] = defaultdict(lambda: SimpleNamespace(relationship=(), name=None))
        super().__init__(source, cv=untyped, use_index=False, huge_tree=True)


def run_records(path: Path, merge: bool = True) -> list[Record]:
    """The run's MS2 spectra in order of their first scans, whose numbers name them."""
    scans: list[_Scan] = []
    surveys: dict[str, np.ndarray] = {}
    with reading(path, LxmlError, PyteomicsError, LookupError, TypeError, ValueError), unpacked(path) as file:
        for scan in _mzml_scans(file) if suffix(path) == ".mzml" else _mzxml_scans(file):
            if scan.level == 1:
                surveys[scan.polarity] = scan.peaks
            elif scan.level == 2:
                survey = surveys.get(scan.polarity, NO_PEAKS)
                low, high = np.searchsorted(survey[:, 0], np.add(scan.precursor, ISOTOPE_WINDOW))
                scan.ms1_peaks = survey[low:high].copy()
                scans.append(scan)
    if surveys and not scans:
        raise MoleRankerError(f"{path} has only MS1 scans, as GC-MS and full-scan runs do; MS/MS spectra are needed.")
    return [_record(group) for group in (_repeats(scans) if merge else [[scan] for scan in scans])]


def _mzml_scans(file: Any) -> Iterator[_Scan]:
    for position, spectrum in enumerate(_MzML(file), 1):
        precursor = _first(spectrum, "precursorList", "precursor")
        ion = _first(precursor, "selectedIonList", "selectedIon")
        time = _first(spectrum, "scanList", "scan").get("scan start time", math.nan)
        in_seconds = getattr(time, "unit_info", None) in ("second", "UO:0000010")
        number = _SCAN_NUMBER.fullmatch(spectrum.get("id", ""))
        target = precursor.get("isolationWindow", {}).get("isolation window target m/z", math.nan)
        yield _Scan(
            number[1] if number else str(position),
            int(spectrum.get("ms level", 2 if precursor else 1)),
            float(time) * (1 if in_seconds else 60),
            "negative" if "negative scan" in spectrum else "positive" if "positive scan" in spectrum else "",
            float(ion.get("selected ion m/z", target)),
            as_text(ion.get("charge state")),
            _peaks(spectrum, profile="profile spectrum" in spectrum),
            NO_PEAKS,
        )


def _mzxml_scans(file: Any) -> Iterator[_Scan]:
    for scan in mzxml.MzXML(file, use_index=False, huge_tree=True):
        precursor = (scan.get("precursorMz") or [{}])[0]
        if not isinstance(precursor, dict):
            precursor = {"precursorMz": precursor}
        yield _Scan(
            str(scan["num"]),
            int(scan.get("msLevel", 1)),
            float(scan.get("retentionTime", math.nan)) * 60,
            {"+": "positive", "-": "negative"}.get(scan.get("polarity", ""), ""),
            float(precursor.get("precursorMz", math.nan)),
            as_text(precursor.get("precursorCharge")),
            _peaks(scan, profile=scan.get("centroided") is False),
            NO_PEAKS,
        )


def _first(parent: dict[str, Any], plural: str, singular: str) -> dict[str, Any]:
    return (parent.get(plural, {}).get(singular) or [{}])[0]


def _peaks(spectrum: dict[str, Any], profile: bool) -> np.ndarray:
    peaks = np.column_stack([spectrum.get("m/z array", ()), spectrum.get("intensity array", ())]).astype(float)
    dense = len(peaks) > 2 and np.median(np.diff(peaks[:, 0])) < 0.1  # Converters call centroids profiles too.
    return clean_peaks(_centroids(peaks) if profile and dense else peaks)


def _centroids(profile: np.ndarray) -> np.ndarray:
    """The apex of a Gaussian through each local maximum and its two neighbours."""
    mz, height = profile.T
    top = 1 + np.flatnonzero((height[1:-1] > height[:-2]) & (height[1:-1] >= height[2:]))
    left, right = mz[top - 1] - mz[top], mz[top + 1] - mz[top]
    with np.errstate(divide="ignore", invalid="ignore"):
        rise, fall = np.log(height[top - 1] / height[top]), np.log(height[top + 1] / height[top])
        shift = (rise * right**2 - fall * left**2) / (2 * (rise * right - fall * left))
    return np.column_stack([mz[top] + np.where(np.isfinite(shift), shift, 0), height[top]])


def _repeats(scans: list[_Scan]) -> list[list[_Scan]]:
    """Each scan joins the nearest precursor of its polarity that was last seen a short time ago."""
    groups: list[list[_Scan]] = []
    by_mz: dict[float, list[list[_Scan]]] = defaultdict(list)
    for scan in scans:
        tolerance = float(merge_tolerance(scan.precursor))
        recent: list[list[_Scan]] = []
        for key in {(scan.precursor + shift) // _MZ_BIN for shift in (-tolerance, 0, tolerance)}:
            by_mz[key] = [group for group in by_mz[key] if abs(scan.seconds - group[-1].seconds) <= LONGEST_GAP]
            recent += by_mz[key]
        near = [
            (gap, at)
            for at, group in enumerate(recent)
            if (gap := abs(group[0].precursor - scan.precursor)) <= tolerance and group[0].polarity == scan.polarity
        ]
        if near:
            recent[min(near)[1]].append(scan)
        else:
            groups.append([scan])
            by_mz[scan.precursor // _MZ_BIN].append(groups[-1])
    return groups


def _record(scans: list[_Scan]) -> Record:
    """Precursor, time and isotopes are those of the strongest scan."""
    best = max(scans, key=lambda scan: scan.peaks[:, 1].sum())
    header = {
        "first_scan": scans[0].number,
        "merged_scans": ",".join(scan.number for scan in scans),
        "precursor_mz": as_text(best.precursor),
        "rtinseconds": as_text(best.seconds),
        "ionmode": best.polarity,
        "charge": next((scan.charge for scan in (best, *scans) if scan.charge not in ("", "0")), ""),
    }
    peaks = merge_peaks([scan.peaks for scan in scans])
    return Record({key: text for key, text in header.items() if text}, f"scan {scans[0].number}", peaks, best.ms1_peaks)
