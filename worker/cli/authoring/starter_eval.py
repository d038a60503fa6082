"""`moonbus feedback --write-eval`: a thumbs-down as an eval, for its author to finish."""

from collections.abc import Iterator
from string import Template

from worker.cli.authoring.init import STARTER, own_handlers, write_new
from worker.cli.output import print_text
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.secrets import mask
from worker.operations.connect import open_used_bus
from worker.operations.rated_answers import RatedAnswer, thumbs_down

_NAME_CHARACTERS, _QUESTION_CHARACTERS, _ANSWER_CHARACTERS = 60, 500, 2000
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}


async def write(settings: Settings, run: str) -> None:
    folder = own_handlers(settings)
    async with open_used_bus(settings) as bus:
        rated = await thumbs_down(bus, run)
    name = "".join(filter(str.isalnum, rated.vote["run"]))
    path = folder / "evals" / f"feedback_{name}_eval.lua"
    if not write_new(path, _source(rated).encode()):
        raise SetupError(f"{path} exists already, and was left as it is")
    print_text(f"wrote {path}\nIt quotes what people wrote, so read it before you commit it.")
    print_text(f"\nNext: say in it what a good answer does, then run `moonbus eval {path}`")


def _source(rated: RatedAnswer) -> str:
    question = " ".join(mask(rated.lines[-1].text).split())
    return Template((STARTER / "eval.template").read_text(encoding="utf-8")).substitute(
        link=_commented(rated.vote["link"]),
        answer=_commented(mask(rated.answer)[:_ANSWER_CHARACTERS] or "(no longer kept)"),
        name=_quoted(question[:_NAME_CHARACTERS] or "a thumbs-down"),
        channel=_quoted(rated.vote["channel"]),
        question=_quoted(question[:_QUESTION_CHARACTERS]),
        sends="\n".join(_sends(rated)),
    )


def _sends(rated: RatedAnswer) -> Iterator[str]:
    for line in rated.lines:
        kind = "slack.mention" if line.is_prompt else "slack.message"
        yield f'  say("{kind}", {_quoted(line.user)}, {_quoted(mask(line.text))})'


def _quoted(text: str) -> str:
    return '"' + "".join(_ESCAPES.get(each) or _visible(each) for each in text) + '"'


def _commented(text: str) -> str:
    # The spaces keep "[[" from opening a long comment.
    return "\n".join(f"--   {''.join(map(_visible, line))}".rstrip() for line in text.splitlines())


def _visible(character: str) -> str:
    return character if character.isprintable() else f"\\u{{{ord(character):X}}}"
