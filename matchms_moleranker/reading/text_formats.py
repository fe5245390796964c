"""The line-based spectra formats: MGF, MSP with MS-DIAL's MAT, SIRIUS ``.ms`` and MassBank records."""

import re
from collections.abc import Callable

from matchms_moleranker.reading.headers import Record
from matchms_moleranker.reading.peaks import PeakError, merge_peaks, parse_peaks
from matchms_moleranker.reading.text import lines, squash

Lines = dict[int, str]

_PEAK_START = frozenset("0123456789.(")
_FIELD = re.compile(r"\w+=")
_TWO_NUMBERS = re.compile(r"[\d.,]+\s+[\d.]")
_SIRIUS_KEYS = {"compound": "feature_id", "parentmass": "precursor_mz", "ionization": "adduct", "rt": "retention_time"}
_MASSBANK_GROUPS = ("AC$MASS_SPECTROMETRY", "AC$CHROMATOGRAPHY", "MS$FOCUSED_ION", "CH$LINK")


class _Entry:
    """A record while its lines are being collected."""

    def __init__(self, number: int) -> None:
        self.record = Record(place=f"line {number}")
        self.header = self.record.header
        self.scans: list[tuple[bool, Lines, int]] = []
        self.has_scans = False

    def scan(self, ms1: bool = False, stated: int = 0) -> Lines:
        """Begin a peak list, and return the place for its lines."""
        self.scans.append((ms1, {}, stated))
        self.has_scans = True
        return self.scans[-1][1]

    def cut_off(self) -> None:
        self.record.damage = f"the spectrum at {self.record.place} is cut off before its last peak"

    def finish(self) -> Record:
        """Turn the lines into peaks, which take far less memory."""
        pending, self.scans = self.scans, []
        if not pending:
            return self.record
        try:
            scans = [(ms1, parse_peaks(texts, stated > len(texts))) for ms1, texts, stated in pending]
        except PeakError as error:
            self.record.damage = self.record.damage or str(error)
            return self.record
        self.record.peaks = merge_peaks([peaks for ms1, peaks in scans if not ms1])
        self.record.ms1_peaks = next((peaks for ms1, peaks in scans if ms1), self.record.ms1_peaks)
        return self.record


def _begin(entries: list[_Entry], number: int) -> _Entry:
    if entries:
        entries[-1].finish()
    entries.append(_Entry(number))
    return entries[-1]


def parse_mgf(text: str) -> list[Record]:
    entries: list[_Entry] = []
    defaults: dict[str, str] = {}
    header, peaks, inside = defaults, Lines(), False
    for number, line in enumerate(map(str.strip, lines(text)), 1):
        if not line or line[0] in "#;!/":
            continue
        if inside and line[0] in _PEAK_START and ("=" not in line or not _FIELD.match(line)):
            peaks[number] = line
            continue
        key, equals, value = line.partition("=")
        word = squash(key)
        if word in ("endions", "endionsbeginions") and inside:  # Files that were joined may lack a line break.
            inside, entries[-1].record.damage = False, ""
        unmarked = word in ("pepmass", "featureid") and (not inside or (peaks and key.strip().lower() in header))
        if word.endswith("beginions") or unmarked:
            entry = _begin(entries, number)
            entry.record.damage = f"the spectrum at line {number} is cut off before END IONS"
            entry.header.update({key: defaults[key] for key in ("charge", "ionmode") if key in defaults})
            header, peaks, inside = entry.header, entry.scan(), True
            if equals:
                header[key.strip().lower()] = value.strip()
        elif equals and (inside or not entries):
            header[key.strip().lower()] = value.strip()
        elif inside and (peaks or ":" not in line):
            peaks[number] = line
    return [entry.finish() for entry in entries]


def parse_msp(text: str) -> list[Record]:
    """MAT files have several peak lists in a record. Blank lines between records may be missing or doubled."""
    entries: list[_Entry] = []
    peaks: Lines | None = None
    ms1 = gap = False
    for number, line in enumerate(map(str.strip, lines(text)), 1):
        if not line or line[0] == "#":
            gap = gap or not line
            continue
        if peaks is not None and line[0] in _PEAK_START:
            peaks[number], gap = line, False
            continue
        key, colon, value = line.partition(":")
        key, word, value = key.strip().lower(), squash(key), value.strip()
        if not colon:
            if entries and peaks is None and _TWO_NUMBERS.match(line):  # Num Peaks is missing.
                peaks, gap = entries[-1].scan(ms1), False
            if peaks is not None and not gap:
                peaks[number] = line
            continue
        if not entries or _begins_record(entries[-1], key, value, after_peaks=peaks is not None, after_gap=gap):
            _begin(entries, number)
            ms1 = False
        peaks, gap = None, False
        if word == "mstype":
            ms1 = value.upper() == "MS1"
        elif word == "numpeaks":
            peaks = entries[-1].scan(ms1, int(value) if value.isdecimal() else 0)
        else:
            entries[-1].header.setdefault(key, value)
    if entries and entries[-1].scans:
        _, texts, stated = entries[-1].scans[-1]
        if stated > len(texts) and all(len(re.split(r"[\s;]+", line)) < 4 for line in texts.values()):
            entries[-1].cut_off()
    return [entry.finish() for entry in entries if entry.has_scans or len(entry.header) > 1]


def _begins_record(entry: _Entry, key: str, value: str, after_peaks: bool, after_gap: bool) -> bool:
    if squash(key) == "mstype":
        return after_gap and value.upper() == "MS1" and any(ms1 for ms1, _, _ in entry.scans)
    if squash(key) == "numpeaks":
        return after_gap and after_peaks
    if after_peaks:
        return after_gap or key == "name" or key in entry.header
    return key in entry.header and (key == "name" or (after_gap and key == next(iter(entry.header))))


def parse_sirius(text: str) -> list[Record]:
    entries: list[_Entry] = []
    peaks: Lines = {}
    for number, line in enumerate(map(str.strip, lines(text)), 1):
        if line[:1] == ">":
            key, value = [*line[1:].split(None, 1), "", ""][:2]
            key = key.lower()
            if key == "compound" or (
                key == "parentmass" and entries and "precursor_mz" in entries[-1].header and entries[-1].has_scans
            ):
                _begin(entries, number)
            if not entries:
                continue
            if key.startswith(("ms1", "ms2", "collision")):
                peaks = entries[-1].scan(ms1=key.startswith("ms1"))
            else:
                if key == "charge" and value.isdecimal():
                    value += "+"
                entries[-1].header[_SIRIUS_KEYS.get(key, key)] = value
        elif line and line[0] != "#":
            peaks[number] = line
    return [entry.finish() for entry in entries]


def parse_massbank(text: str) -> list[Record]:
    entries: list[_Entry] = []
    peaks: Lines = {}
    for number, line in enumerate(map(str.strip, lines(text)), 1):
        tag, colon, value = line.partition(": ")
        if tag == "ACCESSION" or (colon and "$" in tag and (not entries or entries[-1].has_scans)):  # Peaks come last.
            _begin(entries, number)
        if colon and entries:
            peaks = entries[-1].scan() if tag == "PK$PEAK" else {}
            if tag in _MASSBANK_GROUPS:
                tag, _, value = value.partition(" ")
            if tag == "RETENTION_TIME":
                tag = "rt"
            entries[-1].header.setdefault(tag.rpartition("$")[2].lower(), value.strip())
        elif line == "//":
            peaks = {}
        elif line:
            peaks[number] = line
    if (
        entries
        and peaks
        and (stated := entries[-1].header.get("num_peak", "")).isdecimal()
        and int(stated) > len(peaks)
    ):
        entries[-1].cut_off()
    return [entry.finish() for entry in entries]


_SIGNATURES = [
    (re.compile(rf"^[ \t]*(?:{signature})", re.MULTILINE | re.IGNORECASE), parser)
    for signature, parser in (
        (r"BEGIN[ \t]+IONS", parse_mgf),
        (r"PK\$PEAK:", parse_massbank),
        (r">compound\b", parse_sirius),
        (r"(?:Num[ _]?Peaks|Precursor[ _]?M/?Z)[ \t]*:", parse_msp),
    )
]


def find_parser(text: str) -> Callable[[str], list[Record]] | None:
    """The content tells the format, whatever the file is called."""
    start = text[:200_000]
    return next((parser for signature, parser in _SIGNATURES if signature.search(start)), None)
