"""Numbers and users' text, made fit for a terminal, a page or a spreadsheet."""

import os
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

_BIDI_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out so that nothing can act on them."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _BIDI_CONTROLS else char
        for char in str(text)
    )


def cell_text(text: object) -> str:
    """`text` for a CSV cell. A leading apostrophe stops a spreadsheet from running it as a formula."""
    plain = printable(text)
    return f"'{plain}" if plain.lstrip().startswith(("=", "+", "-", "@")) else plain


def shorten(text: str, width: int) -> str:
    """Cut from the middle: names in a family often differ only at the end. No setting's number is cut in two."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    head = re.sub(r"(?<==)[\d.]{2,}\Z|.\Z", "", text[: width - tail], count=1, flags=re.DOTALL)
    return f"{head}…{text[-tail:]}"


def told_apart(names: Sequence[str], width: int) -> list[str]:
    """Each shortened. Those that would then look alike lose their common beginning."""
    alike: dict[str, set[str]] = {}
    for name in names:
        alike.setdefault(shorten(name, width), set()).add(name)
    shared = {short: os.path.commonprefix([*own]) for short, own in alike.items() if len(own) > 1}  # noqa: RUF071
    cuts = ((name, max(len(shared.get(shorten(name, width), "")) - 8, 0)) for name in names)
    return [shorten("…" * bool(start) + name[start:], width) for name, start in cuts]


def listed(items: Iterable[object], most: int = 12, width: int = 40) -> str:
    words = [shorten(str(item), width) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def first_notes(notes: Sequence[str], most: int) -> list[str]:
    return [*notes[:most], *[f"And {len(notes) - most:,} more notes, in the summary."] * (len(notes) > most)]


def amount(value: float | None) -> str:
    """A figure to about four significant digits, at any magnitude."""
    if value is None:
        return "n/a"
    size = abs(value)
    if size == 0:
        return "0"
    if 1000 <= size < 1e12:
        return f"{value:,.0f}"
    return f"{value:,.2f}" if 1 <= size < 1000 else f"{value:.3g}"


def percent(share: float | None, digits: int = 0) -> str:
    return "n/a" if share is None else f"{share:z,.{digits}%}" if abs(share) < 1e4 else f"{100 * share:.1e}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wrapped(sentences: Sequence[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(sentence), 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
        for sentence in sentences
    )


def columns(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as aligned terminal text: the first `left` columns flush left, the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
