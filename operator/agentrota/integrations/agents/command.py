"""Any program as the agent: the prompt on stdin, the result on stdout."""

from datetime import datetime

from agentrota.api.conversation import Entry
from agentrota.integrations.agents.base import TOKEN, AgentAdapter, AgentResult, Environment, Launch
from agentrota.integrations.agents.conversation import MAX_RESULT_BYTES


def model_variables(environment: Environment) -> dict[str, str]:
    """The session's variables, and those that tell an unknown program about its model."""
    assignment, variables = environment.assignment, dict(environment.variables)
    if assignment.proxied:
        variables |= {
            "ANTHROPIC_BASE_URL": f"{environment.gateway}/model",
            "ANTHROPIC_API_KEY": variables[TOKEN],
            "OPENAI_BASE_URL": f"{environment.gateway}/model/v1",
            "OPENAI_API_KEY": variables[TOKEN],
        }
    chosen = {"AGENTROTA_MODEL": assignment.model, "AGENTROTA_EFFORT": assignment.effort}
    return variables | {name: value for name, value in chosen.items() if value}


class Command(AgentAdapter):
    title = "The command"

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._lines: list[str] = []
        self._size = 0

    def launch(self) -> Launch:
        environment = self.environment
        instructions = environment.scratch / "instructions.md"
        variables = model_variables(environment) | {"AGENTROTA_INSTRUCTIONS": str(instructions)}
        return Launch(
            self.assignment.command or [], self.prompt, variables, {instructions: environment.instructions}
        )

    def read(self, line: str) -> list[Entry]:
        if self._size <= MAX_RESULT_BYTES:
            self._lines.append(line)
            self._size += len(line)
        return [Entry(kind="text", text=line.removesuffix("\n"))]

    @property
    def final_text(self) -> str:
        return "".join(self._lines)

    def result(self, code: int, now: datetime) -> AgentResult:
        return self._crash_result(code, "Check spec.agent.command.") if code else AgentResult("Done")
