"""The providers of models: where each is, and the variables that hold its key and its address.

`ANTHROPIC_CUSTOM_HEADERS` and `OPENAI_CUSTOM_HEADERS` add headers, one `Name: value` to a line.
`OPENAI_ORG_ID` and `OPENAI_PROJECT_ID` are sent too. With the provider `bedrock` and no token,
requests are signed with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
`SSL_CERT_FILE` or `SSL_CERT_DIR` replaces the system's certificates.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

COMPATIBLE = "openai-compatible"
# No star, which would also match a bucket of S3 that anyone could own.
_REGIONS = [
    f"[a-z][a-z]-{place}-[0-9]"
    for place in (
        *("east", "west", "north", "south", "central", "northeast", "southeast"),
        *("gov-east", "gov-west"),
    )
]


@dataclass(frozen=True)
class Vendor:
    name: str
    # Empty if each customer has an address of their own.
    url: str
    # The first that is set holds the key.
    key_variables: tuple[str, ...]
    protocol: str = COMPATIBLE
    # If it is not NAME_BASE_URL.
    _url_variable: str = ""
    # Patterns for its other host names.
    _hosts: tuple[str, ...] = ()
    # What comes before a protocol's path, if its SDK adds that to the base URL.
    prefix: str | None = None

    @property
    def url_variable(self) -> str:
        return self._url_variable or f"{self.name.upper()}_BASE_URL"

    @property
    def set_key_variables(self) -> list[str]:
        return [name for name in self.key_variables if variable(name)]

    @property
    def hosts(self) -> tuple[str, ...]:
        return (host_of(self.url), *self._hosts) if self.url else self._hosts

    def has_host(self, host: str) -> bool:
        return any(fnmatchcase(host, pattern) for pattern in self.hosts)


OPENAI = Vendor(
    "openai",
    "https://api.openai.com/v1",
    ("OPENAI_API_KEY",),
    "openai",
    _hosts=("[a-z][a-z].api.openai.com",),
)
ANTHROPIC = Vendor(
    "anthropic",
    "https://api.anthropic.com",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "anthropic",
)
GEMINI = Vendor(
    "gemini",
    "https://generativelanguage.googleapis.com",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "gemini",
    "GOOGLE_GEMINI_BASE_URL",
    prefix="/v1beta",
)
BEDROCK = Vendor(
    "bedrock",
    "https://bedrock-runtime.us-east-1.amazonaws.com",
    ("AWS_BEARER_TOKEN_BEDROCK",),
    "bedrock",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    tuple(f"bedrock-runtime.{region}.amazonaws.com" for region in _REGIONS),
    prefix="",
)
AZURE = Vendor(
    "azure",
    "",
    ("AZURE_OPENAI_API_KEY",),
    COMPATIBLE,
    "AZURE_OPENAI_ENDPOINT",
    tuple(f"*.{name}.azure.com" for name in ("openai", "cognitiveservices", "services.ai")),
    prefix="/openai/v1",
)
VENDORS = {
    vendor.name: vendor
    for vendor in (
        *(OPENAI, ANTHROPIC, GEMINI, BEDROCK, AZURE),
        Vendor("openrouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
        Vendor("cerebras", "https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
        Vendor("deepinfra", "https://api.deepinfra.com/v1/openai", ("DEEPINFRA_API_KEY",)),
        Vendor("deepseek", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",)),
        Vendor(
            "fireworks",
            "https://api.fireworks.ai/inference/v1",
            ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY"),
        ),
        Vendor("groq", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
        Vendor("mistral", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
        Vendor("moonshot", "https://api.moonshot.ai/v1", ("MOONSHOT_API_KEY",)),
        Vendor(
            "together",
            "https://api.together.xyz/v1",
            ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
            _hosts=("api.together.ai",),
        ),
        Vendor("xai", "https://api.x.ai/v1", ("XAI_API_KEY",)),
    )
}
# What `provider` may be.
PROVIDERS = (*VENDORS, COMPATIBLE)
OWNERS = {name: vendor for vendor in VENDORS.values() for name in vendor.key_variables}
# They open far more than models, so they are used only under `provider: bedrock`.
AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
AWS_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME")


def vendor_of(provider: str) -> Vendor:
    return OPENAI if provider == COMPATIBLE else VENDORS[provider]


def vendor_at(host: str) -> Vendor | None:
    return next((vendor for vendor in VENDORS.values() if vendor.has_host(host)), None)


def aws_region() -> str:
    return next(filter(None, map(variable, AWS_REGIONS)), "us-east-1")


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()
