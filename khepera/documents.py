"""Reads a YAML file into a pydantic model or dataclass. Nothing is guessed, and a refusal names its line.

YAML's own typing reads `no` as false, `010` as 8 and `1e-3` as text, and lets a repeated key win silently.
So only the parser is borrowed here, and no tag is ever constructed.
"""

import difflib
import functools
import json
import math
import operator
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

MAX_BYTES = 1_000_000
MAX_DEPTH = 10
MAX_VALUES = 20_000  # with aliases expanded

type Key = tuple[str | int, ...]

_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class DocumentError(ValueError):
    """A file says something that cannot be used. The message names the line."""


def composed(text: str) -> str:
    """The one spelling (NFC) of text whose accents may be typed as part of a letter, or after it."""
    return unicodedata.normalize("NFC", text)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The nearest valid spelling, or else all of them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(composed(str(word)).casefold(), folded, n=1):
        return f"did you mean '{folded[nearest[0]]}'?"
    return f"the choices are: {', '.join(choices) or 'none'}"


class Document:
    """The plain values of a YAML file, and where each one stands. Its refusals are `DocumentError`s."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._places: dict[Key, str] = {}
        self._count = 0
        self.values: dict[str, Any] = self._read(path) if path else {}

    def place(self, key: Key) -> str:
        """The file and line of a key, or of the nearest that holds it. Empty if an option set it."""
        known = [key[:n] for n in range(len(key), 0, -1) if key[:n] in self._places]
        return self._places[known[0]] if known else str(self._path or "")

    def rearrange(self, name: str, items: list[Any]) -> None:
        """Override a list. A whole number stands for the file's item of that index, which keeps its lines."""
        values, places = self.values.get(name, []), self._places
        self.override((name,), [values[item] if type(item) is int else item for item in items])
        for index, item in enumerate(items):
            self._places |= {(name, index, *at[2:]): places[at] for at in places if at[:2] == (name, item)}

    def override(self, key: Key, value: Any) -> None:
        """Set a value that comes from an option, so that no error blames the file for it."""
        within = self.values
        for part in map(str, key[:-1]):
            within = within.setdefault(part, {})
        if isinstance(within, dict):  # anything else is refused by `validate`
            within[str(key[-1])] = value
            self._places = {at: place for at, place in self._places.items() if at[: len(key)] != key}
            self._places[key] = ""

    def validate[Model](self, model: type[Model], values: Any = None, within: Key = ()) -> Model:
        """Strictly: `true` is no number and `"5"` is no number, but 5 will do for 5.0, and `LEFT` for `left`.

        Other `values` may stand in for the document's, or for its part at the key `within`.
        """
        text = json.dumps(self.values if values is None else values)
        try:
            return TypeAdapter(model).validate_json(text, strict=True)
        except ValidationError as errors:
            error = errors.errors()[0]
        if error["type"] == "literal_error" and repr(word := str(error["input"]).lower()) in error["msg"]:
            *path, last = error["loc"]
            functools.reduce(operator.getitem, path, mended := json.loads(text))[last] = word
            return self.validate(model, mended, within)
        raise self.error((*within, *error["loc"]), _complaint(error, model))

    def error(self, key: Key, message: str) -> DocumentError:
        """A refusal of the value at a key."""
        name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
        return DocumentError(": ".join(filter(None, [self.place(key), name, message])))

    def _read(self, path: Path) -> dict[str, Any]:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise self.error((), f"larger than the limit of {MAX_BYTES:,} bytes")
        content = content.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # as pasted from a web page
        try:
            _refuse_deep_nesting(content)
            node = yaml.compose(content, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise DocumentError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
        except yaml.YAMLError as error:
            raise self.error((), f"not UTF-8 text: {str(error).splitlines()[0]}") from None
        values = self._value(node, ()) if node else None
        if not isinstance(values, dict | None):
            raise self.error((), "should hold lines of the form 'key: value'")
        return values or {}

    def _value(self, node: yaml.Node, key: Key) -> Any:
        self._places.setdefault(key, f"{self._path}, line {node.start_mark.line + 1}")
        self._count += 1
        if self._count > MAX_VALUES or len(key) > MAX_DEPTH:
            raise self.error(key[:1], f"more than {MAX_VALUES:,} values, or {MAX_DEPTH} levels")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            raise self.error(key, f"tags such as {node.tag} are not allowed")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*key, i)) for i, item in enumerate(node.value)]
        return self._mapping(node, key)

    def _mapping(self, node: yaml.Node, key: Key) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self.error(key, "a key should be a single word")
            word = composed(name.value)
            self._places[*key, word] = f"{self._path}, line {name.start_mark.line + 1}"
            if word in values:
                raise self.error((*key, word), "this key is repeated")
            values[word] = self._value(value, (*key, word))
        return values


def _refuse_deep_nesting(content: bytes) -> None:
    """The composer recurses, and the scanner slows with the square of the depth."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=f"nested more than {MAX_DEPTH} levels deep", problem_mark=mark)


def _scalar(text: str) -> Any:
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return _WORDS.get(text.lower(), text)
    if text.lstrip("+-").isdigit():
        return int(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _complaint(error: Any, model: type) -> str:
    """One of pydantic's errors, in the user's terms."""
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        *within, name = error["loc"]
        return f"unknown key; {suggestion(name, _keys(model, within))}"
    if error["type"] == "missing":
        return "this is missing, and has no default"
    if error["type"] == "value_error":
        return error["msg"].removeprefix("Value error, ")
    wanted = re.sub(r"^\w+ should", "should", error["msg"]).replace("a valid ", "a ")
    wanted = wanted.replace("a integer", "a whole number").replace("a boolean", "true or false")
    wanted = wanted.replace("a array", "a list").replace("an object", "of the form {key: value}")
    wanted = wanted.partition(" after validation")[0]
    return f"{wanted}, not {json.dumps(error['input'], ensure_ascii=False)[:60]}"


def _keys(model: type, within: list[str | int]) -> list[str]:
    whole = schema = TypeAdapter(model).json_schema()
    for part in within:
        schema = schema["items"] if isinstance(part, int) else schema["properties"][part]
        schema = schema.get("anyOf", [schema])[0]  # an optional section
        if "$ref" in schema:
            schema = whole["$defs"][schema["$ref"].rpartition("/")[2]]
    return list(schema["properties"])
