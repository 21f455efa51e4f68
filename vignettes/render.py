"""Runs the Python blocks of a Markdown page, and writes their real output and figures into it.

    python vignettes/render.py [PAGE ...]

A block's output goes in the `text` block after it. A block that ends in a figure saves it to the
image that follows. The tests fail if a page differs from what this would write.
"""

import ast
import contextlib
import io
import re
import sys
import warnings
from pathlib import Path

import matplotlib

matplotlib.use("Agg")
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("vignettes/*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"```python\n(.*?)```\n(?:\n```text\n.*?```\n)?(?=(?:\n!\[[^\]]*\]\((.*?)\))?)", re.S
)


def run(code: str, names: dict) -> tuple[str, object]:
    """What the code prints, with its warnings and its last value, as in a notebook."""
    tree = ast.parse(code)
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
    with (
        contextlib.redirect_stdout(io.StringIO()) as text,
        warnings.catch_warnings(action="always", category=UserWarning),
    ):
        warnings.showwarning = lambda message, category, *_: print(
            f"{category.__name__}: {message}"
        )
        exec(compile(tree, "<page>", "exec"), names)
        value = eval(
            compile(ast.fix_missing_locations(ast.Expression(last)), "<page>", "eval"), names
        )
        if value is not None and not isinstance(value, pyplot.Figure):
            print(value)
    return "\n".join(line.rstrip() for line in text.getvalue().strip("\n").splitlines()), value


def render(page: Path, save_figures: bool = False) -> str:
    """The page with every output made afresh."""
    names: dict = {}

    def block(match: re.Match) -> str:
        output, value = run(match[1], names)
        if isinstance(value, pyplot.Figure):
            value.savefig(page.parent / match[2] if save_figures else io.BytesIO(), dpi=80)
            pyplot.close(value)
        return f"```python\n{match[1]}```\n" + f"\n```text\n{output}\n```\n" * bool(output)

    return BLOCK.sub(block, page.read_text("utf-8"))


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or PAGES):
        path.write_text(render(path, save_figures=True), "utf-8")
