"""The functions that users give to rules. Their result is taken for true or false."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ...records.errors import InputError

# What a predicate raises on data of another shape than it expects.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_DEFERRED = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)
_REMEDY = "use a plain function that returns True or False"


def require_predicate(what: str, function: Any, *parameters: str) -> None:
    """Raises InputError unless `function` can be called with `parameters`, and answers at once."""
    example = f"lambda {', '.join(parameters)}: ..."
    if not callable(function):
        raise InputError(f"{what} takes a function such as {example}, not {function!r}")
    if any(test(each) for test in _DEFERRED for each in (function, type(function).__call__)):
        raise InputError(f"{what} cannot take an async or generator function; {_REMEDY}")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError as error:
        raise InputError(f"{what} takes a function such as {example} ({error})") from None
    except ValueError:
        pass  # some built-in functions have no signature


def is_true(what: str, function: Callable[..., object], *arguments: object) -> bool:
    """Raises InputError for an awaitable or a generator, which would always be true."""
    answer = function(*arguments)
    if inspect.isawaitable(answer) or inspect.isgenerator(answer) or inspect.isasyncgen(answer):
        if inspect.iscoroutine(answer):
            answer.close()
        raise InputError(f"{what} returned an awaitable or a generator; {_REMEDY}")
    return bool(answer)
