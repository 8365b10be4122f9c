"""PDF step 1: ask PDFium for a page's glyphs, drawn bullets and pictures.

The glyphs go to `pdf_lines`. No later step calls PDFium.
"""

import ctypes
import math
import sys
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from hub_release.readers.documents.pdf_lines import UNREADABLE, Glyph, Layer, Line, build_lines

Bounds = tuple[float, float, float, float]  # left, bottom, right, top

_SPACES = " \t\r\n\xa0\u2002\u2003\u2009\u202f"
_HYPHENS = "\xad‐‑"
_LINE_END_HYPHEN_CODES = (2, 0xFFFE)  # what PDFium may put in place of a hyphen that ends a line
_UNPRINTABLE_CATEGORIES = ("Cc", "Co", "Cn")  # control, private use and unassigned
_MAX_SLANT = 0.1  # in quarter turns
_MIN_SPACE_EM = 0.12
_MIN_DIGIT_RISE_EM = 0.25  # a digit whose ink starts this far above its baseline is a superscript

# A drawn bullet is a small, roughly square shape, just before a line and level with its letters.
_MIN_BULLET_POINTS = 1
_MAX_BULLET_POINTS = 12
_MAX_BULLET_WIDTH_EM = 0.75
_MIN_BULLET_ASPECT = 0.4  # its height over its width
_MAX_BULLET_ASPECT = 2
_MIN_BULLET_RISE_EM = 0.05  # of its centre above the baseline
_MAX_BULLET_RISE_EM = 0.65
_MAX_BULLET_GAP_EM = 2.2

_LARGE_PICTURE_SHARE = 0.12  # of the page's area
_FULL_PAGE_PICTURE_SHARE = 0.5
_MIN_BACKDROP_CHARACTERS = 150  # a picture with this much text on top of it is a backdrop
_THUMBNAIL_PAGE_WIDTH = 200  # in pixels
# A chart or a scan has a few flat shades that cover much of it, where a photograph has many.
_FLAT_SHADES = 4
_MIN_FLAT_SHARE = 0.4


class _TextStyle(NamedTuple):
    quarter_turns: int | None  # the direction in which the text runs; None if it is slanted or has no size
    size: float
    font: str


class _Frame:
    """A page's coordinates, turned so that text in one direction reads from left to right."""

    def __init__(self, page: pdfium.PdfPage, quarter_turns: int) -> None:
        self._rotation = (-1j) ** quarter_turns  # a point is the complex number x + iy
        self._origin = 0j  # until the turned crop box is known, whose lower left corner it then becomes
        left, bottom, right, top = self.convert_bounds(*page.get_bbox())
        self._origin = complex(left, bottom)
        self.width = right - left
        self.height = top - bottom

    def convert_point(self, x: float, y: float) -> complex:
        return complex(x, y) * self._rotation - self._origin

    def convert_bounds(self, left: float, bottom: float, right: float, top: float) -> Bounds:
        start = self.convert_point(left, bottom)
        end = self.convert_point(right, top)
        return (
            min(start.real, end.real),
            min(start.imag, end.imag),
            max(start.real, end.real),
            max(start.imag, end.imag),
        )


def flatten_form_fields(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """Load a page, with what was typed into its form fields and text boxes as part of its text."""
    page = document[index]
    annotation_types = {
        raw.FPDFAnnot_GetSubtype(raw.FPDFPage_GetAnnot(page, annotation_index))
        for annotation_index in range(raw.FPDFPage_GetAnnotCount(page))
    }
    if annotation_types.isdisjoint({raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT}):
        return page
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()  # the flattened text appears only when the page is loaded again
    return document[index]


def read_layers(page: pdfium.PdfPage) -> list[Layer]:
    """Read a page's lines as one layer for each direction of text, the fullest layer first.

    Slanted text, such as a watermark, is left out.
    """
    page.set_rotation(0)
    frames = [_Frame(page, quarter_turns) for quarter_turns in range(4)]
    glyphs_by_frame = defaultdict(list)
    for frame, glyph in _read_glyphs(page.get_textpage(), frames):
        glyphs_by_frame[frame].append(glyph)
    layers = []
    for frame in sorted(glyphs_by_frame, key=lambda frame: len(glyphs_by_frame[frame]), reverse=True):
        lines = build_lines(glyphs_by_frame[frame])
        _mark_drawn_bullets(lines, page, frame)
        layers.append(Layer(lines, frame.width, frame.height))
    return layers


def _read_glyphs(text_page: pdfium.PdfTextPage, frames: Sequence[_Frame]) -> Iterator[tuple[_Frame, Glyph]]:
    """Yield the glyphs inside the crop box in stored order, each with the frame in which it is upright."""
    origin_x = ctypes.c_double()  # PDFium writes its answers into these three
    origin_y = ctypes.c_double()
    box = raw.FS_RECTF()
    styles: dict[int | None, _TextStyle] = {}  # by the address of the text object, to save calls
    spaces = ""  # since the previous glyph
    previous_right = 0.0
    for index in range(text_page.count_chars()):
        character = _read_character(text_page, index)
        if character in _SPACES:
            spaces += character
            continue
        text_object = ctypes.cast(raw.FPDFText_GetTextObject(text_page.raw, index), ctypes.c_void_p).value
        if text_object not in styles:
            styles[text_object] = _read_style(text_page, index)
        quarter_turns, size, font = styles[text_object]
        if quarter_turns is None:
            continue

        frame = frames[quarter_turns]
        raw.FPDFText_GetCharOrigin(text_page.raw, index, origin_x, origin_y)
        raw.FPDFText_GetLooseCharBox(text_page.raw, index, box)
        left, _, right, _ = frame.convert_bounds(box.left, box.bottom, box.right, box.top)
        baseline = frame.convert_point(origin_x.value, origin_y.value).imag
        if right >= 0 and left <= frame.width and 0 <= baseline <= frame.height:
            is_raised = False
            if character.isdigit():
                _, ink_bottom, _, _ = frame.convert_bounds(*text_page.get_charbox(index))
                is_raised = ink_bottom > baseline + _MIN_DIGIT_RISE_EM * size
            # PDFium breaks the line after a superscript, so a line break is a space only if there is a gap.
            if spaces.strip("\r\n") or (spaces and left - previous_right > _MIN_SPACE_EM * size):
                character = f" {character}"
            yield frame, Glyph(character, left, right, baseline, size, font, is_raised, index)
        spaces = ""
        previous_right = right


def _read_character(text_page: pdfium.PdfTextPage, index: int) -> str:
    code = raw.FPDFText_GetUnicode(text_page.raw, index)
    character = chr(code) if code <= sys.maxunicode else UNREADABLE
    is_line_end_hyphen = code in _LINE_END_HYPHEN_CODES and raw.FPDFText_IsHyphen(text_page.raw, index)
    if character in _HYPHENS or is_line_end_hyphen:
        return "-"
    is_readable = character in _SPACES or unicodedata.category(character) not in _UNPRINTABLE_CATEGORIES
    return character if is_readable else UNREADABLE


def _read_style(text_page: pdfium.PdfTextPage, index: int) -> _TextStyle:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page.raw, index, matrix)
    nominal_size = raw.FPDFText_GetFontSize(text_page.raw, index)
    size = abs(nominal_size * complex(matrix.c, matrix.d))
    turns = math.atan2(matrix.b * nominal_size, matrix.a * nominal_size) / (math.pi / 2)
    is_straight = abs(turns - round(turns)) < _MAX_SLANT and size > 0

    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text_page.raw, index, name, len(name), None)
    font = name.value.decode("latin-1").rpartition("+")[2]  # each subset of a font has its own prefix
    return _TextStyle(round(turns) % 4 if is_straight else None, size, font)


def _mark_drawn_bullets(lines: Sequence[Line], page: pdfium.PdfPage, frame: _Frame) -> None:
    """Give a marker to each line whose bullet is a drawn shape, and not a glyph."""
    dots = []  # the height of each one's centre, its width and its right edge
    for shape in page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1):
        left, bottom, right, top = frame.convert_bounds(*shape.get_bounds())
        width = right - left
        is_small = _MIN_BULLET_POINTS < width < _MAX_BULLET_POINTS
        if is_small and _MIN_BULLET_ASPECT < (top - bottom) / width < _MAX_BULLET_ASPECT:
            dots.append(((bottom + top) / 2, width, right))
    dots.sort()
    for line in lines:
        start = bisect_left(dots, (line.baseline + _MIN_BULLET_RISE_EM * line.size,))
        end = bisect_left(dots, (line.baseline + _MAX_BULLET_RISE_EM * line.size,))
        for _, width, right in dots[start:end]:
            is_just_before = 0 < line.left - right < _MAX_BULLET_GAP_EM * line.size
            if is_just_before and width < _MAX_BULLET_WIDTH_EM * line.size:
                line.marker = line.marker or "•"


def has_unread_picture(page: pdfium.PdfPage) -> bool:
    """Return whether a picture may hold text: it fills half the page, or is a large chart, table or scan."""
    page_left, page_bottom, page_right, page_top = page.get_bbox()
    page_width = page_right - page_left
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        bounds = _find_bounds_on_page(image)
        left, bottom, right, top = _intersect(bounds, page.get_bbox())
        share = max(0, right - left) * (top - bottom) / (page_width * (page_top - page_bottom))
        is_large = share > _LARGE_PICTURE_SHARE
        if is_large and len(page.get_textpage().get_text_bounded(*bounds)) < _MIN_BACKDROP_CHARACTERS:
            margins = (left - page_left, bottom - page_bottom, page_right - right, page_top - top)
            thumbnail = page.render(_THUMBNAIL_PAGE_WIDTH / page_width, crop=margins, grayscale=True)
            if share > _FULL_PAGE_PICTURE_SHARE or _has_flat_shades(bytes(thumbnail.buffer)):
                return True
    return False


def _find_bounds_on_page(image: pdfium.PdfObject) -> Bounds:
    """Return an image's bounds after the transforms of all the form objects that it is nested in."""
    bounds = image.get_bounds()
    form = image.container
    while form:
        bounds = form.get_matrix().on_rect(*bounds)
        form = form.container
    return bounds


def _intersect(one: Bounds, other: Bounds) -> Bounds:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def _has_flat_shades(pixels: bytes) -> bool:
    flat_pixels = sum(count for _, count in Counter(pixels).most_common(_FLAT_SHADES))
    return flat_pixels > _MIN_FLAT_SHARE * len(pixels)
