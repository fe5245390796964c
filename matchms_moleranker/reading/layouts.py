"""Which columns of a feature table are samples, for each program that writes one."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile, tee
from pathlib import PureWindowsPath

from matchms_moleranker.reading.tables import Row, Sheet, find_position
from matchms_moleranker.reading.text import squash

IDS = ("row ID", "Alignment ID", "feature_id", "SMF_ID", "id", "Row.names", "feature", "feature name", "peak id",
       "peak", "Compound", "compound id", "scans", "Compound Name", "name")  # fmt: skip
MZS = ("row m/z", "Average Mz", "mz", "mzmed", "PEPMASS", "precursor_mz", "exp_mass_to_charge", "mz_cf", "m/z meas.")
MINUTES = ("row retention time", "Average Rt(min)", "Retention time (min)", "RT (min)", "rt in minutes")
SECONDS = ("rtmed", "rt_cf", "retention_time_in_seconds", "RT (s)", "RT (sec)", "Retention time (s)", "rtinseconds")
TIMES = ("rt", "retention time", "Average RT")
CCSS = ("row CCS", "Average CCS", "ccs", "CCS (angstrom^2)", "CCS (Å²)")
ADDUCTS = ("best ion", "Adduct type", "Adduct ion name", "adduct_ion", "ion_identities:ion_identities", "adduct")

_DESCRIPTIONS = frozenset(map(squash, (
    *IDS, *MZS, *MINUTES, *SECONDS, *TIMES, *CCSS, *ADDUCTS, "", "index", "no", "mass", "neutral mass", "exact mass",
    "Neutral mass (Da)", "M meas.", "mzmin", "mzmax", "rtmin", "rtmax", "npeaks", "peakidx", "ms_level", "charge",
    "isotopes", "iso_anno", "pcgroup", "adducts", "formula", "molecular formula", "CAS", "CAS ID", "KEGG", "smiles",
    "inchi", "inchikey", "shared name", "sigma score", "name metaboscape", "MaxIntensity", "mobility", "ion mobility",
    "Mob. 1/K0", "score", "comment", "comments", "note", "notes", "annotation", "polarity", "ion mode", "mean",
    "average", "median", "stdev", "sd", "cv", "rsd", "total", "sum", "fold", "tstat", "pvalue", "qvalue", "anova",
    "feature group", "Unnamed: 0",
)))  # fmt: skip


@dataclass
class Layout:
    name: str
    samples: dict[int, str]
    """Sample names by column."""
    certain: bool = True
    """Whether the header proves that these are samples; if not, columns of text are left out."""
    group_counts: bool = False
    """Whether XCMS's counts of peaks in each sample group come ahead of the samples."""
    types: dict[int, str] = field(default_factory=dict)
    """The table's own words for each sample's type or class."""
    seconds_per_unit: float | None = None
    """For a retention time whose column name states no unit."""
    numbered: bool = False
    """Whether the rows' numbers are their ids."""


def _row_above(sheet: Sheet, *labels: str) -> Row:
    """The row above the header that has one of these labels, as wide as the header; else an empty one."""
    row = next((row for row in sheet.above if find_position(row, *labels) is not None), [])
    return row + [""] * (len(sheet.header) - len(row))


def _mzmine(sheet: Sheet) -> Layout | None:
    for name, form in (
        ("MZmine GNPS", r"(.+?)(?: filtered)?[ ._]Peak[ ._]{}"),
        ("MZmine full", r"datafile[:.](.+)[:.]{}"),
    ):
        for measure in ("area", "height"):
            found = (re.fullmatch(form.format(measure), column, re.IGNORECASE) for column in sheet.header)
            if samples := {at: match[1] for at, match in enumerate(found) if match}:
                return Layout(name, samples, seconds_per_unit=60)
    return None


def _msdial(sheet: Sheet) -> Layout | None:
    if find_position(sheet.header, "Alignment ID") is None:
        return None
    classes, types, batches = (_row_above(sheet, label) for label in ("Class", "File type", "Average"))
    label = find_position(classes, "Class")
    last = find_position(sheet.header, "MS/MS spectrum", "MS1 isotopic spectrum")
    if label is not None:
        columns = [at for at in range(len(sheet.header)) if at != label and (classes[at] or types[at])]
    elif last is not None:  # The rows above the header were deleted.
        columns = list(range(last + 1, len(sheet.header)))
    else:
        return None
    samples = {
        at: sheet.header[at]
        for at in columns
        if sheet.header[at] and not {squash(batches[at]), squash(types[at])} & {"average", "stdev", "na"}
    }
    if label is None:  # Class means and deviations then show only by their repeated names.
        samples = {at: name for at, name in samples.items() if sheet.header.count(name) == 1}
    return Layout("MS-DIAL", samples, certain=False, types={at: f"{types[at]} {classes[at]}" for at in samples})


def _progenesis(sheet: Sheet) -> Layout | None:
    for label in ("Raw abundance", "Normalised abundance", "Normalized abundance"):
        titles = _row_above(sheet, label)
        if (start := find_position(titles, label)) is not None:
            break
    else:
        return None
    conditions = (sheet.above[-1] + [""] * len(sheet.header))[: len(sheet.header)]
    layout, condition = Layout("Progenesis QI", {}), ""
    for at, name in enumerate(sheet.header[start:], start):
        if not name or (at > start and titles[at]) or squash(name).startswith("accepted") or _describes(name):
            break
        condition = conditions[at] or condition
        layout.samples[at], layout.types[at] = name, condition
    return layout


def _openms(sheet: Sheet) -> Layout | None:
    if find_position(sheet.header, "mz_cf") is None:
        return None
    start, rows = tee(sheet.body)
    preamble = takewhile(lambda row: row[:1] != ["CONSENSUS"], (row for _, row in start))
    files = {row[1]: row[2] for row in (*sheet.above, *preamble) if row[:1] == ["MAP"] and row[2:]}
    sheet.body = ((number, row) for number, row in rows if row[:1] == ["CONSENSUS"])
    found = (re.fullmatch(r"intensity_(\d+)", column) for column in sheet.header)
    names = {at: files.get(match[1]) or match[0] for at, match in enumerate(found) if match}
    return Layout("OpenMS", {at: PureWindowsPath(name).name for at, name in names.items()}, numbered=True)


def _mztab(sheet: Sheet) -> Layout | None:
    if sheet.header[0] != "SFH":
        return None
    sheet.body = ((number, row) for number, row in sheet.body if row[:1] == ["SMF"])
    metadata = {row[1]: row[2] for row in sheet.above if row[:1] == ["MTD"] and row[2:]}
    groups = {
        assay: metadata.get(key.removesuffix("-assay_refs"), "")
        for key, assays in metadata.items()
        if key.endswith("-assay_refs")
        for assay in re.findall(r"assay\[\d+\]", assays)
    }
    assays = {at: name[10:] for at, name in enumerate(sheet.header) if name.startswith("abundance_assay[")}
    samples = {at: metadata.get(assay, assay) for at, assay in assays.items()}
    return Layout("mzTab-M", samples, types={at: groups.get(assay, "") for at, assay in assays.items()})


def _describes(column: str) -> bool:
    return squash(column) in _DESCRIPTIONS


def _plain(sheet: Sheet) -> Layout:
    """Every column is a sample unless its name says otherwise."""
    names = set(map(squash, sheet.header))
    layout = Layout("plain", {at: name for at, name in enumerate(sheet.header) if not _describes(name)}, certain=False)
    if names & {"mzmed", "npeaks"}:
        layout.name, layout.seconds_per_unit = "XCMS", 1
        layout.group_counts = "npeaks" in names
    elif {"featureid", "pepmass"} <= names:
        layout.name = "MetaboScape"
    elif {"compoundname", "mass", "rt"} <= names:
        layout.name, layout.seconds_per_unit = "Agilent", 60
    return layout


_LAYOUTS: tuple[Callable[[Sheet], Layout | None], ...] = (_mztab, _openms, _msdial, _progenesis, _mzmine)


def recognise(sheet: Sheet) -> Layout:
    """The layout of the table. Rows of other sections are taken out of the sheet's body."""
    return next(filter(None, (layout(sheet) for layout in _LAYOUTS)), None) or _plain(sheet)
