"""The package's own parts, registered as any plugin's are. Each hook imports only what it returns."""

from typing import Any

from matchms_moleranker.hooks.specs import hookimpl


@hookimpl
def moleranker_candidate_sources() -> dict[str, Any]:
    from matchms_moleranker.candidates.database import search_databases

    return {"database": search_databases}


@hookimpl
def moleranker_evidence() -> dict[str, Any]:
    from matchms_moleranker.evidence import (
        ccs,
        encoder,
        formulas,
        fragmentation,
        ion_identity,
        isotopes,
        library,
        lipids,
        mass,
        neighbours,
        other_ions,
        peak_formulas,
        priors,
        retention,
        transformation,
    )

    return {
        "fragmentation": fragmentation.FRAGMENTATION,
        "quick_fragmentation": fragmentation.QUICK_FRAGMENTATION,
        "peak_formulas": peak_formulas.PEAK_FORMULAS,
        "fingerprint": encoder.FINGERPRINT,
        "subformulas": encoder.SUBFORMULAS,
        "rival_formulas": formulas.RIVAL_FORMULAS,
        "mass": mass.MASS,
        "isotopes": isotopes.ISOTOPES,
        "ccs": ccs.CCS,
        "retention": retention.RETENTION,
        "adduct_prior": priors.ADDUCT_PRIOR,
        "ion_identity": ion_identity.ION_IDENTITY,
        "other_ions": other_ions.OTHER_IONS,
        "transformation": transformation.TRANSFORMATION,
        "library": library.LIBRARY,
        lipids.NAME: lipids.LIPID_RULES,
        "neighbours": neighbours.NEIGHBOURS,
        "popularity": priors.POPULARITY,
        "suspect_prior": priors.SUSPECT_PRIOR,
        "usual_isomer": lipids.USUAL_ISOMER,
    }


@hookimpl
def moleranker_feature_results() -> dict[str, Any]:
    from matchms_moleranker.classes.columns import COMPOUND_CLASS
    from matchms_moleranker.engine.confidence import CONFIDENCE
    from matchms_moleranker.engine.relatives import RELATIVES
    from matchms_moleranker.evidence.formulas import PREDICTED_FORMULA
    from matchms_moleranker.evidence.lipids import LIPID

    return {
        "confidence": CONFIDENCE,
        "predicted_formula": PREDICTED_FORMULA,
        "compound_class": COMPOUND_CLASS,
        "lipid": LIPID,
        "relatives": RELATIVES,
    }


@hookimpl
def moleranker_edge_builders() -> dict[str, Any]:
    from matchms_moleranker.graph.cooccurrence import cooccurrence_edges
    from matchms_moleranker.graph.spectral import spectral_edges

    return {"spectral": spectral_edges, "cooccurrence": cooccurrence_edges}


@hookimpl
def moleranker_encoders() -> dict[str, Any]:
    from matchms_moleranker.engine.embeddings import embed_spectra

    return {"moleranker": embed_spectra}


@hookimpl
def moleranker_filters() -> dict[str, Any]:
    from matchms_moleranker.plugin import ccs, classes, denovo, filters, formulas, lipids

    return {
        "add_candidates": filters.add_candidates,
        "add_cooccurrence_edges": filters.add_cooccurrence_edges,
        "add_ranked_hits": filters.add_ranked_hits,
        "add_formula": formulas.add_formula,
        "add_compound_class": classes.add_compound_class,
        "add_generated_structures": denovo.add_generated_structures,
        "add_lipid": lipids.add_lipid,
        "add_predicted_ccs": ccs.add_predicted_ccs,
    }


@hookimpl
def moleranker_similarities() -> dict[str, Any]:
    from matchms_moleranker.plugin import ccs, similarities

    return {
        "EmbeddingSimilarity": similarities.EmbeddingSimilarity,
        "StructureSimilarity": similarities.StructureSimilarity,
        "CooccurrenceSimilarity": similarities.CooccurrenceSimilarity,
        "CcsMatch": ccs.CcsMatch,
    }
