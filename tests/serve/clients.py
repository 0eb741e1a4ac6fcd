"""Runs the clients that are not Python. Each returns what it printed."""

import subprocess
import tempfile
from pathlib import Path

from command import ROOT

JAVA = """
import java.math.*;
import java.sql.*;
import java.time.*;
import java.util.*;

public class Client {
    static void print(Object... values) {
        StringJoiner line = new StringJoiner("|");
        for (Object value : values) line.add(String.valueOf(value));
        System.out.println(line);
    }

    public static void main(String[] arguments) throws Exception {
        String user = System.getenv("PGUSER"), password = System.getenv("PGPASSWORD");
        try (Connection connection = DriverManager.getConnection(arguments[0], user, password)) {
            BODY
        }
    }
}
"""

NODE = """
const pg = require("pg");
const print = (value) => console.log(JSON.stringify(value));
(async () => {
    const client = new pg.Client();
    await client.connect();
    BODY
    await client.end();
})().catch((error) => { console.error(error); process.exit(1); });
"""


def run(command, environment, input=""):
    done = subprocess.run(
        command, env=environment, input=input, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def psql(server, script, *options):
    """Stops at the first error. The options `-At` leave only the values, between bars."""
    command = ["psql", "--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1", *options]
    return run(command, server.environment, script)


def node(server, body):
    """`body` has a connected `client`, and `print(value)`, which writes a line of JSON."""
    variables = {"NODE_PATH": str(ROOT / "target/servers/node/node_modules"), "TZ": "UTC"}
    return run(["node", "-"], server.environment | variables, NODE.replace("BODY", body))


def java(server, body):
    """`body` has a `connection`, and `print(values...)`, which writes a line with bars."""
    url = "jdbc:postgresql://{host}:{port}/{dbname}".format(**server.login)
    options = ["-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"]
    options += ["-cp", "/usr/share/java/postgresql.jar"]
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder) / "Client.java").write_text(JAVA.replace("BODY", body))
        return run(["java", *options, source, url], server.environment)
