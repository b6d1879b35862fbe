"""A study's records on disk. `contents` says what they hold; `reader` and `writer` do the rest."""

from khepera_lab.errors import RecordsError
from khepera_lab.records.database import FILE_NAME
from khepera_lab.records.reader import REPORT_HTML, Records

__all__ = ["FILE_NAME", "REPORT_HTML", "Records", "RecordsError"]
