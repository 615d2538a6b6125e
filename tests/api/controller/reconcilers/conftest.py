"""Each reconciler by itself. The API server, the Job controller and the gateway are real."""

import contextlib

import pytest

from tests.support import reconcilers


@pytest.fixture(scope="module", autouse=True)
def no_operator_process(control_plane):
    with control_plane.operator_away():
        yield


@pytest.fixture
async def new_operator(control_plane, namespace, agents):
    """Starts reconcilers that remember nothing, as after a restart. Arguments are the install's settings."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(
            reconcilers.started(control_plane, namespace, **settings)
        )


@pytest.fixture
async def operator(new_operator):
    return await new_operator()
