"""Turn an options model into the signature that cyclopts parses and shows in `--help`.

Values stay text here. The model converts and checks them, so a bad value gets the same message
from the command line, a CONFIG and Python.
"""

from inspect import Parameter as Slot
from inspect import Signature
from typing import Annotated, Any, get_args, get_origin

from cyclopts import Group, Parameter
from pydantic.fields import FieldInfo

from pnacq.experiments.options.base import Options


def signature(model: type[Options]) -> Signature:
    fields = model.model_fields
    headings = dict.fromkeys([*(str(field.title) for field in fields.values()), "Output"])
    groups = {name: Group(name, sort_key=(name == "Output", rank)) for rank, name in enumerate(headings)}
    placed = Group("Files and names", sort_key=(False, -1))
    slots = [_slot(name, Slot.POSITIONAL_ONLY, str, _help(fields[name]), placed) for name in model.positional]
    config_help = "A TOML file with the same names as the options. Options win."
    slots.append(_slot("config", Slot.POSITIONAL_ONLY, str, config_help, placed))
    for name, field in fields.items():
        if name not in model.positional:
            kind = list[str] if name in model.repeatable else _parsed_as(field.annotation)
            slots.append(_slot(name, Slot.KEYWORD_ONLY, kind, _help(field), groups[str(field.title)]))
    slots.append(_slot("json", Slot.KEYWORD_ONLY, bool, "Print one JSON object.", groups["Output"]))
    return Signature(slots)


def _slot(name: str, passing: Any, kind: Any, text: str, group: Group) -> Slot:
    about = Parameter(help=text, group=group, negative=(), show_default=False, metavar="")
    return Slot(name, passing, default=None, annotation=Annotated[kind | None, about])


def _parsed_as(annotation: Any) -> Any:
    """A flag, an option that may be repeated, or one word."""
    if annotation is bool:
        return bool
    kinds = {get_origin(kind) for kind in (annotation, *get_args(annotation))}
    return list[str] if kinds & {list, dict} else str


def _help(field: FieldInfo) -> str:
    default = field.default
    plain = isinstance(default, str | int | float) and not isinstance(default, bool)
    shown = f"{default:g}" if isinstance(default, float) else default
    return f"{field.description} Default: {shown}." if plain else str(field.description)
