"""One look for the progress of all long jobs."""

from typing import Any

from tqdm import tqdm


def progress_bar(total: int, job: str, unit: str, is_shown: bool) -> Any:
    """A job that ends within two seconds shows none."""
    return tqdm(total=total, desc=job, unit=f" {unit}", delay=2, mininterval=1, leave=False, disable=not is_shown)
