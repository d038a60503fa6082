"""Finds the variables that nothing defines, which Lua reads as nil without a word."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from worker.checking.api import DEFINERS
from worker.checking.faults import Fault
from worker.core.errors import did_you_mean
from worker.lua.outline import Outline, Variable

_CAN_DEFINE_ANY = {"_G", "_ENV", "load"}
_LIKENESS = 0.75


def undefined(
    file: str, outline: Outline, shared: Collection[str], modules: Collection[str]
) -> Iterator[Fault]:
    """`shared` is what the sandbox gives every file. The functions of `modules` are checked elsewhere."""
    uses: defaultdict[str, list[Variable]] = defaultdict(list)
    for variable in outline.variables():
        uses[variable.name].append(variable)
    bound = outline.bound_names()
    known = {*bound, *DEFINERS, "_ENV", *(name for name in shared if "." not in name)}
    for name, places in uses.items():
        if name in known or name.startswith("pando_"):  # its file gets those
            continue
        hint, always_raises = did_you_mean(name, known, _LIKENESS), all(each.must_exist for each in places)
        # `if io then …` asks whether it is there, and `io.open` may stand where this sandbox never goes.
        if hint or always_raises:
            is_certain = bool(hint) and always_raises and not _CAN_DEFINE_ANY & uses.keys()
            yield Fault(f'{file}:{places[0].line}: unknown name "{name}"{hint}', is_certain)
    libraries = {name.partition(".")[0] for name in shared if "." in name} - {*modules, *bound}
    for call in outline.calls(libraries):
        if (name := f"{call.module}.{call.function}") not in shared:
            hint = did_you_mean(name, shared, 0.85) or "; the sandbox does not have it"
            yield Fault(f'{file}:{call.line}: unknown function "{name}"{hint}', is_certain=False)
