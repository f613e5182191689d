"""What each entry of `methods` means: which weights, and what is done to their cache."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from judgekit.config.generation import CheckpointConfig, GenerationConfig
from judgekit.errors import InputError, did_you_mean, quoted
from judgekit.generation.methods import FAMILIES
from judgekit.generation.methods.presses import is_press
from judgekit.generation.methods.specs import MethodSpec, check_protocol, parse_method
from judgekit.generation.storage import LoadedWeights
from judgekit.hashing import files_hash
from judgekit.options import END_TO_END


@dataclass(frozen=True)
class RequestedWeights:
    """A checkpoint as study.toml asks for it. The first run settles what is left unset."""

    checkpoint: str  # Empty for the study's own model.
    model: str  # The name on record, which tells nothing of the user's machine.
    source: str
    is_folder: bool
    revision: str | None  # For a folder, a quick hash of its files.
    dtype: str | None

    def accepts(self, found: LoadedWeights) -> bool:
        """Whether weights that were loaded are the ones that this asks for."""
        return (
            (found.checkpoint, found.model) == (self.checkpoint, self.model)
            and self.revision in (None, found.asked_revision, found.revision)
            and self.dtype in (None, found.dtype)
        )


@dataclass(frozen=True, eq=False)
class Condition:
    """One entry of `methods`: a checkpoint, and the method that is applied to its cache."""

    name: str
    weights: RequestedWeights
    spec: MethodSpec
    stage: str  # replay, rag or end_to_end

    @property
    def continues_the_trace(self) -> bool:
        """Whether it answers from the trace that an instance's conditions share."""
        return self.stage == "replay" and self.spec.family != "no_think"


def weights_of(
    config: GenerationConfig | CheckpointConfig, name: str, folder: Path
) -> RequestedWeights:
    """Find the model of [generation], or of the checkpoint `name`, in a folder or on the hub."""
    path, written = folder / Path(config.model).expanduser(), PurePath(config.model)
    is_outside = written.is_absolute() or config.model.startswith(("~", ".."))
    model = written.name if is_outside else written.as_posix()
    if not path.is_dir():
        return RequestedWeights(name, model, config.model, False, config.revision, config.dtype)
    try:
        revision = files_hash(path, sampled=True)
    except OSError as error:
        raise InputError(f"Cannot read the model in {path}: {error.strerror}.") from None
    return RequestedWeights(name, model, str(path.resolve()), True, revision, config.dtype)


def conditions_of(config: GenerationConfig, own: RequestedWeights, folder: Path) -> list[Condition]:
    conditions = []
    for name in config.methods:
        bare = name.removesuffix(END_TO_END)
        weights, method = own, name
        if checkpoint := config.checkpoints.get(bare):
            weights = weights_of(checkpoint, bare, folder)
            method = checkpoint.method + name.removeprefix(bare)
        spec = _spec(method, config, folder)
        check_protocol(spec, config.protocol)
        stage = "end_to_end" if spec.end_to_end else config.protocol
        conditions.append(Condition(name, weights, spec, stage))
    _check_names(config)
    return conditions


def _spec(name: str, config: GenerationConfig, folder: Path) -> MethodSpec:
    """Resolve a method, whose own options override its family's. With those it may have a -tag."""
    bare = name.removesuffix(END_TO_END)
    family, at, size = bare.partition("@")
    options = config.options.get(family, {}) | config.options.get(bare, {})
    if "-" in size and bare not in config.options:
        raise InputError(
            f"{quoted(name)} has a tag, so it needs options of its own, in a table "
            f'[generation.options."{bare}"].'
        )
    untagged = family + at + size.partition("-")[0] + name.removeprefix(bare)
    return replace(parse_method(untagged, options, folder), name=name)


def _check_names(config: GenerationConfig) -> None:
    """Refuse options that belong to no method, and a checkpoint that is named like a method."""
    methods = [*config.methods, *(each.method for each in config.checkpoints.values())]
    named = [name.removesuffix(END_TO_END) for name in methods]
    for key, options in config.options.items():
        if key not in (*FAMILIES, *named) and "class" not in options and not is_press(key):
            raise InputError(
                f"[generation.options] has {quoted(key)}, which is not a family of methods or one "
                f"of `methods`.{did_you_mean(key, [*FAMILIES, *named])}"
            )
    for name in config.checkpoints:
        if name.partition("@")[0] in (*FAMILIES, *config.options):
            raise InputError(f"The checkpoint {quoted(name)} has a method's name. Give it another.")
