"""A study's records on disk. `contents` says what they hold; `reader` and `writer` do the rest."""

from khepera_lab.records.reader import FILE_NAME, REPORT_HTML, Records, RecordsError

__all__ = ["FILE_NAME", "REPORT_HTML", "Records", "RecordsError"]
