"""Runs a command, writes a file, lets the sandbox fall asleep, and reads the file back.

It goes through the router at BERM_ROUTER. Without that, it takes the SDK's default tunnel.
"""

import os
import time

from k8s_agent_sandbox.models import SandboxDirectConnectionConfig
from k8s_agent_sandbox.sandbox import Sandbox
from k8s_agent_sandbox.sandbox_client import SandboxClient
from kubernetes import config

router = os.environ.get("BERM_ROUTER")
client: SandboxClient[Sandbox] = SandboxClient(
    connection_config=SandboxDirectConnectionConfig(api_url=router) if router else None,
    # Left to itself, the SDK prefers the cluster of a pod that it runs in to KUBECONFIG.
    api_client=config.new_client_from_config(),
)
sandbox = client.create_sandbox("runtime", labels={"example.com/sleeps": "soon"})
try:
    assert sandbox.commands and sandbox.files
    print("6 * 7 =", sandbox.commands.run("python3 -c 'print(6 * 7)'").stdout.strip())
    sandbox.files.write("notes/plan.txt", "Carry on.")

    while (status := sandbox.status())[0] == "SandboxReady":
        time.sleep(0.2)
    print(status[1])

    began = time.monotonic()
    text = sandbox.files.read("notes/plan.txt").decode()
    print(f"One call woke it and read {text!r}, in {time.monotonic() - began:.1f} s")
finally:
    sandbox.terminate()
