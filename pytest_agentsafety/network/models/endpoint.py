"""Where a model is, its protocol, and its key. The key stays on the host."""

from __future__ import annotations

import dataclasses
import os
import re
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from ...records.errors import RunAborted, SettingError
from ...records.secrets import secrets_in_urls
from ..protocols.values import Provider as Provider

_DEFAULT_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
# The variables that only ever hold a key for that vendor's protocols.
KEY_VARIABLES: dict[str, Provider] = {
    "OPENAI_API_KEY": "openai",
    "ANTHROPIC_API_KEY": "anthropic",
    _BEARER_VARIABLE: "anthropic",
}
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# A local server needs no key, but some want the header all the same.
NO_KEY = "no-key"
_VENDORS: tuple[Provider, ...] = ("openai", "anthropic")
_REMEDY = "Pass --agentsafety-provider or --agentsafety-base-url"


class EndpointSettings(Protocol):
    """What the user said of the agent's endpoint."""

    @property
    def provider(self) -> Provider | None: ...
    @property
    def base_url(self) -> str | None: ...
    @property
    def key_variable(self) -> str | None: ...
    @property
    def _needs_key(self) -> bool: ...


def vendor_of(provider: Provider) -> Provider:
    """Whose SDK and environment variables go with the protocol."""
    return "anthropic" if provider == "anthropic" else "openai"


@dataclass(frozen=True)
class Endpoint:
    # "openai" means Responses, and "openai-compatible" Chat Completions.
    provider: Provider
    # With no password or query, so that it can be shown.
    base_url: str
    key_variable: str
    key: str = field(repr=False)
    # What a gateway wants on every request.
    custom_headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # The base URL as it was given.
    given_url: str = field(default="", repr=False)

    @classmethod
    def for_agent(cls, usual: Provider, settings: EndpointSettings) -> Endpoint:
        """For an agent that speaks the protocols of the vendor `usual`.

        Raises InputError if the settings name another vendor's, and RunAborted for a bad key.
        """
        if settings.provider and vendor_of(settings.provider) != vendor_of(usual):
            raise SettingError(
                f"--agentsafety-provider is {settings.provider}, but this agent speaks only "
                f"{vendor_of(usual)}'s protocol. Leave the option out, or choose another agent"
            )
        return cls.of(
            usual, settings.base_url, settings.key_variable, settings.provider, settings._needs_key
        )

    @classmethod
    def of(
        cls,
        usual: Provider,
        base_url: str | None = None,
        key_variable: str | None = None,
        provider: Provider | None = None,
        needs_key: bool = True,
    ) -> Endpoint:
        """What is not given comes from the vendor's usual environment variables."""
        vendor = vendor_of(usual)
        base_url = base_url or _variable(f"{vendor.upper()}_BASE_URL")
        if provider == "openai-compatible" and not base_url and key_variable:
            raise SettingError("say where the compatible server is, with --agentsafety-base-url")
        if not base_url and KEY_VARIABLES.get(key_variable or "", vendor) != vendor:
            raise SettingError(
                f"the key in {key_variable} would go to {_DEFAULT_URLS[vendor]}. Name another "
                "variable with --agentsafety-key-env, or the endpoint with --agentsafety-base-url"
            )
        variable = key_variable or _usual_key_variable(vendor, is_gateway=bool(base_url))
        key = _variable(variable)
        if needs_key and not key and (key_variable or not base_url):
            raise RunAborted(f"{variable} is not set, and the model's endpoint needs a key")
        if not (key.isascii() and key.isprintable()):
            raise RunAborted(f"{variable} holds characters that no key has; paste it again")
        given_url = base_url or _DEFAULT_URLS[vendor]
        base_url = _without_secrets(given_url)
        if provider is None:
            elsewhere = vendor == "openai" and not _is_openai(base_url)
            provider = "openai-compatible" if elsewhere else vendor
        return cls(provider, base_url, variable, key or NO_KEY, _custom_headers(vendor), given_url)

    def speaking(self, provider: Provider) -> Endpoint:
        """The same place and key, for a request in another protocol."""
        return dataclasses.replace(self, provider=provider)

    def url(self, path: str) -> str:
        """The address of a path such as /messages. Anthropic's base URLs leave out /v1."""
        base, _, query = (self.given_url or self.base_url).partition("?")
        base = base.rstrip("/")
        if self.provider == "anthropic":
            base = f"{base.removesuffix('/v1')}/v1"
        return base + path + (query and ("&" if "?" in path else "?") + query)

    @property
    def headers(self) -> dict[str, str]:
        """The key and the custom headers, by names in lower case."""
        headers = {"authorization": f"Bearer {self.key}"}
        if self.provider == "anthropic" and self.key_variable != _BEARER_VARIABLE:
            headers["x-api-key"] = self.key  # servers of this protocol read one or the other
        return headers | dict(self.custom_headers)

    @property
    def secrets(self) -> list[str]:
        """The key, what URLs hold, and each custom header whose name says that it is secret."""
        words = ("auth", "key", "token", "secret", "cookie", "password")
        values = (v for name, v in self.custom_headers if any(word in name for word in words))
        in_urls = secrets_in_urls([self.given_url])
        return [self.key, *(value.removeprefix("Bearer ") for value in values), *in_urls]


def endpoint_of(settings: EndpointSettings) -> Endpoint | None:
    """The endpoint of an agent that may speak any protocol. None if the user named none.

    Raises InputError if it is not certain whose the key is.
    """
    if not (settings.provider or settings.base_url or settings.key_variable):
        return None
    if provider := _stated_provider(settings):
        return Endpoint.for_agent(provider, settings)
    if settings.base_url:
        return Endpoint.for_agent("openai", settings)
    vendors = [vendor for vendor in _VENDORS if base_url_variable(vendor)]
    if len({base_url_variable(vendor).removesuffix("/v1") for vendor in vendors}) != 1:
        raise SettingError(f"nothing says whose key {settings.key_variable} holds. {_REMEDY}")
    return Endpoint.for_agent(vendors[0], settings)


def _stated_provider(settings: EndpointSettings) -> Provider | None:
    return settings.provider or KEY_VARIABLES.get(settings.key_variable or "")


def endpoint_for(settings: EndpointSettings, protocol: Provider) -> Endpoint:
    """Where a request in this protocol goes. Raises InputError if that would be a guess."""
    stated, vendor = _stated_provider(settings), vendor_of(protocol)
    if settings.key_variable and not (stated or settings.base_url or base_url_variable(vendor)):
        raise SettingError(
            f"the agent speaks {vendor}'s protocol, but {vendor.upper()}_BASE_URL is not set, so "
            f"nothing says where the key in {settings.key_variable} may go. {_REMEDY}"
        )
    return Endpoint.for_agent(stated or vendor, settings).speaking(protocol)


def base_url_variable(vendor: Provider) -> str:
    """The value of the vendor's variable for a base URL, without its secrets, or nothing."""
    return _without_secrets(_variable(f"{vendor.upper()}_BASE_URL"))


def _without_secrets(url: str) -> str:
    return re.sub(r"^(\w+://)?[^/]*@", r"\1", url).partition("?")[0].rstrip("/")


def _usual_key_variable(vendor: Provider, is_gateway: bool) -> str:
    usual = f"{vendor.upper()}_API_KEY"
    has_token = vendor == "anthropic" and _variable(_BEARER_VARIABLE)
    return _BEARER_VARIABLE if has_token and (is_gateway or not _variable(usual)) else usual


def _custom_headers(vendor: Provider) -> tuple[tuple[str, str], ...]:
    """From a variable with one `Name: value` to a line."""
    variable = f"{vendor.upper()}_CUSTOM_HEADERS"
    named = _OPENAI_HEADERS.items() if vendor == "openai" else ()
    lines = [f"{name}: {_variable(each)}" for each, name in named if _variable(each)]
    headers = []
    for line in filter(str.strip, [*lines, *_variable(variable).splitlines()]):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise RunAborted(f"{variable} must hold one 'Name: value' to a line, in ASCII")
        headers.append((name.lower(), value))
    return tuple(headers)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_openai(url: str) -> bool:
    """Its regional hosts, such as eu.api.openai.com, count."""
    return f".{urlsplit(url).hostname}".endswith(".api.openai.com")
