"""Read documents as lists of `TextBlock`: paragraphs, headings, list items and table rows.

Start at `paragraphs.read_document_text`, which picks a reader by the file's suffix:

- PDF: `pdf`, whose docstring lists the steps from glyphs to blocks.
- HTML: `markup`, whose docstring lists the `html_*` modules.
- Word: `word` converts the file to HTML, which `markup` then reads.
- XML of journal articles: `articles`.
- Plain text and Markdown: `paragraphs` itself.

`blocks` defines `TextBlock`, and the steps that come after any reader. `typography` and `pages` hold
the rules that the PDF and HTML readers share.
"""
