"""Describe the parts of a document that could not be read."""

from collections.abc import Sequence


def unread_notes(empty_pages: Sequence[int], garbled_pages: Sequence[int], parts: Sequence[str]) -> list[str]:
    """Write one note for each kind of unread content. A note is worded to follow the file's name."""
    notes = []
    if empty_pages:
        notes.append(f"{page_list(empty_pages)} may be blank, or have text in a picture, which is not read.")
    if garbled_pages:
        pages = page_list(garbled_pages)
        notes.append(f"text on {pages} is garbled or lacks letters; the worst of it is not counted.")
    if parts:
        notes.append(f"not read: {', '.join(parts)}.")
    return notes


def page_list(pages: Sequence[int]) -> str:
    """Format page numbers as ranges, such as "pages 2, 5–9"."""
    numbers = set(pages)
    starts = sorted(page for page in numbers if page - 1 not in numbers)
    ends = sorted(page for page in numbers if page + 1 not in numbers)
    ranges = [
        str(start) if start == end else f"{start}–{end}" for start, end in zip(starts, ends, strict=True)
    ]
    return f"{'pages' if len(numbers) > 1 else 'page'} {', '.join(ranges)}"
