"""Reports in worker processes."""

import multiprocessing

import pytest
from pypdf import PdfReader

import leaderlab as ll


def write_report(path):
    ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}).report(path)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_writes_the_same_report_as_its_parent_did(tmp_path):
    files = tmp_path / "parent.pdf", tmp_path / "worker.pdf"
    write_report(files[0])
    worker = multiprocessing.get_context("fork").Process(target=write_report, args=files[1:], daemon=True)
    worker.start()
    worker.join(60)
    worker.kill()
    of_parent, of_worker = ([page.extract_text() for page in PdfReader(file).pages] for file in files)
    assert of_worker == of_parent
