"""nbdev's renderer for this site. Pages show each definition's own source, so a symbol needs only a link target."""

from nbdev.showdoc import ShowDocRenderer


class AnchorRenderer(ShowDocRenderer):
    def _repr_html_(self) -> str:
        return f'<span id="{self.nm.lower()}"></span>'
