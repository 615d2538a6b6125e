"""An Automation's `inputs`: values that a person gives when starting a run."""

from typing import Annotated

from pydantic import Field

from agentrota.api.base import Model, Text

MAX_INPUTS = 20
MAX_INPUT_LENGTH = 16384

InputValue = Annotated[str, Field(max_length=MAX_INPUT_LENGTH)]
InputValues = Annotated[dict[str, InputValue], Field(max_length=MAX_INPUTS)]


class Input(Model):
    name: Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
    """Letters, digits and underscores. The prompt uses it as {{inputs.NAME}}."""
    description: Annotated[str, Field(max_length=1024)] | None = None
    """What to give, for the person who starts a run."""
    default: InputValue | None = None
    """The value when none is given, as in every run that a schedule or a trigger starts."""
    required: bool = False
    """Whether a run is refused when there is neither a value nor a default."""
    choices: Annotated[list[Text], Field(max_length=100)] = []
    """The only values that are allowed. Default: any."""
