import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import redis


@pytest.fixture
def server():
    """A client of a new server, which listens on a private socket only."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder) / "socket"
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                while not socket.exists():
                    assert process.poll() is None, "redis-server stopped"
                    time.sleep(0.01)
                yield redis.Redis(unix_socket_path=str(socket))
            finally:
                process.terminate()
