"""The drawing of a document: boxed entities with labelled arcs, laid out in the browser."""

from relmark.drawing.markup import document_html, write_page

__all__ = ["document_html", "write_page"]
