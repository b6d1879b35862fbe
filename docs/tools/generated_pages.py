"""MkDocs hooks that add to the site what lies outside `docs/`, and the reference of the commands."""

import html
from pathlib import Path

import typer
from mkdocs.structure.files import File

from khepera_lab.cli import app

ROOT = Path(__file__).parents[2]


def on_files(files, config):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme))
    examples = [path for path in (ROOT / "examples").iterdir() if path.is_file()]
    for path in [ROOT / "CHANGELOG.md", ROOT / "LICENSE", *examples]:
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "commands.md":
        commands = typer.main.get_command(app).commands
        return "\n".join([markdown, *(reference(name, command) for name, command in commands.items())])
    # The links are written for the repository. On the site, its root and `docs/` are one folder.
    return markdown.replace("](docs/", "](").replace("](../examples/", "](examples/")


def reference(name, command):
    context = typer.Context(command, info_name=f"khepera {name}")
    usage = " ".join(command.collect_usage_pieces(context))
    lines = [f"## khepera {name}", "", command.help, "", f"```text\nkhepera {name} {usage}\n```", ""]
    if records := [record for each in command.params if (record := each.get_help_record(context))]:
        lines += ["| Argument or option | Meaning |", "|---|---|"]
        lines += [f"| `{option}` | {html.escape(meaning, quote=False)} |" for option, meaning in records]
    return "\n".join([*lines, ""])
