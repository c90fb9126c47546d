"""A result as a notebook shows it."""

from collections.abc import Sequence
from html import escape

from leaderlab.core.text import printable

_MOST_ROWS = 30


def _tags(name: str, texts: Sequence[str]) -> str:
    return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts)


def html(
    title: str, subject: str, table: Sequence[Sequence[str]], sentences: Sequence[str], notes: Sequence[str] = ()
) -> str:
    """`table` starts with its header."""
    header, *rows = table
    body = "".join(f"<tr>{_tags('td', row)}</tr>" for row in rows[:_MOST_ROWS])
    notes = [*notes[:8], *[f"And {len(notes) - 8:,} more notes, in .summary()."] * (len(notes) > 8)]
    notes += [f"The table shows {_MOST_ROWS} of {len(rows):,} rows."] * (len(rows) > _MOST_ROWS)
    sentences = [each.replace("Add --luck to", "Call .luck() to") for each in sentences]
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{_tags("b", [title])}<br>{_tags("span", [subject])}</p>'
        f"<table><thead><tr>{_tags('th', header)}</tr></thead><tbody>{body}</tbody></table>"
        f"<ul>{_tags('li', sentences)}</ul>{_tags('p', notes)}</div>"
    )
