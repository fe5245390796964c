import json
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matchms import Spectrum

from matchms_moleranker import (
    Evidence,
    MoleRankerError,
    Per,
    Settings,
    Stage,
    add_candidates,
    annotate,
    api,
    attached,
    hookimpl,
    list_candidates,
)
from matchms_moleranker.api import annotate_study
from matchms_moleranker.candidates import sources
from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.encoding import towers
from matchms_moleranker.engine import tasks as engine_tasks
from matchms_moleranker.engine.embeddings import embed_spectra
from matchms_moleranker.engine.plan import plan_run
from matchms_moleranker.engine.ranking import rank_study
from matchms_moleranker.evidence import neighbours
from matchms_moleranker.fragmentation import prediction
from matchms_moleranker.graph import cooccurrence, spectral
from matchms_moleranker.hooks.registry import plugin_manager
from matchms_moleranker.inference.models import SHIPPED
from matchms_moleranker.runtime.checkpoints import checkpoints
from matchms_moleranker.runtime.files import checksum
from matchms_moleranker.study import Abundances, Study


@pytest.fixture(scope="module")
def at_once(study, db):
    annotation = annotate_study(study, Settings(db=db, workers=1))
    assert {"isotopes", "ion_identity", "neighbours", "popularity"} <= set(annotation.candidates)
    assert set(annotation.edges.relation) >= {"spectral", "cooccurrence", "ion_identity"}
    return annotation


@pytest.fixture
def tasks(monkeypatch):
    """The stages of the tasks that were carried out. A number in ``stop`` interrupts the one after that many."""
    stages, gather = type("Stages", (list,), {"stop": None})(), engine_tasks.gather

    def counting(case, stage):
        if stage == Stage.SHORTLIST:  # the second half of the task that began with the longlist
            return gather(case, stage)
        if len(stages) == stages.stop:
            stages.stop = None
            raise KeyboardInterrupt
        stages.append(stage)
        return gather(case, stage)

    monkeypatch.setattr(engine_tasks, "gather", counting)
    return stages


@pytest.fixture
def plug_in():
    plugin = SimpleNamespace()

    def register(stage, measure, **fields):
        plugin_manager.cache_clear()
        plugin.moleranker_evidence = hookimpl(lambda: {"mine": Evidence(stage, measure, **fields)})
        plugin_manager().register(type("Plugin", (), vars(plugin)), "lab")

    yield register
    plugin_manager.cache_clear()


def interrupt(study, options, tasks, after):
    tasks.stop = len(tasks) + after
    with pytest.raises(KeyboardInterrupt):
        annotate_study(study, options)
    tasks.clear()


@settings(max_examples=4)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([1, 400, 2000, 10**6]), st.integers(1, 300))
def test_no_order_and_no_size_of_work_changes_results(
    study, structures, at_once, assert_same, tmp_path_factory, seed, workers, chunk, batch
):
    rng, table = np.random.default_rng(seed), study.abundances
    rows, columns = rng.permutation(len(study.features)), rng.permutation(len(table.samples))
    turned = Study(
        [study.features[i] for i in rows], Abundances(table.values[rows][:, columns], table.samples, table.roles)
    )
    db = tmp_path_factory.mktemp("turned") / "structures.csv"
    # Records that differ in nothing but their names stay in order: the first one names the structure.
    structures.iloc[
        np.argsort(rng.permutation(len(structures))[structures.groupby("smiles").ngroup()], kind="stable")
    ].to_csv(db)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "CHUNK_CANDIDATES", chunk)
        patch.setattr(towers, "_PEAKS_PER_BATCH", 10 * batch)
        patch.setattr(prediction, "_ATOMS_PER_BATCH", 5 * batch)
        for module, name in (neighbours, "_NODES_PER_BATCH"), (cooccurrence, "_TILE"), (spectral, "_QUERIES_PER_BATCH"):
            patch.setattr(module, name, 1 + batch % 30)
        assert_same(annotate_study(turned, Settings(db=db, workers=workers)), at_once)


@settings(max_examples=4)
@given(st.integers(0, 10_000))
def test_the_order_of_peaks_and_listed_candidates_changes_nothing(
    study, structures, assert_same, tmp_path_factory, seed
):
    folder, annotations = tmp_path_factory.mktemp("listed"), []
    listed = pd.DataFrame({"feature_id": [f"f{i % 4}" for i in range(80)], "smiles": structures.smiles[:80]})
    for rng, chunk in (np.random.default_rng(seed), 100), (np.random.default_rng(seed + 1), 10**6):
        blocks = [
            f"BEGIN IONS\nFEATURE_ID={f.id}\nPEPMASS={f.precursor_mz}\nCHARGE=1+\n"
            + "".join(f"{mz} {height}\n" for mz, height in rng.permutation(study.features[0].peaks))
            + "END IONS\n"
            for f in study.features[:5]
        ]
        (folder / "spectra.mgf").write_text("".join(blocks))
        listed.sample(frac=1, random_state=rng).to_csv(folder / "listed.csv", index=False)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sources, "CHUNK_CANDIDATES", chunk)
            annotations.append(annotate(folder / "spectra.mgf", candidates=folder / "listed.csv"))
    assert_same(*annotations)


@pytest.mark.parametrize("without", ["", "fingerprint,subformulas", "fragmentation,mass,ion_identity"])
def test_chunks_agree_with_a_library_and_with_evidence_left_out(study, db, structures, monkeypatch, without):
    references = [replace(f, metadata={"smiles": s}) for f, s in zip(study.features, structures.smiles, strict=False)]
    options, library = Settings(db=db, without=without, workers=1), SpectralLibrary.of(references[::3])
    whole, vectors = rank_study(study, options, library), embed_spectra(study.features, options)
    monkeypatch.setattr(sources, "CHUNK_CANDIDATES", 700)
    parts = rank_study(study, options, library)
    assert len(parts.plan.chunks) > 4 and set(parts.scored.shares) == set(whole.scored.shares) >= {"library"}
    assert parts.plan.notes == whole.plan.notes and np.array_equal(parts.scored.counts, whole.scored.counts)
    np.testing.assert_allclose(parts.case.scores, whole.case.scores, atol=1e-3)
    np.testing.assert_allclose(parts.case.presence, whole.case.presence, atol=1e-4)
    np.testing.assert_allclose(embed_spectra(study.features, options), vectors, atol=1e-4)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("stop", [3, 10])
def test_an_interrupted_run_resumes(study, db, at_once, assert_same, cache, tasks, stop):
    interrupt(study, Settings(db=db, workers=1), tasks, stop)
    os.truncate(next(cache.rglob("screened-1.npz")), 2000)
    annotation, total = (
        annotate_study(study, Settings(db=db, workers=2)),
        2 * len(plan_run(study, Settings(db=db)).chunks),
    )
    assert len(tasks) == total - stop + 1
    assert f"Resumed an interrupted run: {stop - 1} of {total} tasks were done." in annotation.run["notes"]
    assert_same(annotation, at_once)
    assert not list((cache / "runs").iterdir())


@pytest.mark.usefixtures("small_chunks")
def test_a_change_reuses_nothing(study, db, structures, tmp_path, cache, tasks):
    own, models = shutil.copy(db, tmp_path), shutil.copytree(SHIPPED, tmp_path / "models")
    options = Settings(db=own, models=models, workers=1)

    def resumes(study, options):
        before = set(cache.glob("runs/*"))
        interrupt(study, options, tasks, 1)
        return set(cache.glob("runs/*")) == before

    assert not resumes(study, options) and resumes(study, options)
    last = study.features[-1]
    assert not resumes(replace(study, features=[*study.features[:-1], replace(last, peaks=last.peaks[1:])]), options)
    assert not resumes(replace(study, abundances=replace(study.abundances, values=study.abundances.values**2)), options)
    assert not resumes(study, replace(options, prior=False))
    structures.assign(popularity=structures.popularity[::-1].to_numpy()).to_csv(own)
    assert not resumes(study, options)
    onnx = pytest.importorskip("onnx")
    model = onnx.load(models / "fusion.onnx")
    model.doc_string = "retrained"
    onnx.save(model, models / "fusion.onnx")
    manifest = json.loads((models / "fusion.json").read_text()) | {"sha256": checksum(models / "fusion.onnx")}
    (models / "fusion.json").write_text(json.dumps(manifest))
    assert not resumes(study, options)


def test_a_run_that_cannot_write_its_results_keeps_its_work(study_files, tmp_path, monkeypatch, tasks):
    monkeypatch.setattr(sources, "CHUNK_CANDIDATES", 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(api, "write_outputs", lambda *arguments: 1 / 0)
        annotate(*study_files, out=tmp_path / "run")
    assert len(tasks) == 8
    assert "8 of 8 tasks" in annotate(*study_files, out=tmp_path / "run").run["notes"][-1] and len(tasks) == 8


def test_twin_runs_do_not_share_checkpoints_and_old_ones_are_cleared(cache):
    (old := cache / "runs" / "old.v1").mkdir(parents=True)
    os.utime(old, (0, 0))
    with checkpoints("key") as first:
        first.save("a", {"x": np.arange(3)})
        with checkpoints("key") as second:
            assert not second.has("a")
        assert first.load("a")["x"].tolist() == [0, 1, 2]
    assert not list((cache / "runs").iterdir())


@pytest.mark.usefixtures("small_chunks")
def test_a_cache_that_takes_no_chunks_stops_no_run(study, db, at_once, assert_same, cache):
    cache.mkdir()
    (cache / "runs").touch()
    assert_same(annotate_study(study, Settings(db=db)), at_once)


@pytest.mark.usefixtures("small_chunks")
def test_a_plugins_evidence_resumes_with_what_it_keeps_unless_its_version_changed(study, db, tasks, plug_in):
    def precursors(case):
        case.kept["owner"] = pa.array([f.id for f in case.study.features]).take(case.candidates.feature)
        return np.array([f.precursor_mz for f in case.study.features])[case.candidates.feature]

    for version, resumes in ("2", False), ("1", True):
        plug_in(Stage.SCREEN, precursors, keeps={"owner": Per.CANDIDATE}, version="1")
        interrupt(study, Settings(db=db, workers=1), tasks, 3)
        plug_in(Stage.SCREEN, precursors, keeps={"owner": Per.CANDIDATE}, version=version)
        ranking = rank_study(study, Settings(db=db, workers=1))
        assert any("Resumed" in note for note in ranking.plan.notes) == resumes
    owners = [study.features[row] for row in ranking.case.candidates.feature]
    assert ranking.case.kept["owner"].to_pylist() == [feature.id for feature in owners]
    np.testing.assert_allclose(ranking.scored.shares["mine"], [f.precursor_mz for f in owners], atol=1e-2)


@pytest.mark.usefixtures("small_chunks")
def test_a_plugin_of_the_study_stage_still_sees_every_candidate(study, db, plug_in):
    seen = []
    plug_in(Stage.STUDY, lambda *arguments: seen.append(len(arguments[-1].beliefs)))
    annotation = annotate_study(study, Settings(db=db, graph=False))
    assert seen == [annotation.features.candidates.sum()]
    assert any("'mine' needs all candidates" in note for note in annotation.run["notes"])


@pytest.mark.parametrize("chunk", [700, 10**6])
def test_a_feature_past_the_limit_is_named_and_the_others_are_ranked(study, db, at_once, monkeypatch, chunk):
    sizes = plan_run(study, Settings(db=db)).search.sizes
    monkeypatch.setattr(sources, "MAX_CANDIDATES", sizes.max() - 1)
    monkeypatch.setattr(sources, "CHUNK_CANDIDATES", chunk)
    features, crowded = annotate_study(study, Settings(db=db)).features, sizes == sizes.max()
    assert set(features.status[crowded]) == {"too_many_candidates"} and features.smiles[crowded].isna().all()
    assert features.detail[crowded].str.startswith(f"{sizes.max()} candidates").all()
    assert features.status[~crowded].equals(at_once.features.status[~crowded])

    feature = study.features[sizes.argmax()]
    spectrum = Spectrum(*feature.peaks.T, {"precursor_mz": float(feature.precursor_mz), "ionmode": "positive"})
    assert attached(add_candidates(spectrum, db=db), "candidates")["status"] == "too_many_candidates"
    with pytest.warns(UserWarning, match="left out"):
        assert list_candidates(spectrum, db=db).empty


def test_a_run_without_any_source_is_refused(study):
    with pytest.raises(MoleRankerError, match="no source"):
        annotate_study(study, Settings(sources=""))
