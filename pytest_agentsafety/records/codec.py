"""Records as JSON data, by their type annotations. Changing a record changes the stored format.

A new field needs only a default. Any other change needs a step in migrate.py. The text is left to
the `json` module, since pydantic's own parser refuses the lone surrogates of undecodable bytes.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import gc
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    import pydantic
    from pydantic_core import CoreSchema

FORMAT = 2
T = TypeVar("T")
_MAX_DEPTH = 60
_PLAIN_TYPES = {str, int, bool, type(None)}


def plain(value: Any, depth: int = 0) -> Any:
    """Any value as JSON data. What JSON cannot hold becomes text."""
    if type(value) in _PLAIN_TYPES:
        return value
    if type(value) is dict and depth <= _MAX_DEPTH:  # the tests below are slow
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if depth > _MAX_DEPTH:
        return "(nested too deeply)"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    elif hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else str(value)


def nested(value: Any) -> Iterator[Any]:
    """The value, and all that its mappings and lists hold. Each comes before what is in it."""
    yield value
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from nested(item)


def mappings_in(value: Any) -> Iterator[Mapping[str, Any]]:
    return (each for each in nested(value) if isinstance(each, Mapping))


class Plain:
    """Annotates a field that may hold anything, which is stored as `plain` gives it."""

    @staticmethod
    def __get_pydantic_core_schema__(
        source: Any, handler: pydantic.GetCoreSchemaHandler
    ) -> CoreSchema:
        from pydantic import PlainSerializer

        serializer = PlainSerializer(lambda value: plain(value))
        return serializer.__get_pydantic_core_schema__(source, handler)


class CommandLine:
    """Annotates one that is stored as its place in `programs`, since thousands of events can
    share a long one. In a model of the user's own it is an ordinary tuple."""

    @staticmethod
    def __get_pydantic_core_schema__(
        source: Any, handler: pydantic.GetCoreSchemaHandler
    ) -> CoreSchema:
        from pydantic_core import core_schema

        def read(value: Any, validate: Any, info: Any) -> Any:
            return info.context[value] if type(info.context) is _Programs else validate(value)

        def write(argv: Any, info: Any) -> Any:
            return info.context.place(argv) if type(info.context) is _Programs else argv

        serialization = core_schema.plain_serializer_function_ser_schema(write, info_arg=True)
        return core_schema.with_info_wrap_validator_function(
            read, handler(source), serialization=serialization
        )


class _Programs(dict[Any, Any]):
    """The places of a record's command lines, or the command lines by their places."""

    _last: tuple[object, int] = (None, 0)

    def place(self, argv: tuple[str, ...]) -> int:
        # A tuple is hashed anew each time, and `cat *` has as many words as it has events.
        if argv is not self._last[0]:
            self._last = argv, self.setdefault(argv, len(self))
        return self._last[1]


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    import pydantic

    config = pydantic.ConfigDict(
        alias_generator=lambda name: name.lstrip("_"),
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
    )
    return pydantic.TypeAdapter(kind | None, config=config)  # a bare dataclass takes no config


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For a record's way to or from JSON. Its thousands of short-lived dicts hold no cycles, yet
    would set off collections of the whole heap, which take as long as the work itself."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def dump(record: object, without: set[str] | None = None) -> dict[str, Any]:
    """A dataclass as data for `json.dumps`. Private fields lose their underscore."""
    programs = _Programs()
    data: dict[str, Any] = _adapter(cast(Any, type(record))).dump_python(
        record, by_alias=True, exclude=without, context=programs, warnings=False
    )
    return data | {"programs": list(programs)} if programs else data


def load(kind: type[T], data: Mapping[str, Any], required: Sequence[str] = ()) -> T:
    """The reverse of `dump`. Unknown keys are ignored. Raises ValueError for data that is unfit.

    `required` are the keys whose defaults would let a damaged file pass for a good result.
    """
    import pydantic

    if missing := [key for key in required if key not in data]:
        raise ValueError(f"{missing[0]}: Field required")
    programs = _Programs(enumerate(map(tuple, data.get("programs", ()))))
    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(data, context=programs))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
