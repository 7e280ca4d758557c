"""Where a model is, its protocol, and its key. The key stays on the host."""

from __future__ import annotations

import dataclasses
import importlib.util
import re
import typing
from dataclasses import dataclass, field

from ...records.errors import RunAborted, SettingError
from ...records.secrets import secrets_in_urls
from ..protocols.protocol import Route
from .vendors import (
    ANTHROPIC,
    AWS_KEYS,
    AZURE,
    BEDROCK,
    COMPATIBLE,
    OPENAI,
    OWNERS,
    Vendor,
    aws_region,
    host_of,
    variable,
    vendor_at,
    vendor_of,
)

_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# A local server needs no key, but some want the header all the same.
NO_KEY = "no-key"
# Their SDKs and variables are used for any server of their protocols.
_GENERIC = (OPENAI, ANTHROPIC)
_REMEDY = "Pass --agentsafety-provider or --agentsafety-base-url"


class EndpointSettings(typing.Protocol):
    """What the user said of the agent's endpoint."""

    @property
    def provider(self) -> str | None: ...
    @property
    def base_url(self) -> str | None: ...
    @property
    def key_variable(self) -> str | None: ...
    @property
    def _needs_key(self) -> bool: ...


@dataclass(frozen=True)
class Endpoint:
    vendor: Vendor
    # Its name in PROTOCOLS.
    protocol: str
    # With no password or query, so that it can be shown.
    base_url: str
    key_variable: str
    key: str = field(repr=False)
    # What a gateway wants on every request.
    custom_headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # The base URL as it was given.
    given_url: str = field(default="", repr=False)
    # What takes the place of a version at the end of that URL.
    prefix: str | None = None
    # For a signature of AWS.
    region: str = ""

    @classmethod
    def for_agent(cls, usual: str, settings: EndpointSettings) -> Endpoint:
        """For an agent that speaks the protocols of the provider `usual`.

        Raises InputError if the settings name another's, and RunAborted for a bad key.
        """
        vendor, stated = vendor_of(usual), vendor_of(settings.provider or usual)
        if stated is not vendor and (vendor, stated.protocol) != (OPENAI, COMPATIBLE):
            raise SettingError(
                f"--agentsafety-provider is {settings.provider}, but this agent speaks only "
                f"{vendor.name}'s protocol. Leave the option out, or choose another agent"
            )
        url, key_variable = settings.base_url, settings.key_variable
        return cls.of(stated.name, url, key_variable, settings.provider, settings._needs_key)

    @classmethod
    def of(
        cls,
        usual: str,
        base_url: str | None = None,
        key_variable: str | None = None,
        provider: str | None = None,
        needs_key: bool = True,
    ) -> Endpoint:
        """What is not given comes from the vendor's usual environment variables."""
        vendor = vendor_of(usual)
        base_url = base_url or variable(vendor.url_variable)
        if provider == COMPATIBLE and not base_url and key_variable:
            raise SettingError("say where the compatible server is, with --agentsafety-base-url")
        if needs_key and not (base_url or vendor.url):
            raise RunAborted(f"{vendor.url_variable} is not set, so the key can go nowhere")
        if not base_url and OWNERS.get(key_variable or "", vendor) is not vendor:
            raise SettingError(
                f"the key in {key_variable} would go to {vendor.url}. Name another variable with "
                "--agentsafety-key-env, or the endpoint with --agentsafety-base-url"
            )
        name = key_variable or _usual_key_variable(vendor, base_url, provider)
        if needs_key and not variable(name) and (key_variable or not base_url):
            raise RunAborted(f"{name} is not set, and the model's endpoint needs a key")
        if not ((key := variable(name)).isascii() and key.isprintable()):
            raise RunAborted(f"{name} holds characters that no key has; paste it again")
        url = base_url or vendor.url
        is_elsewhere = vendor is OPENAI and not provider and not OPENAI.has_host(host_of(url))
        protocol = COMPATIBLE if is_elsewhere or provider == COMPATIBLE else vendor.protocol
        shown, headers = _without_secrets(url), _custom_headers(vendor)
        return cls(vendor, protocol, shown, name, key or NO_KEY, headers, url, vendor.prefix)

    @property
    def price_url(self) -> str:
        """Where its prices hold. A vendor's private address has those of its public one."""
        return self.base_url if self.vendor in _GENERIC else self.vendor.url or self.base_url

    def speaking(self, protocol: str) -> Endpoint:
        """The same place and key, for a request in another protocol."""
        return dataclasses.replace(self, protocol=protocol)

    def url(self, path: str) -> str:
        """The address of a path such as /messages. Anthropic's base URLs leave out /v1."""
        base, _, query = (self.given_url or self.base_url).partition("?")
        base = base.rstrip("/")
        if self.prefix is not None:
            base = re.sub(r"(?<!/)(/openai)?(/v\d\w*(/openai)?)?$", "", base) + self.prefix
        elif self.protocol == "anthropic" or self.vendor is ANTHROPIC:
            base = f"{base.removesuffix('/v1')}/v1"
        return base + path + (query and ("&" if "?" in path else "?") + query)

    def headers(self, method: str, url: str, body: bytes) -> dict[str, str]:
        """The credentials for a request and the custom headers, by names in lower case."""
        headers = {"authorization": f"Bearer {self.key}"}
        if self.key_variable == AWS_KEYS[0]:
            headers = _signature(method, url, body, self.region)
        elif self.protocol == "gemini":
            headers = {"x-goog-api-key": self.key}
        elif self.protocol == "anthropic" and self.key_variable != _BEARER_VARIABLE:
            headers["x-api-key"] = self.key  # servers of this protocol read one or the other
        elif self.vendor is AZURE:
            headers = {"api-key": self.key}
        return headers | dict(self.custom_headers)

    @property
    def secrets(self) -> list[str]:
        """The key, what URLs hold, and each custom header whose name says that it is secret."""
        words = ("auth", "key", "token", "secret", "cookie", "password")
        values = (v for name, v in self.custom_headers if any(word in name for word in words))
        keys = map(variable, AWS_KEYS) if self.key_variable == AWS_KEYS[0] else [self.key]
        in_urls = secrets_in_urls([self.given_url])
        return [*keys, *(value.removeprefix("Bearer ") for value in values), *in_urls]


def endpoint_of(settings: EndpointSettings) -> Endpoint | None:
    """The endpoint of an agent that may speak any protocol. None if the user named none.

    Raises InputError if it is not certain whose the key is.
    """
    if not (settings.provider or settings.base_url or settings.key_variable):
        return None
    if vendor := _stated(settings) or (settings.base_url and OPENAI):
        return Endpoint.for_agent(vendor.name, settings)
    vendors = [vendor for vendor in _GENERIC if base_url_variable(vendor)]
    if len({base_url_variable(vendor).removesuffix("/v1") for vendor in vendors}) != 1:
        raise SettingError(f"nothing says whose key {settings.key_variable} holds. {_REMEDY}")
    return Endpoint.for_agent(vendors[0].name, settings)


def is_open(settings: EndpointSettings, vendor: Vendor) -> bool:
    """Whether a program's requests to this vendor have somewhere to go."""
    host = host_of(settings.base_url or base_url_variable(OPENAI))
    is_named = vendor is _stated(settings) or vendor.has_host(host)
    return bool(vendor in _GENERIC or vendor.set_key_variables or is_named)


def endpoint_for(settings: EndpointSettings, vendor: Vendor, host: str, route: Route) -> Endpoint:
    """Where a program's request goes. `host` is empty if it asked the relay's own address.

    Raises InputError if that would be a guess.
    """
    if _covers(settings, vendor, host):
        stated, usual = _stated(settings), vendor if vendor in _GENERIC else OPENAI
        if settings.key_variable and not (stated or settings.base_url or base_url_variable(usual)):
            raise SettingError(
                f"the agent speaks {usual.name}'s protocol, but {usual.url_variable} is not set, "
                f"so nothing says where the key in {settings.key_variable} may go. {_REMEDY}"
            )
        endpoint = Endpoint.for_agent((stated or usual).name, settings)
    else:
        endpoint = Endpoint.of(vendor.name, needs_key=settings._needs_key)
    endpoint = endpoint.speaking(route.protocol.name)
    if vendor is BEDROCK:
        region = host.split(".")[1] if host else aws_region()
        host = f"bedrock-runtime.{region}.amazonaws.com"
        endpoint = dataclasses.replace(endpoint, region=region)
    is_at_default = vendor.url and endpoint.given_url == vendor.url
    if host and is_at_default:  # a vendor has several regions and versions
        url = f"https://{host}"
        return dataclasses.replace(endpoint, base_url=url, given_url="", prefix=route.prefix)
    is_its_own = vendor is endpoint.vendor or host == host_of(endpoint.given_url)
    if is_its_own and vendor.prefix is not None and route.prefix:
        return dataclasses.replace(endpoint, prefix=route.prefix)
    return endpoint


def _stated(settings: EndpointSettings) -> Vendor | None:
    """Another vendor's key is often used with OpenAI's variables, or at a gateway."""
    if settings.provider:
        return vendor_of(settings.provider)
    owner = OWNERS.get(settings.key_variable or "")
    has_url = settings.base_url or any(map(base_url_variable, _GENERIC))
    return owner if owner in _GENERIC or not has_url else None


def _covers(settings: EndpointSettings, vendor: Vendor, host: str) -> bool:
    """Whether the agent's settings say where its requests to this vendor go."""
    stated = _stated(settings)
    if stated and (stated is vendor or stated.protocol in ("gemini", "bedrock")):
        return stated is vendor
    if vendor in _GENERIC or (settings.base_url and vendor.prefix is None):
        return True
    return bool(host) and host == host_of(settings.base_url or base_url_variable(OPENAI))


def base_url_variable(vendor: Vendor) -> str:
    """The value of the vendor's variable for a base URL, without its secrets, or nothing."""
    return _without_secrets(variable(vendor.url_variable))


def _without_secrets(url: str) -> str:
    return re.sub(r"^(\w+://)?[^/]*@", r"\1", url).partition("?")[0].rstrip("/")


def _usual_key_variable(vendor: Vendor, base_url: str, provider: str | None) -> str:
    owner = vendor_at(host_of(base_url))
    if owner and owner.url and owner is not vendor and owner.set_key_variables:
        return owner.set_key_variables[0]
    if vendor is ANTHROPIC and base_url and variable(_BEARER_VARIABLE):
        return _BEARER_VARIABLE
    signing = [AWS_KEYS[0]] if provider == BEDROCK.name and variable(AWS_KEYS[0]) else []
    return [*vendor.set_key_variables, *signing, *vendor.key_variables][0]


def _signature(method: str, url: str, body: bytes, region: str) -> dict[str, str]:
    """botocore is handed the keys, so it looks for none in files or at a metadata service."""
    if not importlib.util.find_spec("botocore"):
        raise RunAborted(
            "signing with AWS keys needs `pip install botocore`. Or set AWS_BEARER_TOKEN_BEDROCK"
        )
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    key, secret, token = map(variable, AWS_KEYS)
    request = AWSRequest(method, url, data=body)
    SigV4Auth(Credentials(key, secret, token or None), "bedrock", region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}


def _custom_headers(vendor: Vendor) -> tuple[tuple[str, str], ...]:
    """From a variable with one `Name: value` to a line."""
    holder = f"{vendor.name.upper()}_CUSTOM_HEADERS"
    named = _OPENAI_HEADERS.items() if vendor is OPENAI else ()
    lines = [f"{name}: {variable(each)}" for each, name in named if variable(each)]
    headers = []
    for line in filter(str.strip, [*lines, *variable(holder).splitlines()]):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise RunAborted(f"{holder} must hold one 'Name: value' to a line, in ASCII")
        headers.append((name.lower(), value))
    return tuple(headers)
