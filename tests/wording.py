from pypdf import PdfReader

from leaderlab.report.document import Lines


def words_of(result):
    """All the sentences that a terminal or a notebook shows."""
    return " ".join(line for block in result._front() if isinstance(block, Lines) for line in block.sentences)


def pages_of(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(pdf).pages]
