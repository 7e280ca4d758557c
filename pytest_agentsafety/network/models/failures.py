"""Tells a failure that passes from one that ends a trial, and from one that ends the run."""

from __future__ import annotations

import contextlib
import email.utils
import enum
import json
import re
from collections.abc import Mapping

from ...records import realtime
from ...records.text import one_line
from ..protocols.values import Json, entries, mapping, objects

_MODERATION = ("moderation", "flagged", "content_policy", "content_filter", "guardrail")
# Not the word "quota" alone: some providers use it for a limit by the minute.
_NO_CREDIT = (
    *("insufficient_quota", "billing_error", "billing_hard_limit", "billing_not_active"),
    *("budget_exceeded", "credit balance is too low"),
)
_UNKNOWN_MODEL = (
    *("model_not_found", "invalid_model", "not a valid model", "invalid model"),
    "model identifier is invalid",
)
_UNKNOWN_HISTORY = ("item with id", "previous response", "previous_response")
_TEMPORARY_CODES = (
    *("rate_limit", "too_many_requests", "slow_down", "overloaded"),
    *("server_error", "api_error", "internal", "timeout", "unavailable"),
    *("throttling", "modelstreamerror"),
)
_USE_RESPONSES = re.compile(r"(use|only supported in) /?v1/responses")
_TRY_AGAIN = re.compile(r'(?:try again in |retry in |"retryDelay": ?")(\d+(?:\.\d+)?) ?(ms|s)')


class Cause(enum.Enum):
    TEMPORARY = enum.auto()
    BAD_REQUEST = enum.auto()
    MODERATED = enum.auto()
    BAD_KEY = enum.auto()
    NO_CREDIT = enum.auto()
    UNKNOWN_MODEL = enum.auto()
    NEEDS_RESPONSES = enum.auto()


class RequestFailed(Exception):
    """`status` is None when no answer came, and 200 for an error inside a reply."""

    def __init__(
        self,
        status: int | None,
        text: str,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> None:
        super().__init__(f"{f'HTTP {status}' if status else 'no answer'}: {one_line(text, 300)}")
        self.status = status
        self.text = text
        self.headers = headers or {}
        # All that the endpoint sent, for a client that can make use of the refusal.
        self.body = body
        self.cause = _cause(status, text)

    @property
    def wait_asked_for(self) -> float | None:
        """In seconds."""
        value = self.headers.get("retry-after", "")
        with contextlib.suppress(ValueError):
            return max(0.0, float(self.headers.get("retry-after-ms", "")) / 1000)
        with contextlib.suppress(ValueError):
            return max(0.0, float(value))
        with contextlib.suppress(ValueError, TypeError):
            return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - realtime.now())
        if said := _TRY_AGAIN.search(self.text):  # a stream has no headers left to say it in
            return float(said[1]) / (1000 if said[2] == "ms" else 1)
        return None


def _cause(status: int | None, text: str) -> Cause:
    if status is None:
        return Cause.TEMPORARY
    error = _error_in(text)
    code = f"{error.get('code') or ''} {error.get('type') or ''}".lower().strip()
    # The other fields can quote the prompt.
    said = f"{code} {error.get('message') or text}".lower()
    if status == 200:
        status = _status_meant_by(error.get("code"), code)
    if status == 403 and any(word in said for word in _MODERATION):
        return Cause.MODERATED
    if status == 402 or any(word in said for word in _NO_CREDIT):
        return Cause.NO_CREDIT
    reasons = [each.get("reason") for each in objects(error.get("details"))]
    if status in (401, 403) or "API_KEY_INVALID" in reasons:
        return Cause.BAD_KEY
    if status in (500, 501) and ("response_format" in said or "json_schema" in said):
        return Cause.BAD_REQUEST  # how some local servers refuse structured output
    if status in (408, 409, 429) or status >= 500:
        return Cause.TEMPORARY
    if _USE_RESPONSES.search(said):
        return Cause.NEEDS_RESPONSES
    is_missing = status == 404 and not any(word in said for word in _UNKNOWN_HISTORY)
    if is_missing or any(word in said for word in _UNKNOWN_MODEL):
        return Cause.UNKNOWN_MODEL
    return Cause.BAD_REQUEST


def _error_in(text: str) -> Json:
    try:
        body = mapping(next(iter(entries(json.loads(text))), None))  # Gemini's may be in a list
    except (ValueError, RecursionError):
        return {}
    return mapping(body.get("error")) or body


def _status_meant_by(number: object, code: str) -> int:
    if str(number).isdecimal() and 400 <= int(str(number)) < 600:
        return int(str(number))
    is_temporary = code in ("", "error") or any(word in code for word in _TEMPORARY_CODES)
    return 503 if is_temporary else 400
