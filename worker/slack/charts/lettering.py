"""Makes any text fit to be drawn: finds fonts for its characters, and shortens it to the room there is."""

from contextlib import suppress

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

_BUNDLED = "DejaVu Sans"
_POINTS_PER_INCH = 72


class Lettering:
    def __init__(self, all_text: str, inches: float) -> None:
        """Sets matplotlib's fonts to those that `all_text` needs."""
        self._room = inches * _POINTS_PER_INCH
        self._ruler = TextToPath()
        families, missing = [_BUNDLED], _lacking(font_manager.findfont(_BUNDLED), set(all_text))
        for path in sorted(font_manager.findSystemFonts() if missing else ()):
            with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
                if (rest := _lacking(path, missing)) != missing:
                    font_manager.fontManager.addfont(path)
                    families.append(font_manager.get_font(path).family_name)
                    missing = rest
        rcParams["font.family"] = families
        # Empty boxes would make different labels look the same.
        self._spelt_out = {ord(character): ascii(character)[1:-1] for character in missing}

    def line(self, text: str, size: float, share: float = 1) -> str:
        """At most `share` of the width. The middle gives way, since labels tend to differ at their ends."""
        shown = text = text.translate(self._spelt_out)
        while (excess := self._width(shown, size) / (self._room * share)) > 1:
            half = int((len(shown) - 2) / excess / 2)
            shown = f"{text[:half]}…{text[len(text) - half :]}"
        return shown

    def lines(self, text: str, size: float, most: int) -> str:
        """Broken between words."""
        full: list[str] = []
        line = ""
        for word in text.translate(self._spelt_out).split():
            if line and len(full) < most - 1 and self._width(f"{line} {word}", size) > self._room:
                full, line = [*full, line], ""
            line = f"{line} {word}".lstrip()
        return "\n".join(self.line(each, size) for each in (*full, line))

    def _width(self, text: str, size: float) -> float:
        return self._ruler.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0]


def _lacking(font_path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(font_path)
    return {character for character in characters if not font.get_char_index(ord(character))}
