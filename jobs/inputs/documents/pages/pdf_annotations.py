"""What stands on a PDF page outside its text layer: filled form fields, typed-on notes and stamps."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from spanmill.jobs.inputs.documents.pages.glyphs import FIELD_FONT, Floats, Glyphs, joined, line_of_glyphs
from spanmill.jobs.inputs.documents.pages.pdf_glyphs import PageSpace

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_TICKED, _EMPTY = "☒", "☐"
_LARGEST_TYPE = 10  # points


class Filled(NamedTuple):
    text: str
    box: list[float]  # in the PDF's coordinates


class Annotations(NamedTuple):
    filled: list[Filled]
    comments: int  # which the page does not show
    flattened: bool  # stamps have become part of the page, which must be loaded again


def read_annotations(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Annotations:
    filled, comments, has_stamps = [], 0, False
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, flags, text = raw.FPDFAnnot_GetSubtype(annotation), raw.FPDFAnnot_GetFlags(annotation), ""
        if not flags & _UNSEEN:
            if _is_drawn(document, annotation, kind):
                has_stamps = True
            else:
                raw.FPDFAnnot_SetFlags(annotation, flags | raw.FPDF_ANNOT_FLAG_HIDDEN)  # from flattening
                if kind == raw.FPDF_ANNOT_WIDGET:
                    text = _field_value(document.formenv, annotation)
                elif kind == raw.FPDF_ANNOT_FREETEXT:
                    text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
                elif kind not in _NOT_COMMENTS:
                    comments += bool(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents").strip())
        else:
            raw.FPDFAnnot_SetFlags(annotation, flags | raw.FPDF_ANNOT_FLAG_HIDDEN)
        if text.strip():
            box = raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(annotation, box)
            filled.append(Filled(text, [box.left, box.top, box.right, box.bottom]))
        raw.FPDFPage_CloseAnnot(annotation)
    flattened = has_stamps and raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS
    return Annotations(filled, comments, flattened)


def _is_drawn(document: pdfium.PdfDocument, annotation: Any, kind: int) -> bool:
    """Whether only its appearance has its words, as with a stamp or a signature."""
    if kind == raw.FPDF_ANNOT_WIDGET:
        field = raw.FPDFAnnot_GetFormFieldType(document.formenv, annotation) if document.formenv else -1
        return field in (-1, raw.FPDF_FORMFIELD_SIGNATURE)
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return not _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    return kind in (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK)


def _field_value(form: Any, widget: Any) -> str:
    match raw.FPDFAnnot_GetFormFieldType(form, widget):
        case raw.FPDF_FORMFIELD_CHECKBOX | raw.FPDF_FORMFIELD_RADIOBUTTON:
            return _TICKED if raw.FPDFAnnot_IsChecked(form, widget) else _EMPTY
        case raw.FPDF_FORMFIELD_COMBOBOX | raw.FPDF_FORMFIELD_LISTBOX:  # a choice's value may be a code
            options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
            chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at)]
            labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, at) for at in chosen)
            return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
        case raw.FPDF_FORMFIELD_TEXTFIELD:
            is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
            return "" if is_password else _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    return ""


def _string(get: Callable[..., int], *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").replace("\0", "")


def filled_glyphs(filled: list[Filled], space: PageSpace, printed: Glyphs) -> Glyphs:
    """Each text is set in its box, on the line of its label."""
    angle = (
        np.pi / 2 * np.bincount((printed.angle / (np.pi / 2)).round().astype(int) % 4, minlength=1).argmax()
    )
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    origins, found = printed.origin @ turn, []
    for text, box in filled:
        corners = space.boxes(np.array([box])).reshape(2, 2) @ turn
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        size = float(np.clip((bottom - top) / len(lines), 1, _LARGEST_TYPE))
        # A single line stands in the middle of its field, and several start at its top.
        is_single = len(lines) == 1 and bottom - top < 3 * size
        baseline = (top + bottom) / 2 + 0.3 * size if is_single else top + size
        baseline = _label_line(origins, left, right, baseline, size)
        for number, line in enumerate(lines):
            widest = right - left if text in (_TICKED, _EMPTY) else size / 2
            edges = min(widest, max(1, right - left - 2) / len(line)) * (
                np.arange(len(line))[:, None] + [0, 1]
            )
            start = turn @ [left + 1, baseline + number * size]
            found.append(line_of_glyphs(line, edges, start, angle, size, FIELD_FONT))
    return joined(found)


def _label_line(origins: Floats, left: float, right: float, baseline: float, size: float) -> float:
    """The baseline of the nearest print beside the box, if there is any."""
    x, y = origins[np.abs(origins[:, 1] - baseline) < 0.8 * size].T
    distance = np.maximum(left - x, x - right) + 10 * np.abs(y - baseline)
    return float(y[distance.argmin()]) if len(y) else baseline
