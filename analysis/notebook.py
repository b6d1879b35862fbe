"""An analysis as a notebook shows it: the verdict, the learning curves and the table of learners."""

from base64 import b64encode
from html import escape

from analysis import plots
from analysis.charts import charts
from analysis.study import Analysis
from analysis.tables import as_text
from analysis.verdicts import verdict


def as_html(analysis: Analysis) -> str:
    """Names stay text."""
    parts = [f"<p>{escape(sentence)}</p>" for sentence in (*verdict(analysis), *analysis.notes)]
    if len(analysis.curves):
        picture = b64encode(plots.render(plots.draw(charts(analysis)["curves"]), "svg")).decode()
        parts.append(f'<img alt="Learning curves" src="data:image/svg+xml;base64,{picture}">')
    return "".join([*parts, as_text(analysis.learners, analysis.measure.name).to_html(index=False)])
