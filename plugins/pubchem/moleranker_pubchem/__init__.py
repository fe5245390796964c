"""PubChem as the candidate source ``pubchem``. Nothing is sent unless ``sources`` names it."""

from typing import Any

from matchms_moleranker import hookimpl


@hookimpl
def moleranker_candidate_sources() -> dict[str, Any]:
    from moleranker_pubchem.source import search_pubchem

    return {"pubchem": search_pubchem}
