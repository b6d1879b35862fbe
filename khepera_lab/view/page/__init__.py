"""The one page: served live, or holding a film of its own, for the report and for notebooks."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_files = Environment(loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined)
_files.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def page(film: dict[str, Any] | None = None, nonce: str = "") -> str:
    """Without a `film`, it asks the server that it came from. `nonce` marks its script as allowed."""
    return _files.get_template("page.html").render(film=film, nonce=nonce)
