"""A Griffe extension, by which the API reference shows what the source says beside a field or constant."""

import re

import griffe

# A comment at the end of its first line, or the description of a pydantic field.
_REMARK = re.compile(r'\A.*  # (?!noqa)(.+)|description="([^"]+)"')


class FieldDocs(griffe.Extension):
    def on_attribute_instance(self, *, attr, **_):
        if not attr.docstring and (remark := _REMARK.search(attr.source)):
            attr.docstring = griffe.Docstring(remark[1] or remark[2], parent=attr)
        if isinstance(attr.value, griffe.ExprCall) and attr.value.canonical_path == "pydantic.Field":
            attr.value = next((each.value for each in attr.value.arguments if each.name == "default"), None)
        if str(attr.annotation) == "ClassVar":  # or Griffe would take it for an argument of its dataclass
            attr.annotation = None
