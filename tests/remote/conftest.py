import subprocess
import time

import pytest
from command import BITSIFT
from loopback import Reply, Server
from seaweed import KEY, KEY_ID, SECRET, Seaweed


class User:
    """Runs the command in a folder, with none of this machine's variables, and searches all that
    it prints and writes for secrets."""

    def __init__(self, folder, nowhere):
        self.folder, self.temporary = folder / "work", folder / "temporary"
        self.folder.mkdir()
        self.temporary.mkdir()
        # Whatever a test leaves unset leads to loopback, and never to a cloud or its metadata.
        self.variables = {
            "HOME": self.folder,
            "TMPDIR": self.temporary,
            "AWS_ENDPOINT_URL": nowhere.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_METADATA_ENDPOINT": nowhere.url,
            "GOOGLE_BASE_URL": nowhere.url,
            "GOOGLE_BEARER_TOKEN": f"token-{SECRET}",
            "GCE_METADATA_HOST": nowhere.host,
            "GCE_METADATA_IP": nowhere.host,
            "AZURE_STORAGE_ENDPOINT": nowhere.url,
            "AZURE_STORAGE_ACCOUNT": "account",
            "AZURE_STORAGE_SAS_TOKEN": f"sv=1&sig={SECRET}",
            "IDENTITY_ENDPOINT": nowhere.url,
        }

    def start(self, *arguments, limits=None, stderr=subprocess.PIPE, **variables):
        variables = {
            name: it for name, it in (self.variables | variables).items() if it is not None
        }
        limit = ["/bin/sh", "-c", f'ulimit {limits} && exec "$0" "$@"'] if limits else []
        return subprocess.Popen(
            [*limit, BITSIFT, *arguments],
            cwd=self.folder,
            env=variables,
            umask=0o022,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )

    def finish(self, process, statuses):
        try:
            output, self.messages = process.communicate(timeout=120)
        finally:
            process.kill()
        assert process.returncode in statuses, self.messages
        assert SECRET not in output + self.messages
        for path in self.folder.rglob("*"):
            assert SECRET not in path.name
            assert path.is_dir() or SECRET.encode() not in path.read_bytes(), path
        assert not list(self.temporary.iterdir())
        return output

    def run(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables), [0])

    def row(self, *arguments, **variables):
        """The one row of a query."""
        _, row = self.run("query", *arguments, **variables).splitlines()
        return row

    def error(self, *arguments, **variables):
        before = set(self.folder.iterdir())
        self.finish(self.start(*arguments, **variables), [1, 2])
        assert set(self.folder.iterdir()) == before
        return self.messages

    def mode(self, path):
        return (self.folder / path).stat().st_mode & 0o777

    @staticmethod
    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the wait has timed out"
            time.sleep(0.01)


@pytest.fixture
def nowhere():
    with Server(lambda _: Reply(status=404)) as server:
        yield server


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def user(tmp_path, nowhere):
    return User(tmp_path, nowhere)


@pytest.fixture(scope="session", autouse=True)
def starting_seaweed(tmp_path_factory):
    """It takes seconds to start, which it does while the tests of mocks run."""
    yield (seaweed := Seaweed(tmp_path_factory.mktemp("seaweed")))
    seaweed.stop()


@pytest.fixture(scope="session")
def seaweed(starting_seaweed):
    starting_seaweed.wait_until_ready()
    return starting_seaweed


@pytest.fixture
def proxy(seaweed, user):
    """Stands between the user and the S3 server."""
    with Server(seaweed.forward) as proxy:
        user.variables["AWS_ENDPOINT_URL"] = proxy.url
        yield proxy
