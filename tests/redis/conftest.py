import pytest
from servers import PROGRAMS, Server


@pytest.fixture(params=PROGRAMS)
def start(request, tmp_path):
    """Starts servers of one kind, and ends them after the test."""
    started = []

    def start(*options, **settings):
        folder = tmp_path / f"server{len(started)}"
        started.append(Server(PROGRAMS[request.param], folder, *options, **settings))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def server(start):
    """A client of a new server."""
    return start().client
