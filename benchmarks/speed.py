"""The figures of docs/speed.md. Run it on an idle machine, after one run that has compiled the kernels."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import Usage, measure, moleranker, parser, show, study_arguments, yardstick

_GENERATED = 60  # spectra
_SUSPECTS = 500
ONE_SPECTRUM = (
    "from matchms.reference_spectra import cocaine; import matchms_moleranker as m; m.add_ranked_hits(cocaine())"
)


def row(usage: Usage, **more: float) -> dict:
    return {"wall s": usage.wall, "CPU s": usage.cpu, "MB": round(usage.megabytes)} | more


def commands(shared: Path) -> None:
    """Whole commands, start-up and all outputs included."""
    rows, plasma, library = {}, shared / "studies" / "plasma_skin", shared / "benchmarks" / "library"
    known = shared / "data" / "structures_known.parquet"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def annotate(cache: str, *arguments: object) -> Usage:
            return moleranker("annotate", *arguments, "--out", scratch / "out", cache_folder=scratch / cache)

        def with_yardstick(run: Callable[[], Usage]) -> tuple[float, Usage]:
            """The mean of one before the run and one after it, since a shared machine's speed drifts."""
            before, usage = yardstick(shared), run()
            return (before + yardstick(shared)) / 2, usage

        unit, usage = with_yardstick(lambda: annotate("empty", *study_arguments(library), "--no-prior"))
        count = len(pd.read_parquet(library / "candidates.parquet"))
        rows["library, empty cache"] = row(
            usage, cpu_yardsticks_per_candidate=usage.cpu / count / unit, yardstick_us=1e6 * unit
        )
        moleranker("db", "prepare", known)
        count = (plasma / "spectra.mgf").read_text().count("BEGIN IONS")
        unit, usage = with_yardstick(
            lambda: moleranker("annotate", *study_arguments(plasma), "--db", known, "--out", scratch / "out")
        )
        rows["plasma_skin, structures_known"] = row(
            usage, wall_yardsticks_per_spectrum=usage.wall / count / unit, yardstick_us=1e6 * unit
        )
        rows["plasma_skin, embedded database, empty cache"] = row(annotate("embedded", *study_arguments(plasma)))
        rows["one spectrum, filter, new process"] = row(
            measure([sys.executable, "-c", ONE_SPECTRUM], scratch / "embedded")
        )
    show({label: {key: round(value, 1) for key, value in values.items()} for label, values in rows.items()})


def prepare(shared: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        usage = moleranker("db", "prepare", shared / "data" / "structures_known.parquet", cache_folder=Path(name))
    show({"prepare structures_known": row(usage)})


def first_use(shared: Path) -> None:
    """The first run after installing, which compiles the kernels."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["NUMBA_CACHE_DIR"], library = name, study_arguments(shared / "benchmarks" / "library")
        usage = moleranker("annotate", *library, "--no-prior", "--out", Path(name, "out"), cache_folder=Path(name))
    show({"library, compiling": row(usage)})


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def interfaces(shared: Path) -> None:
    """Each feature through each interface, on one spectrum and on many. Commands start a process; calls do not."""
    from matchms import SpectraCollection
    from matchms.importing import load_ms2_dataset

    import matchms_moleranker as m

    plasma = shared / "studies" / "plasma_skin"
    study, quant = SpectraCollection(list(load_ms2_dataset(str(plasma / "spectra.mgf"))[::3])), plasma / "quant.csv"
    smiles = pd.read_parquet(shared / "benchmarks" / "library" / "candidates.parquet").smiles.unique()[: len(study)]
    ions, few = study.copy(), SpectraCollection(list(study[:: len(study) // _GENERATED])[:_GENERATED])
    ions.add_metadata(pd.DataFrame({"smiles": smiles, "adduct": "[M+H]+"}), overwrite=True)
    scratch = Path((folder := tempfile.TemporaryDirectory()).name)
    (suspects := scratch / "suspects.smi").write_text("\n".join(["smiles", *smiles[:_SUSPECTS]]))

    def table(spectra: SpectraCollection) -> pd.DataFrame:
        return pd.DataFrame({"smiles": smiles[: len(spectra)], "adduct": "[M+H]+"})

    def command(name: str, *options: object) -> Callable[[SpectraCollection], float]:
        def run(spectra: SpectraCollection) -> float:
            place = Path(tempfile.mkdtemp(dir=scratch))
            source = place / ("ions.csv" if name == "ccs" else "spectra.mgf")
            table(spectra).to_csv(source, index=False) if name == "ccs" else spectra.to_mgf(str(source))
            return moleranker(name, source, "--out", place / ("out.tsv" if name == "ccs" else "out"), *options).wall

        return run

    def call(function: Callable[[SpectraCollection], object]) -> Callable[[SpectraCollection], float]:
        return lambda spectra: seconds(lambda: function(spectra))

    ways = {
        "rank: annotate": (command("annotate"), study),
        "rank: annotate()": (call(m.annotate), study),
        "rank: add_ranked_hits": (call(m.add_ranked_hits), study),
        "rank: StructureSimilarity": (call(lambda own: m.StructureSimilarity().matrix(own, smiles[: len(own)])), study),
        "rank: annotate(suspects=…)": (call(lambda own: m.annotate(own, suspects=suspects)), study),
        "formula: add_formula": (call(m.add_formula), study),
        "class: add_compound_class": (call(m.add_compound_class), study),
        "lipid: add_lipid": (call(m.add_lipid), study),
        "search: list_candidates()": (call(m.list_candidates), study),
        "search: add_candidates": (call(m.add_candidates), study),
        "graph: add_cooccurrence_edges": (call(lambda own: m.add_cooccurrence_edges(own, quant)), study),
        "graph: CooccurrenceSimilarity": (call(m.CooccurrenceSimilarity(quant).matrix), study),
        "graph: EmbeddingSimilarity": (call(m.EmbeddingSimilarity().matrix), study),
        "generate: denovo": (command("denovo"), few),
        "generate: annotate --denovo": (command("annotate", "--denovo"), few),
        "generate: generate_structures()": (call(m.generate_structures), few),
        "generate: add_generated_structures": (call(m.add_generated_structures), few),
        "ccs: ccs": (command("ccs"), ions),
        "ccs: predict_ccs()": (call(lambda own: m.predict_ccs(table(own))), ions),
        "ccs: add_predicted_ccs": (call(m.add_predicted_ccs), ions),
        "ccs: CcsMatch": (call(m.CcsMatch().matrix), ions),
    }
    with folder:
        for label, (way, many) in ways.items():
            lone = [way(SpectraCollection([spectrum])) for spectrum in many[:: len(many) // 5][:5]]
            print(f"{label:36} one: {1e3 * np.median(lone):7.1f} ms   {len(many):5,}: {way(many):5.2f} s", flush=True)


def towers(shared: Path) -> None:
    """Prepared candidates through the structure tower and against their queries: sparse, and dense in torch."""
    import torch

    from matchms_moleranker.chemistry.molecules import Molecules
    from matchms_moleranker.chemistry.smiles import prepare_structures
    from matchms_moleranker.encoding.towers import bit_vectors, structure_vectors
    from matchms_moleranker.inference.models import load_model

    torch.set_num_threads(1)
    listed = pd.read_parquet(shared / "benchmarks" / "library" / "candidates.parquet")
    molecules = Molecules.from_table(prepare_structures(listed.smiles.tolist()))
    table, rng = bit_vectors(load_model("tower", device="cpu")), np.random.default_rng(0)
    groups = [rows[molecules.keys[rows] != 0] for rows in listed.groupby("feature_id").indices.values()]
    queries = rng.normal(size=(len(groups), table.shape[1])).astype(np.float32)
    fingerprints = torch.zeros(molecules.size, len(table))
    fingerprints[np.repeat(np.arange(molecules.size), np.diff(molecules.bit_offsets)), molecules.bits.astype(int)] = 1
    blocks, layer = [fingerprints[rows] for rows in groups], torch.nn.Linear(*table.shape, bias=False)
    layer.weight.data = torch.from_numpy(table.T.copy())

    def sparse() -> list:
        return [
            structure_vectors(table, molecules, rows, 0 * rows, 1)[0] @ q
            for rows, q in zip(groups, queries, strict=True)
        ]

    @torch.no_grad()
    def dense() -> list:
        return [
            torch.nn.functional.normalize(layer(block)) @ q
            for block, q in zip(blocks, torch.from_numpy(queries), strict=True)
        ]

    np.testing.assert_allclose(np.concatenate(sparse()), torch.cat(dense()), atol=1e-3)
    quick, slow = (1e6 * seconds(way, 5) / len(listed) for way in (sparse, dense))
    print(f"Per candidate: sparse {quick:.2f} µs, dense {slow:.2f} µs, {slow / quick:.1f} times")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, prepare, first_use, interfaces, towers)}
    options = parser(__doc__)
    options.add_argument("part", choices=parts)
    arguments = options.parse_args()
    parts[arguments.part](arguments.shared)
