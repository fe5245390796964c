"""SMILES language models in Hugging Face's format, such as MolT5 and MoLFormer, as ``SmilesSimilarity``."""

from matchms_moleranker import hookimpl


@hookimpl
def moleranker_similarities() -> dict[str, type]:
    from moleranker_huggingface.similarity import SmilesSimilarity

    return {"SmilesSimilarity": SmilesSimilarity}
