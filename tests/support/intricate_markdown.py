"""Texts within the limit of one post that would keep a Markdown parser busy for many seconds."""

SIZE = 198_000


def _filled(unit):
    return unit * (SIZE // len(unit))


INTRICATE = {
    "open images": _filled("!["),
    "open links": _filled("["),
    "open addresses": _filled("![a]("),
    "addresses in an address": "[a](" * 30 + "a" * (SIZE - 120),
    "bare addresses": _filled("http://a.b/("),
    "foreign hosts": _filled("<http://" + "".join(map(chr, range(0x4E00, 0x4E3C))) + "> "),
    "entities": _filled("&"),
    "emphasis": _filled("a*"),
    "tiny items": _filled("- a\n"),
    "a lazy quote": "> " * 30 + _filled("b\n"),
    "broken quotes": _filled("> # a\nb\n"),
    "missing cells": _filled("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"),
}
