"""nbdev's renderer for this site. Pages show each definition's own source, so a symbol needs only a link target."""

from typing import Any


class AnchorRenderer:
    def __init__(self, symbol: Any, **options: Any) -> None:
        self.name = getattr(symbol, "__name__", "")

    def _repr_html_(self) -> str:
        return f'<span id="{self.name.lower()}"></span>'
