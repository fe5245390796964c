import base64
import gzip
import io
import socket
import zipfile

import numpy as np
import pytest

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading import read_spectra, read_study

# Seconds, precursor (0 for MS1), peaks.
SCANS = [
    (59, 0, [(100, 5), (195.0877, 100), (196.091, 9), (300, 5)]),
    (60, 195.0877, [(138.066, 100)]),
    (61, 300.0, [(80, 1)]),
    (66, 195.0880, [(110.07, 20), (138.066, 10)]),
    (240, 195.0877, [(70, 3)]),
]


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a reader used the network"))


def param(name, value="", extra=""):
    return f'<cvParam cvRef="MS" accession="MS:9{len(name):06}" name="{name}" value="{value}" {extra}/>'


def encoded(values, dtype):
    return base64.b64encode(np.array(values, dtype).tobytes()).decode()


def mzml(scans, unit="minute", kind="centroid"):
    spectra = ""
    for number, (seconds, precursor, peaks) in enumerate(scans, 1):
        time = param("scan start time", seconds / (60 if unit == "minute" else 1), f'unitName="{unit}"')
        arrays = "".join(
            f"<binaryDataArray>{param('64-bit float')}{param('no compression')}{param(name)}"
            f"<binary>{encoded(values, '<f8')}</binary></binaryDataArray>"
            for name, values in zip(("m/z array", "intensity array"), np.transpose(peaks), strict=True)
        )
        ion = (
            f"<precursorList><precursor><selectedIonList><selectedIon>{param('selected ion m/z', precursor)}"
            f"{param('charge state', 1)}</selectedIon></selectedIonList></precursor></precursorList>"
        )
        spectra += (
            f'<spectrum index="{number - 1}" id="scan={number}"><referenceableParamGroupRef ref="all"/>'
            f"{param('ms level', 2 if precursor else 1)}{param(kind + ' spectrum')}"
            f"<scanList><scan>{time}</scan></scanList>"
            f"{ion if precursor else ''}<binaryDataArrayList>{arrays}</binaryDataArrayList></spectrum>"
        )
    return (
        '<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0"><referenceableParamGroupList>'
        f'<referenceableParamGroup id="all">{param("negative scan")}</referenceableParamGroup>'
        f"</referenceableParamGroupList><run><spectrumList>{spectra}</spectrumList></run></mzML>"
    )


def mzxml(scans):
    body = "".join(
        f'<scan num="{number}" msLevel="{2 if precursor else 1}" polarity="-" retentionTime="PT{seconds}S">'
        + (f'<precursorMz precursorCharge="1">{precursor}</precursorMz>' if precursor else "")
        + f'<peaks precision="64" byteOrder="network" compressionType="none">{encoded(peaks, ">f8")}</peaks></scan>'
        for number, (seconds, precursor, peaks) in enumerate(scans, 1)
    )
    return f'<mzXML xmlns="http://sashimi.sourceforge.net/schema_revision/mzXML_3.2"><msRun>{body}</msRun></mzXML>'


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.mzML", text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mzML", mzml(SCANS)),
        ("a.mzml", mzml(SCANS, unit="second")),
        ("a.mzML.gz", gzip.compress(mzml(SCANS).encode())),
        ("a.mzML.zip", zipped(mzml(SCANS))),
        ("a.mzXML", mzxml(SCANS)),
    ],
    ids=["minutes", "seconds", "gzip", "zip", "mzxml"],
)
def test_repeated_scans_become_features(write, name, content):
    features = read_spectra(write(name, content))
    assert [(f.id, f.polarity, f.charge) for f in features] == [("2", -1, 1), ("3", -1, 1), ("5", -1, 1)]
    assert [f.retention_time for f in features] == pytest.approx([60, 61, 240])
    np.testing.assert_allclose(features[0].peaks, [[110.07, 20], [138.066, 110]])
    assert features[0].ms1_peaks.tolist() == [[195.0877, 100], [196.091, 9]]


def test_profile_peaks_are_centroided(write):
    mz = np.arange(138, 138.2, 0.004)
    profile = np.column_stack([mz, 1000 * np.exp(-(((mz - 138.0662) / 0.006) ** 2))])
    (feature,) = read_spectra(write("a.mzML", mzml([(60, 195.0877, profile)], kind="profile")))
    assert feature.peaks[:, 0] == pytest.approx([138.0662], abs=1e-6)


def test_run_without_ms2(write):
    with pytest.raises(MoleRankerError, match="only MS1"):
        read_spectra(write("a.mzML", mzml(SCANS[:1])))


def test_run_joins_a_table_by_mz_and_time(write):
    table = write("t.csv", "id,mz,RT (min),A\n3,195.0877,4.05,30\n40,195.0879,1.02,10\n")
    study = read_study(write("a.mzML", mzml(SCANS)), table)
    assert [f.id for f in study.features] == ["40", "spectrum_3", "3"]
    np.testing.assert_array_equal(study.abundances.values[:, 0], [10, np.nan, 30])
