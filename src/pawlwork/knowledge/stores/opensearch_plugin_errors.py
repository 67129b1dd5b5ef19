"""Explains the failures of ML Commons and neural search. Their types and statuses say little, so the words decide."""

import re

# A model's provider sends its own status along, so a 401 here is not about the cluster's login.
PROVIDER_REFUSAL = "Error from remote service"

_EXPLANATIONS = {
    r"no handler found for uri \[/_plugins/_ml|generative_qa_parameters|type retrieval_augmented_generation": (
        "lacks the ML Commons plugin. Install opensearch-ml there, or choose an embedder and a model outside it."
    ),
    r"with name \[text_embedding\]|type normalization-processor|unknown query \[hybrid\]": (
        "lacks the neural search plugin. Install opensearch-neural-search there, or choose an embedder outside it."
    ),
    r"(?i)no eligible node": (
        "has no node for models. Add one with the role ml, or set plugins.ml_commons.only_run_on_ml_node to false."
    ),
    r"Model not ready": "has not deployed the embedding model. Run `pawl kb init embedding`.",
    r"Fail(ed)? to find model": "has no model with that id. Check the id, or run `pawl kb init` again.",
    r"Pipeline \S+\.answer is not defined": (
        "has no model to answer with. Run `pawl kb init connector --opensearch-answers --model PROVIDER:NAME`."
    ),
    r"Pipeline \S+ is not defined|pipeline with id \S+ does not exist": (
        "has lost one of the index's pipelines. Run `pawl kb init pipeline`."
    ),
    r"rag_pipeline_feature_enabled": "has RAG turned off. Set plugins.ml_commons.rag_pipeline_feature_enabled to true.",
    r"trusted connector endpoint": (
        "does not trust the model's address. Add it to plugins.ml_commons.trusted_connector_endpoints_regex."
    ),
    r"has private ip address": (
        "does not call a model at a private address. Set plugins.ml_commons.connector.private_ip_enabled to true."
    ),
    r"Error communicating with remote model": (
        "got no reply from the model ({detail}). Check that the cluster can reach its address."
    ),
    PROVIDER_REFUSAL: (
        "was refused by the model's provider ({detail}). "
        "Try again later, or give `pawl kb init connector` another key or model."
    ),
}


def explain_plugin_error(reason: str) -> str | None:
    """Return what completes "OpenSearch at ADDRESS", with `{detail}` for the cluster's own words."""
    for pattern, explanation in _EXPLANATIONS.items():
        if re.search(pattern, reason):
            return explanation
    return None
