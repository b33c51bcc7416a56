"""A library's failure on a file, as a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from stgnn.errors import StgnnError


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (StgnnError, MemoryError):
        raise
    except PermissionError:
        raise StgnnError(f"Cannot read {name}: permission is denied.") from None
    except UnicodeError as error:
        raise StgnnError(
            f"Cannot read the text of {name} ({error}). Name its encoding with --encoding."
        ) from None
    # Parsers have no common class for a damaged file.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise StgnnError(
            f"Cannot read {name} ({cause}). It is cut short or damaged, or is not what its "
            "ending says. Save or download it again."
        ) from error
