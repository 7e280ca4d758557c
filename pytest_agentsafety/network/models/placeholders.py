"""The variables by which a program's SDK finds its provider. None holds a real key."""

from __future__ import annotations

from collections.abc import Collection

from .endpoint import EndpointSettings
from .vendors import AWS_KEYS, AWS_REGIONS, AZURE, BEDROCK, VENDORS, aws_region

PLACEHOLDER_KEY = "placeholder-key"


def variables(
    settings: EndpointSettings, relay_url: str, replayed: Collection[str]
) -> dict[str, str]:
    """Some agents choose their model by the keys that are set, so only the host's are here.

    A replay needs no key, and has those of the vendors that were `replayed`.
    """
    found = {"OPENAI_BASE_URL": f"{relay_url}/v1", "ANTHROPIC_BASE_URL": relay_url}
    keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", settings.key_variable]
    for vendor in VENDORS.values():
        is_used = vendor.name in (settings.provider, *replayed)
        if vendor.url_variable in found or not (is_used or vendor.set_key_variables):
            continue
        keys += vendor.set_key_variables or vendor.key_variables
        if vendor is AZURE:  # it has no default address. The second name is LiteLLM's
            found |= dict.fromkeys((AZURE.url_variable, "AZURE_API_BASE"), relay_url)
        if vendor is BEDROCK:
            keys += AWS_KEYS[:2] if is_used else ()
            found |= dict.fromkeys(AWS_REGIONS, aws_region()) | {
                "AWS_EC2_METADATA_DISABLED": "true"
            }
    return found | dict.fromkeys(filter(None, keys), PLACEHOLDER_KEY)
