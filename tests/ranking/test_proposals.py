import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from known_spectra import known_features

from matchms_moleranker.candidates.records import prepare_records
from matchms_moleranker.engine.joining import join_shortlists, joined
from matchms_moleranker.engine.plan import plan_run
from matchms_moleranker.engine.proposals import Proposals, add_proposals
from matchms_moleranker.engine.ranking import hear_neighbours
from matchms_moleranker.engine.screening import screen, screened_presence, weigh_study
from matchms_moleranker.engine.shortlisting import shortlist
from matchms_moleranker.runtime.checkpoints import InMemory
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Study

CAFFEINE, PHENYLALANINE, BENZOCAINE = "Cn1cnc2c1c(=O)n(C)c(=O)n2C", "NC(Cc1ccccc1)C(=O)O", "CCOC(=O)c1ccc(N)cc1"


@pytest.mark.parametrize("listed", [BENZOCAINE, "CCO"])
def test_proposals_compete_with_the_databases_candidates_once_each(tmp_path, listed):
    (tmp_path / "db.smi").write_text(f"{listed}\n")
    plan = plan_run(Study(known_features()[:3]), Settings(db=tmp_path / "db.smi"))
    screened = weigh_study(screen(plan, InMemory()))
    scored = join_shortlists(plan, shortlist(screened, screened_presence(screened)))
    records = prepare_records(pd.DataFrame({"smiles": [CAFFEINE, PHENYLALANINE, BENZOCAINE, "nonsense"]}))
    records = records.append_column("origin", pa.array(["lab"] * 4, pa.large_string()))
    proposals = Proposals(records, np.array([1, 0, 1, 1, 2]), np.array([1, 0, 2, 1, 3]))

    case = hear_neighbours(joined(plan, add_proposals(plan, scored, proposals)), {}).case
    found = case.candidates.records.take(case.candidates.row).to_pandas().assign(place=case.places)
    assert case.candidates.feature.tolist() == [0, 1, 1]
    assert dict(zip(found.smiles, zip(found.place, found.origin, strict=True), strict=True)) == {
        CAFFEINE: (0, "lab"),
        PHENYLALANINE: (0, "lab"),
        BENZOCAINE: (1, "database" if listed == BENZOCAINE else "lab"),
    }
    assert case.probabilities[case.places == 0].min() > 0.3
